"""A keyword's rates over time, with 0 for the periods in which neither side used it."""

from dataclasses import asdict
from typing import Any

from polarwatch.periods import ROLLING_DAYS, Grain, Period, latest_day
from polarwatch.storage.database import Connection
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.stale import ALL_KEYWORDS, FILL, Input
from polarwatch.storage.studies import study_versions
from polarwatch.study import Study
from polarwatch.subjects import Subject

# The attention job stores no row for a keyword that was not used. That is a rate of 0 only if all
# that both sides said was counted and searched. A sealed period may never have been searched.
_RATES = f"""
WITH stored AS NOT MATERIALIZED (
    SELECT * FROM period_attention
    WHERE (grain, medium, side_a, side_b) = (%(grain)s, %(medium)s, %(side_a)s, %(side_b)s)
), waiting AS (
    SELECT * FROM stale_work WHERE medium = %(medium)s AND job IN ('{FILL}', 'attention')
), counted AS (
    SELECT date_trunc(%(unit)s, day)::date - back AS first_day,
           sum(words) FILTER (WHERE side = %(side_a)s)::bigint AS words_a,
           sum(words) FILTER (WHERE side = %(side_b)s)::bigint AS words_b
    FROM day_counts, generate_series(0, %(reach)s::int) back
    WHERE medium = %(medium)s AND side IN (%(side_a)s, %(side_b)s) GROUP BY 1
    HAVING NOT bool_or(
        filtered > 0 OR uncounted > 0 OR screened_under && %(other_versions)s::int[] OR day IN (
            SELECT day FROM waiting
            WHERE keyword = %(keyword)s OR (job, keyword) = ('{FILL}', '{ALL_KEYWORDS}')))
)
SELECT first_day, mentions_a, mentions_b, words_a, words_b, rate_a, rate_b, ratio, low, high,
       no_rate
FROM stored WHERE keyword = %(keyword)s
UNION ALL
SELECT first_day, 0, 0, words_a, words_b, 0, 0, NULL, NULL, NULL, NULL FROM counted
WHERE words_a > 0 AND words_b > 0 AND first_day BETWEEN %(sealed)s AND %(latest)s
  AND first_day NOT IN (
      SELECT first_day FROM stored WHERE keyword = %(keyword)s OR no_rate = %(filtered)s
      UNION ALL SELECT day FROM waiting WHERE input = '{Input.YEAR}' AND %(grain)s = 'year')
"""


def read_rates(
    db: Connection, study: Study, subject: Subject, grain: Grain, filtered: str
) -> dict[Period, Any]:
    """Each period's counts, rates and ratio, named as in `polarwatch.attention`.

    `filtered` is the `no_rate` of records that were chosen by keyword. Where another keyword has
    it, this one has no rate either.
    """
    definition, is_rolling = study.watched.get(subject.keyword), grain is Grain.ROLLING
    given = asdict(subject) | {
        "grain": grain.value,
        "unit": "day" if is_rolling else grain.value,
        "reach": ROLLING_DAYS - 1 if is_rolling else 0,
        "other_versions": [
            number
            for number, version in study_versions(db).items()
            if version.study.watched.get(subject.keyword) != definition
        ],
        "sealed": sealed_before(db),
        "latest": Period.containing(grain, latest_day()).first,
        "filtered": filtered,
    }
    return {Period(grain, row.first_day): row for row in db.execute(_RATES, given)}
