-- What a year's score needs from a finished month, so that its mentions are not read again. Only
-- the scores job adds rows, and it deletes a month's when that month changes.
CREATE TABLE unit_sums (
    series_id integer NOT NULL,
    first_day date NOT NULL,  -- of the month
    position integer NOT NULL,  -- units are in order of first appearance
    unit text NOT NULL,
    n integer NOT NULL,
    width smallint NOT NULL,  -- the bytes in each number of `total`: 4 or 8
    total bytea NOT NULL,  -- little-endian floats
    PRIMARY KEY (series_id, first_day, position)
) WITH (toast_tuple_target = 8160);  -- so that a sum stays in its row

-- The keys of the mentions of lowest random rank in each of those months, for `separation`.
CREATE TABLE sampled_mentions (
    series_id integer NOT NULL,
    first_day date NOT NULL,
    rank float8 NOT NULL,
    time timestamptz NOT NULL,
    source text NOT NULL,
    record_id text COLLATE "C" NOT NULL,
    ordinal integer NOT NULL
);
CREATE INDEX ON sampled_mentions (series_id, first_day, rank);

-- The scores job no longer puts off years.
UPDATE stale_work SET input = 'mentions' WHERE (job, input) = ('scores', 'year');
DELETE FROM year_rests WHERE job = 'scores';
