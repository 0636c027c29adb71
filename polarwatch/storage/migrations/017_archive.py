"""Turn the stored texts into the archive, and add word counts, attention, imports and studies.

The records that are there have no word counts, and nothing says whom their authors addressed.
"""

import hashlib
import json

from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.roles import grant_new_views

_TABLES = """
CREATE TABLE study_versions (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    time timestamptz NOT NULL DEFAULT now(),
    origin text NOT NULL,  -- the command that made it
    study text NOT NULL,
    previous integer  -- the version that `study undo` goes back to
);
INSERT INTO study_versions (origin, study)
SELECT 'upgrade', value FROM settings WHERE name = 'study';

-- Every record that fits a side, once. Mentions and word counts are derived from it.
CREATE TABLE archive (
    time timestamptz NOT NULL,
    arrived timestamptz DEFAULT now(),  -- null if it was stored before there was an archive
    words integer,  -- 0 if it is not in English, and null if they were never counted
    -- The study version under which records like this one were dropped unless they had a mention.
    -- Those that are left are no sample of any other keyword.
    screened_under integer,
    private boolean NOT NULL,
    medium text NOT NULL,
    source text NOT NULL,
    record_id text COLLATE "C" NOT NULL,  -- a private person's is a pseudonym
    given_id text COLLATE "C",  -- the short id that `record_id` extends, if any
    side text,  -- null if it is on none, or on several
    upgrade_side text,  -- its side under study version 1, if `arrived` is null
    unit text,
    precedence text,
    -- Pairs of keyed hashes, of a name and of its number or else 0: for the author, the account
    -- replied to, and each account mentioned.
    accounts bigint[] NOT NULL,
    imports text[] NOT NULL,  -- those that sent it; an empty string stands for any other sender
    unfiltered text[] NOT NULL,  -- those of them that had not chosen it for its words
    show text,
    account text,
    url text,
    text text  -- null once retention has dropped it
);

CREATE FUNCTION search_words(text) RETURNS tsvector IMMUTABLE PARALLEL SAFE LANGUAGE sql
RETURN to_tsvector('simple', regexp_replace(translate($1, 'İıſ', 'iis'), '[^A-Za-z0-9]+', ' ', 'g')
                             COLLATE "C");

CREATE TABLE imports (
    id text PRIMARY KEY,
    started timestamptz NOT NULL DEFAULT now(),
    files text,
    removed timestamptz
);

CREATE TABLE day_counts (
    medium text NOT NULL,
    day date NOT NULL,
    side text NOT NULL,
    records bigint NOT NULL,
    words bigint NOT NULL,
    filtered bigint NOT NULL,  -- records
    uncounted bigint NOT NULL,
    screened_under integer[] NOT NULL,
    unit_words bytea,  -- pairs of big-endian int64: the hash of a unit, and its words
    PRIMARY KEY (medium, day, side)
);

CREATE TABLE period_attention (
    grain text NOT NULL,
    keyword text NOT NULL,
    medium text NOT NULL,
    first_day date NOT NULL,
    last_day date NOT NULL,
    period text NOT NULL,
    side_a text NOT NULL,
    side_b text NOT NULL,
    mentions_a bigint NOT NULL,
    mentions_b bigint NOT NULL,
    words_a bigint NOT NULL,
    words_b bigint NOT NULL,
    rate_a float8,
    rate_b float8,
    ratio float8,
    low float8,
    high float8,
    no_rate text,
    PRIMARY KEY (grain, keyword, medium, first_day, side_a, side_b)
);
INSERT INTO job_inputs VALUES ('attention', 'words');

CREATE VIEW polarwatch.word_counts AS
SELECT medium, side, day, records, words, filtered, uncounted,
       day::timestamp AT TIME ZONE 'UTC' AS time
FROM day_counts;

CREATE VIEW polarwatch.attention AS
SELECT keyword, medium, period, side_a, side_b, mentions_a, mentions_b, words_a, words_b,
       rate_a, rate_b, ratio, low, high, no_rate,
       grain, first_day::timestamp AT TIME ZONE 'UTC' AS time, first_day, last_day,
       last_day < (now() AT TIME ZONE 'UTC')::date AS finished
FROM period_attention;

CREATE OR REPLACE VIEW polarwatch.scores AS
SELECT keyword, medium, s.period, side_a, side_b, n_a, n_b, sp, divergence, s.low, s.high, p_value,
       grain, first_day::timestamp AT TIME ZONE 'UTC' AS time, first_day, s.last_day,
       s.last_day < (now() AT TIME ZONE 'UTC')::date AS finished,
       coalesce(first_day < (SELECT max(before) FROM seals), false) AS sealed, rate_a, rate_b
FROM period_scores s
LEFT JOIN period_attention USING (grain, keyword, medium, first_day, side_a, side_b);

-- A series now keeps its id when its definition changes, so a sealed result names the version too.
ALTER TABLE final_results ADD versions text[];
UPDATE final_results
SET versions = ARRAY(SELECT id || ' ' || version FROM series WHERE id = ANY (series_ids));
CREATE OR REPLACE VIEW judged_results AS
SELECT seal, kind, role, model, series_ids, result,
       model = coalesce((SELECT value FROM settings WHERE name = role), '')
       AND versions <@ ARRAY(SELECT id || ' ' || version FROM series WHERE current) AS stands
FROM final_results;
"""

