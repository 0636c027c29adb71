"""Add the terms measured in samples of the archive, and the keywords' percentiles among them."""

from polarwatch.storage.database import Connection
from polarwatch.storage.roles import grant_new_views

_TABLES = """
CREATE TABLE vocabularies (
    digest text PRIMARY KEY,  -- of the sample, the model and the method
    model text NOT NULL,
    method integer NOT NULL,
    computed timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE vocabulary_terms (
    digest text NOT NULL REFERENCES vocabularies ON DELETE CASCADE,
    position integer NOT NULL,
    rank integer NOT NULL,  -- within its pair of sides
    ordinary boolean NOT NULL,  -- whether percentiles are among it
    term text NOT NULL,
    medium text NOT NULL,
    side_a text NOT NULL,
    side_b text NOT NULL,
    n_a integer NOT NULL,
    n_b integer NOT NULL,
    rate_a float8,
    rate_b float8,
    divergence float8 NOT NULL,
    low float8 NOT NULL,
    high float8 NOT NULL,
    percentile float8,
    p_adjusted float8 NOT NULL,
    significant boolean NOT NULL,
    units_a integer NOT NULL,
    units_b integer NOT NULL,
    score float8 NOT NULL,
    general boolean NOT NULL,
    PRIMARY KEY (digest, position)
);

-- The vocabulary that the job keeps for each month, and for a medium's last 30 days.
CREATE TABLE vocabulary_periods (
    medium text NOT NULL,
    grain text NOT NULL,
    first_day date NOT NULL,
    last_day date NOT NULL,
    period text NOT NULL,
    digest text NOT NULL REFERENCES vocabularies,
    sides jsonb NOT NULL,  -- their rules at the time, as the setting `study` has them
    records bigint NOT NULL,  -- the period's, when its sample was last drawn
    counts text NOT NULL,  -- a hash of its word counts then
    sampled timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (medium, grain, first_day)
);

-- Those of the database's encoder, with the sides whose rules are still the same. Nothing is
-- deleted at a change of study, so an undo shows them again. Containment ignores a list's order.
CREATE VIEW standing_vocabularies AS
WITH study AS MATERIALIZED (
    SELECT value::jsonb -> 'sides' AS media FROM settings WHERE name = 'study'
)
SELECT p.*, model, method, ARRAY(
    SELECT old.key FROM jsonb_each(sides) old JOIN jsonb_each(coalesce(
        media -> medium, media -> '*', CASE WHEN medium = 'speech' THEN media -> 'broadcast' END
    )) new USING (key) WHERE old.value @> new.value AND old.value <@ new.value
) AS standing_sides
FROM vocabulary_periods p JOIN vocabularies USING (digest), study
WHERE model = coalesce((SELECT value FROM settings WHERE name = 'encoder'), model);

CREATE VIEW polarwatch.terms AS
SELECT v.medium, period, side_a, side_b, rank, term, n_a, n_b, rate_a, rate_b,
       divergence, low, high, percentile, p_adjusted, significant, units_a, units_b, score,
       general, ordinary, grain, first_day::timestamp AT TIME ZONE 'UTC' AS time, first_day,
       last_day, sampled, model
FROM standing_vocabularies v JOIN vocabulary_terms USING (digest)
WHERE ARRAY[side_a, side_b] <@ standing_sides;

-- A term has no percentile where the ordinary words are too few.
CREATE VIEW polarwatch.ordinary_words AS
SELECT medium, period, side_a, side_b, count(*) AS words,
       percentile_cont(0.25) WITHIN GROUP (ORDER BY divergence) AS lower_quartile,
       percentile_cont(0.5) WITHIN GROUP (ORDER BY divergence) AS median,
       percentile_cont(0.75) WITHIN GROUP (ORDER BY divergence) AS upper_quartile,
       grain, time, first_day, last_day
FROM polarwatch.terms WHERE ordinary AND percentile IS NOT NULL
GROUP BY medium, period, side_a, side_b, grain, time, first_day, last_day;

-- Only one rolling window has a vocabulary. It serves those that end within a week of it.
-- As in `explain`, a keyword is not ranked against itself.
CREATE VIEW polarwatch.percentiles AS
WITH study AS MATERIALIZED (
    SELECT value::jsonb -> 'keywords' AS keywords FROM settings WHERE name = 'study'
)
SELECT keyword, v.medium, s.period, side_a, side_b, divergence, among.percentile, words,
       v.grain, s.first_day::timestamp AT TIME ZONE 'UTC' AS time, s.first_day, s.last_day
FROM standing_vocabularies v JOIN period_scores s ON (s.medium, s.grain) = (v.medium, v.grain)
     AND s.first_day BETWEEN v.first_day - 7 AND v.first_day + 7, LATERAL (
    SELECT count(*) AS words,
           100 * avg((t.divergence < s.divergence)::int)::float8 AS percentile
    FROM vocabulary_terms t WHERE (t.digest, t.side_a, t.side_b) = (v.digest, s.side_a, s.side_b)
     AND ordinary AND t.percentile IS NOT NULL AND t.term <> keyword
     AND NOT coalesce((SELECT keywords FROM study) -> keyword -> 'spellings', '[]') ? t.term
) among
WHERE ARRAY[side_a, side_b] <@ standing_sides AND among.percentile IS NOT NULL;
"""


def migrate(db: Connection) -> None:
    db.execute(_TABLES)
    grant_new_views(db)
