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
    """A period that the first release sealed may pair a name with itself.

    Grafana draws no edge from a node to itself, so such a recipient gets a second node.
    """
    return f"""(
    SELECT *, 'name ' || actor AS source,
           CASE recipient WHEN actor THEN 'self ' ELSE 'name ' END || recipient AS target
    FROM polarwatch.regard_pairs WHERE {_PERIOD} AND side = {sql.chosen(side)}
) pairs"""


def _nodes(side: str) -> str:
    nodes = f"""SELECT DISTINCT id, title, '{GREY}' AS color
FROM {_pairs(side)}, LATERAL (VALUES (source, actor), (target, recipient)) ends (id, title)"""
    return sql.or_else(nodes, f"'none', 'No pairs', '{GREY}'")


def _edges(side: str) -> str:
    edges = f"""SELECT rank::text AS id, source, target,
       relation || 's' AS mainstat, records || ' records' AS secondarystat,
       1 + 4 * records::float8 / max(records) OVER () AS thickness,
       CASE relation WHEN 'harm' THEN '{RED}' ELSE '{BLUE}' END AS color
FROM {_pairs(side)}"""
    return sql.or_else(edges, f"'none', 'none', 'none', '', '', 1, '{GREY}'")  # not drawn


def build() -> Json:
    finished = (f"CASE WHEN ended THEN regard_{letter} END" for letter in "ab")
    panels = [
        banded(
            "Regard gap",
            "Above 0, the first side regards the keyword more favourably than the second does. The "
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
            "The characters and topics that the first side (a) and the second (b) regard most "
            "differently, and the keyword. One that either side seldom names is left out.",
            _TARGETS,
        ).span(12),
        table(
            "Patterns in ${period}",
            "The share of spans with each label or pattern, for the first side (a) and the "
            "second (b).",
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
