"""The words that the sides use most differently, whether or not the study watches them."""

from polarwatch.alerts.grafana.dashboards import layout
from polarwatch.alerts.grafana.panels import table
from polarwatch.alerts.grafana.settings import Json
from polarwatch.alerts.grafana.sql import chosen, matching

_TOP = 50

_SIDES = matching("medium", "side_a", "side_b")
# The window moves each day, so its own name would not last in a bookmark.
_NAME = "CASE grain WHEN 'rolling30' THEN grain ELSE period END"
_SAMPLE = f"{_SIDES} AND {_NAME} = {chosen('dates')}"

# A medium can have terms though no keyword was ever mentioned in it.
_SUBJECTS = f"""(
    SELECT medium, side_a, side_b FROM {layout.SCORED}
    UNION ALL SELECT medium, side_a, side_b FROM polarwatch.terms WHERE rank = 1
) subjects"""

_DATES = f"""SELECT {_NAME} AS __value,
       CASE WHEN grain = 'rolling30' THEN '30 days to ' || last_day
            WHEN last_day < (now() AT TIME ZONE 'UTC')::date THEN period
            ELSE period || ' (unfinished)' END AS __text
FROM polarwatch.terms WHERE rank = 1 AND {_SIDES} ORDER BY grain DESC, last_day DESC"""

_SUMMARY = f"""SELECT first_day || ' to ' || last_day AS days, sampled, terms, used_differently,
       words AS ordinary_words, lower_quartile, median, upper_quartile
FROM (
    SELECT first_day, last_day, sampled, count(*) AS terms,
           count(*) FILTER (WHERE significant) AS used_differently
    FROM polarwatch.terms WHERE {_SAMPLE} GROUP BY 1, 2, 3
) counted LEFT JOIN (
    SELECT * FROM polarwatch.ordinary_words WHERE {_SAMPLE}
) ordinary USING (first_day, last_day)"""

# The condition is that of `analysis.discovery.is_divided`, which Grafana cannot call.
_DIVIDED = f"""SELECT term,
       lower(term) IN (SELECT lower(keyword) FROM polarwatch.watched) AS watched,
       divergence, low, high, floor(percentile) AS percentile, p_adjusted, n_a, n_b,
       rate_a, rate_b, units_a, units_b
FROM polarwatch.terms WHERE {_SAMPLE} AND significant AND NOT general
  AND (percentile IS NULL OR percentile >= 50)
ORDER BY rank LIMIT {_TOP}"""

_GENERAL = f"""SELECT string_agg(term, ', ' ORDER BY rank) AS words FROM (
    SELECT term, rank FROM polarwatch.terms WHERE {_SAMPLE} AND significant AND general
    ORDER BY rank LIMIT {_TOP}
) top HAVING count(*) > 0"""


def build() -> Json:
    panels = [
        table(
            "The sample",
            "How many terms both sides use, how many of them differently at a false discovery "
            "rate of 5%, and the divergence of ordinary words.",
            _SUMMARY,
        ).height(4),
        table(
            "Used most differently by ${side_a} (a) and ${side_b} (b)",
            f"The first {_TOP} terms that are clear of chance and more divided than most "
            "ordinary words, with their 95% intervals. Rates are per 10,000 words. To follow a "
            "term, run `polarwatch watch TERM`.",
            _DIVIDED,
        ).height(20),
        table(
            "General words",
            "These are used differently too, but name no subject.",
            _GENERAL,
            wrap="words",
        ).height(6),
    ]
    variables = [
        *layout.subject_variables("medium", "side_a", "side_b", source=_SUBJECTS),
        layout.variable("dates", "Dates", _DATES),  # not `period`, which Regard's links carry
    ]
    return layout.dashboard("discovered", "Discovered words", panels, variables)
