"""Whom each side opposes, and whom it casts as villain or victim."""

from polarwatch.alerts.grafana import sql
from polarwatch.alerts.grafana.dashboards import layout
from polarwatch.alerts.grafana.panels import (
    BLUE,
    GREY,
    RED,
    banded,
    coverage_strip,
    graph,
    lines,
    table,
)
from polarwatch.alerts.grafana.settings import Json

_SCOPE = f"grain IN ('year', 'month') AND {sql.matching('keyword', 'medium')}"
_PERIOD = f"{_SCOPE} AND {sql.matching('period')}"
_SIDES = sql.matching("side_a", "side_b")

_PERIODS = f"""SELECT period AS __value, period ||
       CASE WHEN last_day < (now() AT TIME ZONE 'UTC')::date THEN '' ELSE ' (unfinished)' END
       AS __text
FROM polarwatch.regard_rates WHERE {_SCOPE}
GROUP BY grain, period, last_day ORDER BY grain DESC, last_day DESC"""

_TARGETS = f"""SELECT target, median_a, median_b, difference, spans_a, spans_b, p_adjusted,
       significant
FROM polarwatch.regard_targets WHERE {_PERIOD} AND {_SIDES} ORDER BY rank"""

_PATTERNS = f"""SELECT pattern, hits_a::float8 / nullif(spans_a, 0) AS share_a,
       hits_b::float8 / nullif(spans_b, 0) AS share_b, log_odds_ratio, p_adjusted, significant
FROM polarwatch.regard_patterns WHERE {_PERIOD} AND {_SIDES}
ORDER BY p_adjusted NULLS LAST, pattern"""


def _pairs(side: str) -> str:
    return f"polarwatch.regard_pairs WHERE {_PERIOD} AND side = {sql.chosen(side)}"


def _nodes(side: str) -> str:
    return f"""SELECT DISTINCT name AS id, name AS title, '{GREY}' AS color
FROM (SELECT unnest(ARRAY[actor, recipient]) AS name FROM {_pairs(side)}) names"""


def _edges(side: str) -> str:
    return f"""SELECT rank::text AS id, actor AS source, recipient AS target,
       relation || 's' AS mainstat, records || ' records' AS secondarystat,
       1 + 4 * records::float8 / max(records) OVER () AS thickness,
       CASE relation WHEN 'harm' THEN '{RED}' ELSE '{BLUE}' END AS color
FROM {_pairs(side)}"""


def build() -> Json:
    finished = (f"CASE WHEN ended THEN regard_{letter} END" for letter in "ab")
    panels = [
        banded(
            "Regard gap",
            "Above 0, ${side_a} regards the keyword more favourably than ${side_b} does. The "
            "band is the 95% interval.",
            sql.measured("regard_gaps", "gap", "low", "high"),
            "gap",
        ).span(12),
        lines(
            "Each side's regard",
            "From -1, opposing the keyword, to 1, advocating it. Finished periods only.",
            sql.per_side("regard_gaps", *finished),
        ).span(12),
        coverage_strip(sql.coverage("regard_gaps", "gap")),
        table(
            "Targets in ${period}",
            "The characters and topics that ${side_a} (a) and ${side_b} (b) regard most "
            "differently. One that either side seldom names is left out.",
            _TARGETS,
        ).span(12),
        table(
            "Patterns in ${period}",
            "The share of spans with each label or pattern, for ${side_a} (a) and ${side_b} (b).",
            _PATTERNS,
        ).span(12),
        *(
            graph(
                f"Who harms and who helps, as ${{{side}}} tells it",
                "An orange arrow is harm, and a blue one help. Thicker ones are in more records.",
                _nodes(side),
                _edges(side),
            ).span(12)
            for side in ("side_a", "side_b")
        ),
    ]
    variables = [
        *layout.subject_variables("keyword", "medium", "side_a", "side_b"),
        layout.grain_variable(),
        layout.variable("period", "Tables for", _PERIODS),
    ]
    return layout.dashboard(
        "regard", "Regard", panels, variables, layout.chart_annotations("regard")
    )
