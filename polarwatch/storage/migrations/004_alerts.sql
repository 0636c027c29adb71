-- Days whose spike tests are out of date. Whatever marks a day for scoring marks it here too.
CREATE TABLE untested_days (LIKE stale_days, measure text NOT NULL);

CREATE FUNCTION mark_untested() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO untested_days SELECT DISTINCT keyword, medium, day, measure
    FROM marked, unnest(TG_ARGV) AS measure;
    RETURN NULL;
END $$;
CREATE TRIGGER untested AFTER INSERT ON stale_days REFERENCING NEW TABLE AS marked
FOR EACH STATEMENT EXECUTE FUNCTION mark_untested('divergence', 'regard');
CREATE TRIGGER untested AFTER INSERT ON stale_regard REFERENCING NEW TABLE AS marked
FOR EACH STATEMENT EXECUTE FUNCTION mark_untested('regard');

INSERT INTO untested_days SELECT DISTINCT keyword, medium, first_day, measure
FROM sums JOIN series ON id = series_id, unnest('{divergence, regard}'::text[]) AS measure
WHERE current AND grain = 'day';

-- The latest test of each window that had enough units.
CREATE TABLE window_tests (
    series_a integer NOT NULL,
    series_b integer NOT NULL,
    measure text NOT NULL,
    day date NOT NULL,  -- the window's last
    window_days integer NOT NULL,
    value float8 NOT NULL,
    variance float8 NOT NULL,
    units_a integer NOT NULL,
    units_b integer NOT NULL,
    baseline float8 NOT NULL,
    baseline_variance float8 NOT NULL,
    baseline_units_a integer NOT NULL,
    baseline_units_b integer NOT NULL,
    rise float8 NOT NULL,
    low float8 NOT NULL,
    high float8 NOT NULL,
    strength float8 NOT NULL,
    PRIMARY KEY (series_a, series_b, measure, day, window_days)
);

CREATE TABLE raised_alerts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    subject text NOT NULL,
    state text NOT NULL CHECK (state IN ('open', 'resolved', 'withdrawn')),
    summary text NOT NULL,
    opened timestamptz NOT NULL DEFAULT now(),
    resolved timestamptz,
    found timestamptz NOT NULL DEFAULT now(),
    announced timestamptz,  -- when it was cleared to notify people
    keyword text,
    medium text,
    model text,
    study text,
    software text NOT NULL,
    -- The rest is for spikes, and describes the strongest window.
    series_a integer,
    series_b integer,
    last_day date,  -- the last that kept it open
    last_strong_day date,  -- the last that would have opened it
    window_last_day date,
    window_days integer,
    value float8,
    baseline float8,
    rise float8,
    low float8,
    high float8,
    strength float8,
    moved text
);
CREATE INDEX ON raised_alerts (series_a, series_b, kind, last_day);
CREATE INDEX ON raised_alerts (kind) WHERE state = 'open';

CREATE TABLE evidence_words (
    alert_id bigint NOT NULL REFERENCES raised_alerts ON DELETE CASCADE,
    side text NOT NULL,
    rank integer NOT NULL,
    word text NOT NULL,
    z float8 NOT NULL,
    PRIMARY KEY (alert_id, side, rank)
);

-- A quote only points at its mention, so it is gone the moment that its record is deleted.
CREATE TABLE evidence_quotes (
    alert_id bigint NOT NULL REFERENCES raised_alerts ON DELETE CASCADE,
    rank integer NOT NULL,
    series_id integer NOT NULL,
    time timestamptz NOT NULL,
    source text NOT NULL,
    record_id text COLLATE "C" NOT NULL,
    ordinal integer NOT NULL,
    PRIMARY KEY (alert_id, series_id, rank)
);

CREATE TABLE deliveries (
    alert_id bigint NOT NULL REFERENCES raised_alerts ON DELETE CASCADE,
    target text NOT NULL,  -- a digest of the URL, which is a secret
    service text NOT NULL,
    attempts integer NOT NULL,
    next_attempt timestamptz NOT NULL,
    sent timestamptz,
    PRIMARY KEY (alert_id, target)
);