_RECORDS = """
INSERT INTO archive (time, arrived, screened_under, private, unfiltered, medium, source, record_id,
                     given_id, side, upgrade_side, unit, precedence, accounts, imports, show,
                     account, url, text)
SELECT DISTINCT ON (l.medium, l.source, l.record_id)
       l.time, NULL, 1, l.record_id LIKE 'anon-%', '{}', l.medium, l.source, l.record_id, given_id,
       CASE WHEN current THEN side END, CASE WHEN current THEN side END, unit, precedence,
       CASE WHEN coalesce(pseudonym, m.account) IS NULL THEN '{}' ELSE
           ARRAY[('x' || substr(coalesce(pseudonym, m.account), 6, 16))::bit(64)::bigint, 0] END,
       '{""}', show, m.account, url, coalesce(t.text, passage)
FROM ledger l JOIN series ON id = series_id
LEFT JOIN texts t ON (t.medium, t.source, t.record_id) = (l.medium, l.source, l.record_id)
LEFT JOIN mentions m ON (m.series_id, m.time, m.source, m.record_id, m.ordinal)
                      = (l.series_id, l.time, l.source, l.record_id, 0)
LEFT JOIN public_accounts p ON (p.source, p.account) = (m.source, m.account)
ORDER BY l.medium, l.source, l.record_id, current DESC, l.series_id;

INSERT INTO stale_work SELECT DISTINCT 'attention', 'words', '*', medium, time::date FROM archive;
DROP TABLE texts, public_accounts;
ALTER TABLE ledger DROP given_id, ALTER record_id TYPE text COLLATE "C";

ALTER TABLE archive ADD PRIMARY KEY (medium, source, record_id);
CREATE INDEX ON archive (medium, time);
CREATE INDEX ON archive (medium, source, given_id) WHERE given_id IS NOT NULL;
CREATE INDEX ON archive ((accounts[1])) WHERE accounts[1] <> 0;
CREATE INDEX ON archive (medium, source, time) WHERE words IS NULL;
CREATE INDEX ON archive (arrived) WHERE private AND screened_under IS NULL;
CREATE INDEX ON archive USING gin (search_words(text));
"""


def migrate(db: Connection) -> None:
    db.execute(_TABLES)
    db.execute("CREATE TEMPORARY TABLE public_accounts (source text, account text, pseudonym text)")
    key = bytes.fromhex(scalar(db, "SELECT value FROM settings WHERE name = 'pseudonym key'") or "")
    named = db.execute(
        "SELECT DISTINCT source, account FROM mentions WHERE account !~ '^anon-[0-9a-f]{24}$'"
    ).fetchall()
    with db.cursor().copy("COPY public_accounts FROM STDIN") as table:
        for source, account in named:
            name = json.dumps(["account", source, account.removeprefix("@").casefold()])
            digest = hashlib.blake2b(name.encode(), key=key, digest_size=12).hexdigest()
            table.write_row([source, account, f"anon-{digest}"])
    db.execute(_RECORDS)
    grant_new_views(db)
