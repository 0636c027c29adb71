CREATE TABLE settings (name text PRIMARY KEY, value text NOT NULL);

CREATE TABLE series (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    keyword text NOT NULL,
    medium text NOT NULL,
    side text NOT NULL,
    version text NOT NULL,
    current boolean NOT NULL DEFAULT true,  -- false once the study defines it otherwise
    UNIQUE (keyword, medium, side, version)
);

-- A plain table: a hypertable's key must hold the time, and a feed may resend with another.
CREATE TABLE ledger (
    medium text NOT NULL,
    source text NOT NULL,
    record_id text NOT NULL,
    series_id integer NOT NULL,
    time timestamptz NOT NULL,
    PRIMARY KEY (medium, source, record_id, series_id)
);

CREATE TABLE tombstones (
    pseudonym text COLLATE "C" PRIMARY KEY,  -- of a post, or of an account that was forgotten
    medium text NOT NULL,
    source text NOT NULL,
    time timestamptz,  -- of the deletion
    expires timestamptz  -- null if it is kept for good
);
CREATE INDEX ON tombstones (expires) WHERE expires IS NOT NULL;

-- Stands in for pruned tombstones: a post up to this time that is not in the ledger is refused.
CREATE TABLE horizons (
    medium text NOT NULL,
    source text NOT NULL,
    time timestamptz NOT NULL,
    PRIMARY KEY (medium, source)
);

CREATE TABLE seals (
    before date PRIMARY KEY,  -- it seals the periods that begin earlier
    tests_before date NOT NULL,  -- and the spike tests of earlier days than this
    study jsonb NOT NULL,
    sealed timestamptz NOT NULL DEFAULT now(),
    dropped boolean NOT NULL DEFAULT false
);

CREATE TABLE refusals (
    medium text NOT NULL,
    source text NOT NULL,
    reason text NOT NULL,
    mentions bigint NOT NULL,
    latest timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (medium, source, reason)
);

-- The whole cleaned text of each record that has a mention, for a later regard model to read.
CREATE TABLE texts (
    medium text NOT NULL,
    source text NOT NULL,
    record_id text COLLATE "C" NOT NULL,
    time timestamptz NOT NULL,
    text text NOT NULL,
    PRIMARY KEY (medium, source, record_id)
);
CREATE INDEX ON texts (time);

CREATE TABLE mentions (
    series_id integer NOT NULL,
    time timestamptz NOT NULL,
    source text NOT NULL,
    record_id text COLLATE "C" NOT NULL,  -- here as everywhere, a private person's is a pseudonym
    ordinal integer NOT NULL,
    unit text NOT NULL,
    fingerprint bigint NOT NULL,
    repeat boolean NOT NULL,
    show text,
    account text,
    url text,
    passage text NOT NULL,
    keyword_start integer NOT NULL,
    keyword_end integer NOT NULL,
    vector bytea NOT NULL,  -- little-endian float32
    precedence text COLLATE "C" NOT NULL,  -- orders records of one time, for the repeat rule
    next_vector bytea,  -- from the encoder that is to take over
    PRIMARY KEY (series_id, time, source, record_id, ordinal)
);
ALTER TABLE mentions ALTER vector SET STORAGE EXTERNAL;  -- vectors do not compress
ALTER TABLE mentions ALTER next_vector SET STORAGE EXTERNAL;
CREATE INDEX ON mentions (series_id, fingerprint, time, precedence);

-- The accumulators: the count and the vector sum of the mentions that are not repeats.
CREATE TABLE sums (
    series_id integer NOT NULL,
    grain text NOT NULL CHECK (grain IN ('day', 'month')),
    first_day date NOT NULL,
    n bigint NOT NULL,
    total float8[] NOT NULL,
    PRIMARY KEY (series_id, grain, first_day)
);
ALTER TABLE sums ALTER total SET STORAGE EXTERNAL;

-- Days whose scores are out of date. It has no key, so marking never waits for the job.
CREATE TABLE stale_days (keyword text NOT NULL, medium text NOT NULL, day date NOT NULL);

-- A job moves the marks here for the one grain that is too costly to score at every change.
CREATE TABLE waiting_years (
    job text NOT NULL,
    medium text NOT NULL,
    first_day date NOT NULL,
    keywords text[] NOT NULL,  -- those that are out of date
    rests_until timestamptz NOT NULL DEFAULT 'epoch',
    PRIMARY KEY (job, medium, first_day)
);

CREATE TABLE period_scores (
    grain text NOT NULL,
    keyword text NOT NULL,
    medium text NOT NULL,
    first_day date NOT NULL,
    last_day date NOT NULL,
    period text NOT NULL,
    side_a text NOT NULL,
    side_b text NOT NULL,
    n_a bigint NOT NULL,
    n_b bigint NOT NULL,
    sp float8,
    divergence float8,
    low float8,
    high float8,
    p_value float8,
    PRIMARY KEY (grain, keyword, medium, first_day, side_a, side_b)
);

CREATE TABLE rejected_messages (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    time timestamptz NOT NULL DEFAULT now(),
    origin text NOT NULL,
    reason text NOT NULL,
    content bytea NOT NULL
);
CREATE UNIQUE INDEX ON rejected_messages (origin, sha256(content));

CREATE TABLE heartbeats (
    worker text PRIMARY KEY,
    backend text NOT NULL,
    time timestamptz NOT NULL
);

CREATE TABLE job_runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job text NOT NULL,
    started timestamptz NOT NULL DEFAULT now(),
    finished timestamptz,
    error text
);
CREATE INDEX ON job_runs (job, id);

CREATE VIEW polarwatch.scores AS
SELECT keyword, medium, period, side_a, side_b, n_a, n_b, sp, divergence, low, high, p_value,
       grain, first_day::timestamp AT TIME ZONE 'UTC' AS time, first_day, last_day,
       last_day < (now() AT TIME ZONE 'UTC')::date AS finished,
       coalesce(first_day < (SELECT max(before) FROM seals), false) AS sealed
FROM period_scores;

CREATE VIEW polarwatch.live_sp AS
SELECT a.keyword, a.medium, x.grain, x.first_day, a.side AS side_a, b.side AS side_b,
       x.n AS n_a, y.n AS n_b,
       1 - (SELECT sum(p * q) FROM unnest(x.total, y.total) AS pair (p, q)) / x.n / y.n AS sp
FROM series a
JOIN series b ON (b.keyword, b.medium) = (a.keyword, a.medium) AND a.side < b.side
JOIN sums x ON x.series_id = a.id
JOIN sums y ON y.series_id = b.id AND (y.grain, y.first_day) = (x.grain, x.first_day)
WHERE a.current AND b.current;

CREATE VIEW polarwatch.set_aside AS
SELECT keyword, medium, side, version, coalesce(sum(n), 0)::bigint AS mentions,
       min(first_day) AS first_day, max(first_day) AS last_day
FROM series LEFT JOIN sums ON series_id = id AND grain = 'day'
WHERE NOT current GROUP BY id;

CREATE VIEW polarwatch.refused AS SELECT medium, source, reason, mentions, latest FROM refusals;

CREATE VIEW polarwatch.rejects AS SELECT id, time, origin, reason FROM rejected_messages;

-- Three missed heartbeats mean that a worker is gone.
CREATE VIEW polarwatch.workers AS
SELECT worker, backend, time AS seen, time > now() - interval '15 seconds' AS alive
FROM heartbeats;
