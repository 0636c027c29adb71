"""Let workers upgrade the regard model, and keep the earlier model's sealed results in view."""

from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.roles import grant_new_views

_CHANGES = """
CREATE TABLE regard_switches (
    time timestamptz PRIMARY KEY DEFAULT clock_timestamp(),
    old_model text NOT NULL,
    scored_until timestamptz,  -- the time of the latest mention that the old model scored
    keeps_sealed boolean NOT NULL  -- whether the old model's sealed results still stand
);

-- Spike tests never stand under another model, as an alert's episode could span the two.
CREATE OR REPLACE VIEW judged_results AS
SELECT seal, kind, role, model, series_ids, result,
       (model = coalesce((SELECT value FROM settings WHERE name = role), '')
        OR starts_with(kind, 'period_regard_')
           AND model IN (SELECT old_model FROM regard_switches WHERE keeps_sealed))
       AND versions <@ ARRAY(SELECT id || ' ' || version FROM series WHERE current) AS stands
FROM final_results;

CREATE VIEW polarwatch.regard_models AS
SELECT value AS model, 'current' AS state, NULL::bigint AS done, NULL::bigint AS total
FROM settings WHERE name = 'regard model'
UNION ALL
SELECT value, 'next', (SELECT count(*) FROM next_mention_regard), (SELECT count(*) FROM mentions)
FROM settings WHERE name = 'regard upgrade'
UNION ALL
SELECT DISTINCT old_model, 'sealed', NULL::bigint, NULL::bigint FROM regard_switches
WHERE old_model NOT IN (SELECT value FROM settings WHERE name = 'regard model')
  AND EXISTS (SELECT FROM judged_results WHERE model = old_model AND stands);

-- During an upgrade, no new mention gets regard from the current model. These are the finished
-- periods in which a side lacks over 1% of it, so that a few late records cannot hide a whole year.
CREATE VIEW partly_scored AS
WITH own AS NOT MATERIALIZED (
    SELECT grain, keyword, medium, first_day FROM period_scores s
    LEFT JOIN period_regard_gaps g USING (grain, keyword, medium, first_day, side_a, side_b)
    WHERE EXISTS (SELECT FROM settings WHERE name = 'regard upgrade')
      AND s.last_day < (now() AT TIME ZONE 'UTC')::date
      AND (coalesce(g.n_a, 0) < 0.99 * s.n_a OR coalesce(g.n_b, 0) < 0.99 * s.n_b)
)
TABLE own UNION ALL SELECT grain, '*', medium, first_day FROM own;
"""

_WITHOUT_PARTLY_SCORED = """
CREATE OR REPLACE VIEW {view} AS SELECT * FROM ({query}) r WHERE NOT EXISTS (
    SELECT FROM partly_scored p
    WHERE (p.grain, p.keyword, p.medium, p.first_day) = (r.grain, r.keyword, r.medium, r.first_day))
"""


def migrate(db: Connection) -> None:
    db.execute(_CHANGES)
    for name in ("gaps", "rates", "patterns", "targets", "pairs"):
        view = f"polarwatch.regard_{name}"
        query = scalar(db, "SELECT pg_get_viewdef(%s::regclass)", view).rstrip(";")
        db.execute(_WITHOUT_PARTLY_SCORED.format(view=view, query=query))
    grant_new_views(db)
