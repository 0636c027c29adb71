"""One keyword: its divergence, frames and share of attention over time, and each side's quotes."""

from polarwatch.alerts.grafana import sql
from polarwatch.alerts.grafana.dashboards import context, layout
from polarwatch.alerts.grafana.panels import banded, coverage_strip, estimate, lines, table
from polarwatch.alerts.grafana.settings import Json

_ALERTS = f"""SELECT id::text AS alert, kind, state, opened, summary FROM polarwatch.alerts
WHERE {sql.SUBJECT} AND $__timeFilter(opened) ORDER BY opened DESC, id DESC"""


# From the word counts, as a period in which neither side used the keyword has no row of rates.
_WORDS = f"""SELECT since AS time, side AS metric, (
    SELECT sum(words) FROM polarwatch.word_counts w
    WHERE {sql.matching("medium")} AND w.side = sides.side
      AND day >= first_day AND day < (until AT TIME ZONE 'UTC')::date
    HAVING sum(uncounted) = 0
) AS value
FROM {sql.PERIODS}, (VALUES ({sql.chosen("side_a")}), ({sql.chosen("side_b")})) sides (side)
WHERE side <> '' ORDER BY 1, 2"""

_NO_RATE = f"""SELECT no_rate AS reason, count(*) AS periods,
       min(period) AS first, max(period) AS last
FROM {sql.by_period("attention")} WHERE no_rate IS NOT NULL GROUP BY 1 ORDER BY 1"""


def _mentions(count: str) -> str:
    """A period with no mentions counts as 0, but is blank if it had an outage or is sealed."""
    return f"""CASE WHEN {sql.IN_OUTAGE} THEN nullif({count}, 0)
        WHEN {sql.IS_SEALED} THEN {count} ELSE coalesce({count}, 0) END"""


def _quotes(side: str) -> str:
    return f"""SELECT {sql.QUOTE_COLUMNS}
FROM polarwatch.quotes WHERE $__timeFilter(time) AND series_id = (
    SELECT min(series_id) FROM polarwatch.watched
    WHERE {sql.matching("keyword", "medium")} AND side = {sql.chosen(side)}
) ORDER BY time DESC LIMIT 20"""


def build() -> Json:
    panels = [
        banded(
            "Divergence",
            "How differently the sides use the keyword, with its 95% interval. It is about 0 "
            "when they use it alike, however often each does.",
            sql.measured("scores", "divergence", "low", "high"),
            "divergence",
        ),
        coverage_strip(sql.coverage("scores", "divergence")),
        estimate(
            "sp",
            "The published measure: the mean cosine distance across the sides. Most of it is "
            "variation within each side, so judge by divergence.",
            sql.measured("scores", "sp"),
            "sp",
        ).span(12),
        lines(
            "Mentions",
            "Repeats count once.",
            sql.per_side("scores", _mentions("n_a"), _mentions("n_b")),
        ).span(12),
        *context.ordinary_word_panels(),
        *context.frame_panels(),
        lines(
            "Mentions per 10,000 words",
            "Each side's share of attention, repeats included. The line breaks where there is no "
            "rate, and where neither side used the keyword.",
            sql.per_side("attention", "rate_a", "rate_b"),
        ).span(12),
        banded(
            "Times as often: ${side_a} against ${side_b}",
            "The ratio of the two rates, with its 95% interval. At 1 the sides use the keyword "
            "equally often, for all that they say.",
            sql.measured("attention", "ratio", "low", "high"),
            "ratio",
        ).span(12),
        lines("Total words", "In all of a side's records, on any subject.", _WORDS).span(12),
        table(
            "Periods without a rate",
            "Why periods in which the keyword was used have no rate.",
            _NO_RATE,
            wrap="reason",
        ).span(12),
        layout.alert_table("Alerts", _ALERTS),
        *(
            table(
                f"What ${{{side}}} is saying",
                "The last mentions in the time range. Drag across a chart to read another time. "
                "Sealed periods have none.",
                _quotes(side),
                wrap="quote",
            )
            .span(12)
            .height(14)
            for side in ("side_a", "side_b")
        ),
    ]
    subject = layout.subject_variables("keyword", "medium", "side_a", "side_b")
    variables = [*subject, layout.grain_variable()]
    return layout.dashboard(
        "keyword", "Keyword", panels, variables, layout.chart_annotations("divergence")
    )
