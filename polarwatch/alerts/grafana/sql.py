"""Pieces of SQL that dashboards share. Grafana fills in what begins with a dollar sign."""

from polarwatch.wording import PRIVATE_ACCOUNT, PSEUDONYM_PREFIX


def chosen(variable: str) -> str:
    """A variable's value as a string. Grafana quotes it, but puts a backslash before any `"`."""
    return f"""replace(${{{variable}:sqlstring}}, '\\"', '"')"""


def matching(*variables: str) -> str:
    """The condition that each column equals the variable of its name."""
    return " AND ".join(f"{name} = {chosen(name)}" for name in variables)


def or_else(query: str, row: str) -> str:
    """The query's rows, or else this row. Grafana drops the columns of an answer with none."""
    return f"""WITH answer AS MATERIALIZED ({query})
SELECT * FROM answer UNION ALL SELECT {row} WHERE NOT EXISTS (SELECT FROM answer)"""


def as_html(text: str) -> str:
    """Annotations are the one place where Grafana reads a column as markup."""
    return f"replace(replace({text}, '&', '&amp;'), '<', '&lt;')"


SUBJECT = matching("keyword", "medium", "side_a", "side_b")


def _periods(grain: str) -> str:
    """Every period in the time range, so that one with no row shows as a break in the line.

    A rolling window is drawn at its last day.
    """
    return f"""(
    SELECT grain, start AT TIME ZONE 'UTC' AS since, (start + step) AT TIME ZONE 'UTC' AS until,
           start::date - CASE grain WHEN 'rolling30' THEN 29 ELSE 0 END AS first_day,
           (start + step) AT TIME ZONE 'UTC' <= now() AS ended
    FROM (SELECT {grain} AS grain) chosen,
         replace(grain, 'rolling30', 'day') AS unit, CAST('1 ' || unit AS interval) AS step,
         generate_series(date_trunc(unit, $__timeFrom()::timestamptz AT TIME ZONE 'UTC'),
                         least($__timeTo(), now()) AT TIME ZONE 'UTC', step) AS start
) periods"""


PERIODS, MONTHS = _periods(chosen("grain")), _periods("'month'")

IN_OUTAGE = f"""tstzrange(since, until) && (
    SELECT range_agg(tstzrange(since, until)) FROM polarwatch.outages WHERE {matching("medium")}
)"""

# A sealed period with no row may still have had mentions, under an earlier model or study.
IS_SEALED = "periods.first_day < (SELECT max(before) FROM polarwatch.seals)"

QUOTE_COLUMNS = f"""
substr(passage, greatest(1, keyword_start - 200), keyword_end - keyword_start + 400) AS quote,
time, coalesce(show, CASE WHEN starts_with(account, '{PSEUDONYM_PREFIX}') THEN '{PRIVATE_ACCOUNT}'
                          ELSE account END, source) AS who, url"""


def by_period(view: str, periods: str = PERIODS) -> str:
    """Each period, with its row of a view if it has one. OFFSET 0 forces an index look-up."""
    return f"""{periods} LEFT JOIN LATERAL (
    SELECT * FROM polarwatch.{view} v
    WHERE (v.grain, v.first_day) = (periods.grain, periods.first_day) AND {SUBJECT} OFFSET 0
) found ON true"""


def measured(view: str, measure: str, *bounds: str, periods: str = PERIODS) -> str:
    """A measure over time. The unfinished period's value has a column of its own."""
    columns = ", ".join(f"CASE WHEN ended THEN {name} END AS {name}" for name in (measure, *bounds))
    return f"""SELECT since AS time, {columns},
       CASE WHEN NOT ended THEN {measure} END AS unfinished
FROM {by_period(view, periods)} ORDER BY 1"""


def per_side(view: str, value_a: str, value_b: str) -> str:
    return f"""SELECT since AS time, side AS metric, value
FROM {by_period(view)},
     LATERAL (VALUES ({chosen("side_a")}, {value_a}), ({chosen("side_b")}, {value_b}))
         AS sides (side, value)
WHERE side <> '' ORDER BY 1, 2"""


def divergences(name: str, condition: str) -> str:
    """A line for each `name`. Scores are merged with null rows, as look-ups would be slow."""
    return f"""WITH scores AS (
    SELECT {name} AS metric, divergence,
           CASE grain WHEN 'rolling30' THEN last_day ELSE first_day END::timestamp
               AT TIME ZONE 'UTC' AS time
    FROM polarwatch.scores WHERE {matching("grain")} AND {condition} AND finished
      AND last_day >= ($__timeFrom()::timestamptz AT TIME ZONE 'UTC')::date
)
SELECT time, metric, max(divergence) AS value FROM (
    SELECT time, metric, divergence FROM scores WHERE time <= $__timeTo()
    UNION ALL
    SELECT since, metric, NULL FROM {PERIODS}, (SELECT DISTINCT metric FROM scores) names
) points GROUP BY 1, 2 ORDER BY 1, 2"""


def coverage(view: str, measure: str, cases: str = "") -> str:
    """`cases` are further WHEN clauses, for the periods that have ended."""
    return f"""SELECT since AS time,
       CASE WHEN {IN_OUTAGE} THEN 'outage'
            WHEN NOT ended THEN 'unfinished'{cases}
            WHEN n_a IS NULL AND {IS_SEALED} THEN 'sealed with no score'
            WHEN n_a IS NULL THEN 'no mentions'
            WHEN {measure} IS NULL THEN 'too little data'
            ELSE 'scored' END AS coverage
FROM {by_period(view)} ORDER BY 1"""
