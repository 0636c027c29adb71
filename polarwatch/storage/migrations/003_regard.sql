-- Offsets count characters. `target` is the spelling under which the statistics count the span.
CREATE TYPE span AS (
    start integer,
    "end" integer,
    text text,
    kind text,
    oppose_advocate real,
    harmful_helpful real,
    victimized_aided real,
    target text
);

-- The regard for the keyword itself: one row for each row of `mentions`, once it is scored.
CREATE TABLE mention_regard (
    series_id integer NOT NULL,
    time timestamptz NOT NULL,
    source text NOT NULL,
    record_id text COLLATE "C" NOT NULL,
    ordinal integer NOT NULL,
    oppose_advocate real NOT NULL,
    harmful_helpful real NOT NULL,
    victimized_aided real NOT NULL,
    model text NOT NULL,
    spans span[] NOT NULL,  -- all those of the mention's passage, for showing it as a quote
    PRIMARY KEY (series_id, time, source, record_id, ordinal)
);

-- The spans of a record's whole cleaned text, once, however many mentions it has.
CREATE TABLE record_regard (
    medium text NOT NULL,
    source text NOT NULL,
    record_id text COLLATE "C" NOT NULL,
    model text NOT NULL,
    spans span[] NOT NULL,
    PRIMARY KEY (medium, source, record_id)
);

-- The same two, from the model that is to take over.
CREATE TABLE next_mention_regard (LIKE mention_regard INCLUDING ALL);
CREATE TABLE next_record_regard (LIKE record_regard INCLUDING ALL);

CREATE TABLE stale_regard (LIKE stale_days);

CREATE FUNCTION mark_all_regard_stale() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stale_regard SELECT DISTINCT keyword, medium, time::date
    FROM mention_regard JOIN series ON id = series_id;
    RETURN NULL;
END $$;
CREATE TRIGGER study_changed AFTER UPDATE ON settings
FOR EACH ROW WHEN (NEW.name = 'study') EXECUTE FUNCTION mark_all_regard_stale();

-- The job's results. Each table begins with these columns; the keyword '*' means all of them.
CREATE TABLE regard_scope (
    keyword text NOT NULL,
    medium text NOT NULL,
    period text NOT NULL,
    grain text NOT NULL,
    first_day date NOT NULL,
    last_day date NOT NULL,
    model text NOT NULL
);

CREATE TABLE period_regard_gaps (
    LIKE regard_scope,
    side_a text NOT NULL,
    side_b text NOT NULL,
    n_a bigint NOT NULL,
    n_b bigint NOT NULL,
    regard_a float8,
    regard_b float8,
    gap float8,
    low float8,
    high float8,
    p_value float8,
    p_adjusted float8,
    PRIMARY KEY (grain, keyword, medium, first_day, side_a, side_b)
);

CREATE TABLE period_regard_rates (
    LIKE regard_scope,
    side text NOT NULL,
    label text NOT NULL,
    hits bigint NOT NULL,
    spans bigint NOT NULL,
    PRIMARY KEY (grain, keyword, medium, first_day, side, label)
);

CREATE TABLE period_regard_patterns (
    LIKE regard_scope,
    side_a text NOT NULL,
    side_b text NOT NULL,
    kind text NOT NULL,
    pattern text NOT NULL,
    hits_a bigint NOT NULL,
    spans_a bigint NOT NULL,
    hits_b bigint NOT NULL,
    spans_b bigint NOT NULL,
    log_odds_ratio float8,
    p_fisher float8 NOT NULL,
    p_value float8,
    p_adjusted float8,
    PRIMARY KEY (grain, keyword, medium, first_day, side_a, side_b, pattern)
);

CREATE TABLE period_regard_targets (
    LIKE regard_scope,
    side_a text NOT NULL,
    side_b text NOT NULL,
    rank integer NOT NULL,
    target text NOT NULL,
    spans_a bigint NOT NULL,
    spans_b bigint NOT NULL,
    median_a float8 NOT NULL,
    median_b float8 NOT NULL,
    p_t_test float8,
    p_value float8,
    p_adjusted float8,
    PRIMARY KEY (grain, keyword, medium, first_day, side_a, side_b, rank)
);

CREATE TABLE period_regard_pairs (
    LIKE regard_scope,
    side text NOT NULL,
    rank integer NOT NULL,
    relation text NOT NULL,
    actor text NOT NULL,
    recipient text NOT NULL,
    records bigint NOT NULL,
    units bigint NOT NULL,
    actor_regard float8 NOT NULL,
    recipient_regard float8 NOT NULL,
    PRIMARY KEY (grain, keyword, medium, first_day, side, rank)
);

DROP TABLE regard_scope;

CREATE VIEW polarwatch.regard_gaps AS
SELECT keyword, medium, period, side_a, side_b, n_a, n_b, regard_a, regard_b, gap, low, high,
       p_value, p_adjusted, p_adjusted <= 0.05 AS significant,
       grain, first_day::timestamp AT TIME ZONE 'UTC' AS time, first_day, last_day, model
FROM period_regard_gaps;

CREATE VIEW polarwatch.regard_rates AS
SELECT keyword, medium, period, side, label, hits, spans, hits::float8 / spans AS rate,
       grain, first_day::timestamp AT TIME ZONE 'UTC' AS time, first_day, last_day, model
FROM period_regard_rates;

CREATE VIEW polarwatch.regard_patterns AS
SELECT keyword, medium, period, side_a, side_b, kind, pattern, hits_a, spans_a, hits_b, spans_b,
       log_odds_ratio, p_fisher, p_value, p_adjusted, p_adjusted <= 0.05 AS significant,
       grain, first_day::timestamp AT TIME ZONE 'UTC' AS time, first_day, last_day, model
FROM period_regard_patterns;

CREATE VIEW polarwatch.regard_targets AS
SELECT keyword, medium, period, side_a, side_b, rank, target, spans_a, spans_b,
       median_a, median_b, median_a - median_b AS difference,
       p_t_test, p_value, p_adjusted, p_adjusted <= 0.05 AS significant,
       grain, first_day::timestamp AT TIME ZONE 'UTC' AS time, first_day, last_day, model
FROM period_regard_targets;

CREATE VIEW polarwatch.regard_pairs AS
SELECT keyword, medium, period, side, rank, relation, actor, recipient, records, units,
       actor_regard, recipient_regard,
       grain, first_day::timestamp AT TIME ZONE 'UTC' AS time, first_day, last_day, model
FROM period_regard_pairs;

CREATE VIEW polarwatch.regard_quotes AS
SELECT keyword, medium, time, side, source, record_id, ordinal, show, account, url,
       passage, keyword_start, keyword_end, oppose_advocate, harmful_helpful, victimized_aided,
       to_jsonb(spans) AS spans, model
FROM mention_regard
JOIN mentions USING (series_id, time, source, record_id, ordinal)
JOIN series ON id = series_id
WHERE current AND NOT repeat;
