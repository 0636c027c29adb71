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

_IS_EARLIER = "model <> (SELECT model FROM polarwatch.regard_models WHERE state = 'current')"

_MODELS = """SELECT model, CASE state
       WHEN 'current' THEN 'gives the results'
       WHEN 'next' THEN format('takes over when all is rescored: %s of %s mentions', done, total)
       ELSE 'gave the results of sealed periods, which cannot be compared with later ones' END
       AS state
FROM polarwatch.regard_models m ORDER BY m.state, model"""

# No line joins two models' results.
_GAPS = f"""SELECT since AS time, CASE WHEN is_shown THEN gap END AS gap,
       CASE WHEN is_shown THEN low END AS low, CASE WHEN is_shown THEN high END AS high,
       CASE WHEN NOT ended THEN gap END AS unfinished,
       CASE WHEN {_IS_EARLIER} THEN gap END AS earlier_model
FROM {sql.by_period("regard_gaps")}, LATERAL (SELECT ended AND NOT {_IS_EARLIER}) kept (is_shown)
ORDER BY 1"""

_EACH_SIDE = f"""SELECT since AS time,
       side || CASE WHEN {_IS_EARLIER} THEN ', by ' || model ELSE '' END AS metric,
       CASE WHEN ended THEN regard END AS value
FROM {sql.by_period("regard_gaps")},
     LATERAL (VALUES ({sql.chosen("side_a")}, regard_a), ({sql.chosen("side_b")}, regard_b))
         AS sides (side, regard)
WHERE side <> '' ORDER BY 1, 2"""

_MODEL_CASES = f"""
            WHEN {_IS_EARLIER} THEN 'sealed by an earlier model'
            WHEN n_a IS NULL AND EXISTS (SELECT FROM polarwatch.regard_models WHERE state = 'next')
                 AND ({sql.IS_SEALED}) IS NOT TRUE AND EXISTS (
                SELECT FROM polarwatch.scores s WHERE {sql.SUBJECT}
                AND (s.grain, s.first_day) = (periods.grain, periods.first_day)
            ) THEN 'waiting for the new model'"""

_PERIODS = f"""SELECT period AS __value, period ||
       CASE WHEN {_IS_EARLIER} THEN ' (earlier model)'
            WHEN last_day < (now() AT TIME ZONE 'UTC')::date THEN '' ELSE ' (unfinished)' END
       AS __text
FROM polarwatch.regard_rates WHERE {_SCOPE}
GROUP BY grain, period, last_day, model ORDER BY grain DESC, last_day DESC"""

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
    panels = [
        table(
            "Model",
            "During an upgrade, the results stay those of the current model, and leave out the "
            "mentions that arrive meanwhile. Regard alerts wait for the switch.",
            _MODELS,
            wrap="state",
        ).height(4),
        banded(
            "Regard gap",
            "Above 0, the first side regards the keyword more favourably than the second does. The "
            "band is the 95% interval.",
            _GAPS,
            "gap",
            middle="earlier_model",
        ).span(12),
        lines(
            "Each side's regard",
            "From -1, opposing the keyword, to 1, advocating it. Finished periods only.",
            _EACH_SIDE,
        ).span(12),
        coverage_strip(sql.coverage("regard_gaps", "gap", _MODEL_CASES)),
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
