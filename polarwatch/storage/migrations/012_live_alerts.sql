-- When a backfill stored the mention, or null if it came live. Those already stored get the time of
-- the last lag sample, so they count as part of a backfill only if one was under way then.
DO $$ BEGIN
    EXECUTE format('ALTER TABLE mentions ADD backfilled timestamptz DEFAULT %L',
                   (SELECT coalesce(max(time), 'epoch') FROM lag_samples));
END $$;
ALTER TABLE mentions ALTER backfilled SET DEFAULT now();

-- Finds the records that have filled an outage. Unlike mentions, the ledger outlasts sealing.
CREATE INDEX ON ledger (medium, time);

-- The sources that a test left out of its window and baseline, because of their outages.
ALTER TABLE window_tests ADD left_out text[];

-- The unfilled outages of recent days, as the spike tests last saw them.
CREATE TABLE tested_outages (
    medium text NOT NULL,
    day date NOT NULL,
    outages text NOT NULL,
    PRIMARY KEY (medium, day)
);

-- Spike tests now allow for outages and loud units, so all that are not sealed are made again.
INSERT INTO untested_days SELECT DISTINCT keyword, medium, first_day, measure
FROM sums JOIN series ON id = series_id
JOIN (SELECT DISTINCT unnest(ARRAY[series_a, series_b]) AS id, measure FROM window_tests) tested
    USING (id)
WHERE current AND grain = 'day'
EXCEPT SELECT * FROM untested_days;

-- So are the lead tests, which now take the latest run and count filled outages as whole.
DELETE FROM settings WHERE name = 'compared';