CREATE TABLE lag_samples (
    time timestamptz NOT NULL,
    lane text NOT NULL,
    sent bigint NOT NULL,  -- messages ever sent to the lane
    waiting bigint NOT NULL,
    PRIMARY KEY (time, lane)
);

-- Every offset before `position` is either in this database or in `missed_offsets`.
CREATE TABLE read_positions (
    topic text NOT NULL,
    partition integer NOT NULL,
    topic_id text NOT NULL,  -- a Kafka topic that is made anew counts from 0 again
    position bigint NOT NULL DEFAULT 0,
    last_sent timestamptz,  -- Kafka's time for the last message that was read
    PRIMARY KEY (topic, partition)
);

CREATE TABLE missed_offsets (
    noticed timestamptz NOT NULL DEFAULT now(),
    lane text NOT NULL,
    topic text NOT NULL,
    partition integer NOT NULL,
    topic_id text NOT NULL,
    offsets int8multirange NOT NULL,
    sent_after timestamptz,
    sent_before timestamptz
);

CREATE INDEX ON rejected_messages (time);

CREATE VIEW polarwatch.alerts AS
SELECT r.id, kind, subject, state, state = 'open' AND announced IS NOT NULL AS firing, summary,
       opened, resolved, found, announced, r.keyword, r.medium, a.side AS side_a, b.side AS side_b,
       window_days, window_last_day, value, baseline, rise, low, high, strength, moved,
       model, study, software
FROM raised_alerts r LEFT JOIN series a ON a.id = series_a LEFT JOIN series b ON b.id = series_b
WHERE series_a IS NULL OR a.current AND b.current;

CREATE VIEW polarwatch.alert_words AS SELECT alert_id, side, rank, word, z FROM evidence_words;

CREATE VIEW polarwatch.alert_quotes AS
SELECT alert_id, side, rank, time, source, record_id, ordinal, show, account, url,
       passage, keyword_start, keyword_end
FROM evidence_quotes
JOIN mentions USING (series_id, time, source, record_id, ordinal)
JOIN series ON id = series_id;

CREATE VIEW polarwatch.spike_tests AS
SELECT a.keyword, a.medium, a.side AS side_a, b.side AS side_b, measure,
       day::timestamp AT TIME ZONE 'UTC' AS time, day, window_days, units_a, units_b,
       value, baseline, rise, low, high, strength
FROM window_tests JOIN series a ON a.id = series_a JOIN series b ON b.id = series_b
WHERE a.current AND b.current;

CREATE VIEW polarwatch.notifications AS
SELECT alert_id, service, attempts, sent, CASE WHEN sent IS NULL THEN next_attempt END AS next_attempt
FROM deliveries;

CREATE VIEW polarwatch.consumer_lag AS SELECT time, lane, sent, waiting FROM lag_samples;

CREATE VIEW polarwatch.gaps AS
SELECT noticed, lane, topic, partition, lower(gap) AS first_offset,
       upper(gap) - lower(gap) AS messages, sent_after, sent_before
FROM missed_offsets, unnest(offsets) AS gap;

-- Live records are sent as they happen, so a gap in them is an outage of the media that it carries.
CREATE VIEW polarwatch.outages AS
SELECT feed, medium, source, since, until FROM past_outages
UNION ALL
SELECT feed, medium, source, covered_until, NULL FROM feeds_down
UNION ALL
SELECT 'Kafka', medium, NULL, lower(span), upper(span) FROM (
    SELECT medium, unnest(range_agg(tstzrange(sent_after, until))) AS span
    FROM polarwatch.gaps, coalesce(sent_before, noticed) AS until,
         (SELECT DISTINCT medium FROM series) media
    WHERE lane IN ('live', 'segments') AND sent_after < until
      AND (topic LIKE '%.posts') = (medium NOT IN ('broadcast', 'chyron'))
    GROUP BY medium
) spans;

-- Always one row, so that a rule can tell a dead monitor from a quiet one.
CREATE VIEW polarwatch.pulse AS
SELECT last_seen, extract(epoch FROM now() - coalesce(last_seen, 'epoch'))::float8 AS silence_s
FROM (SELECT max(time) AS last_seen FROM lag_samples) latest;
