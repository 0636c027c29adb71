"""Open alerts, and keywords ranked by divergence."""

from polarwatch.alerts.grafana.dashboards import layout
from polarwatch.alerts.grafana.panels import lines, number, table
from polarwatch.alerts.grafana.settings import Json
from polarwatch.alerts.grafana.sql import IN_OUTAGE, divergences, matching
from polarwatch.analysis.verdicts import SIGNIFICANCE_LEVEL

_SIDES = matching("medium", "side_a", "side_b")
_KEYWORDS = f"""(
    SELECT DISTINCT keyword FROM polarwatch.scores WHERE grain = 'month' AND {_SIDES}
) keywords"""

_WORKERS = "SELECT count(*) FROM polarwatch.workers WHERE alive"
_SILENT = "SELECT count(*) FROM polarwatch.feeds WHERE silent"

_ALERTS = """SELECT id::text AS alert, kind, opened, summary
FROM polarwatch.alerts WHERE state = 'open' ORDER BY opened DESC, id DESC"""

# The verdict is that of `analysis.verdicts`, which Grafana cannot call.
_RANKING = f"""WITH shown AS (
    SELECT latest.*, time AS since, (last_day + 1)::timestamp AT TIME ZONE 'UTC' AS until,
           CASE WHEN low IS NOT NULL THEN p_value::numeric END AS tested
    FROM {_KEYWORDS}, LATERAL (
        SELECT * FROM polarwatch.scores
        WHERE keyword = keywords.keyword AND {matching("grain")} AND {_SIDES}
          AND finished AND time <= $__timeTo()
        ORDER BY first_day DESC LIMIT 1
    ) latest
), scaled AS (
    SELECT *, tested * count(tested) OVER () / count(tested) OVER (ORDER BY tested) AS scaled
    FROM shown
), adjusted AS (
    SELECT *, min(scaled) OVER (ORDER BY tested DESC) AS p_adjusted FROM scaled
)
SELECT keyword, period,
       CASE WHEN low IS NULL THEN 'too little data'
            WHEN p_adjusted <= {SIGNIFICANCE_LEVEL} AND low > 0 THEN 'apart'
            ELSE 'no clear gap' END AS verdict,
       divergence, low, high, (
           SELECT floor(percentile) FROM polarwatch.percentiles p WHERE {_SIDES}
             AND (p.keyword, p.grain, p.first_day) = (a.keyword, a.grain, a.first_day)
       ) AS percentile,
       p_value, p_adjusted::float8, sp, n_a, n_b,
       units_a, units_b, unit_kind, CASE WHEN {IN_OUTAGE} THEN 'outage' END AS note,
       medium, side_a, side_b, grain
FROM adjusted a ORDER BY divergence DESC NULLS LAST, keyword"""


def build() -> Json:
    panels = [
        number("Workers", "With none, nothing below is up to date.", _WORKERS).span(12),
        number("Silent feeds", "What a silent feed misses is not counted.", _SILENT).span(12),
        layout.alert_table("Open alerts", _ALERTS),
        table(
            "Keywords ranked by divergence",
            "Each keyword's last finished period with mentions, and its 95% interval. The verdict "
            "is adjusted for the number of rows. The percentile is among ordinary words, which are "
            "measured for months and for the last 30 days.",
            _RANKING,
            link=layout.link(
                "keyword", "keyword", "keyword", "medium", "side_a", "side_b", "grain"
            ),
        ),
        lines(
            "Divergence by keyword",
            "About 0 when both sides use a word alike. A line breaks where there is too little "
            "data, and the unfinished period is left out.",
            divergences("keyword", _SIDES),
        ).height(12),
    ]
    variables = [*layout.subject_variables("medium", "side_a", "side_b"), layout.grain_variable()]
    return layout.dashboard("overview", "Overview", panels, variables, [layout.outage_annotation()])
