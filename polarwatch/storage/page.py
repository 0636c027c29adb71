"""The page's queries that `views.select` cannot express."""

from dataclasses import asdict
from typing import Any

from polarwatch.periods import Grain
from polarwatch.storage.database import Connection, scalar
from polarwatch.subjects import Subject

_RECENT_MENTIONS = 200  # enough to find several units, and some mentions that have their regard
_QUOTE = "time, source, record_id, ordinal, show, account, url, passage, keyword_start, keyword_end"

# The views mask `record_id`, so a join on it cannot use an index. Regard is looked up by time
# instead, with a limit, as a whole corpus may share one time. `unit` follows `Record.unit`.
_LATEST_QUOTES = f"""
WITH recent AS (
    SELECT {_QUOTE} FROM polarwatch.quotes WHERE series_id = (
        SELECT min(series_id) FROM polarwatch.watched
        WHERE (keyword, medium, side) = (%(keyword)s, %(medium)s, %(side)s))
    ORDER BY time DESC LIMIT {_RECENT_MENTIONS}
), candidates AS (
    SELECT scored.* FROM (SELECT time, count(*) FROM recent GROUP BY time) times, LATERAL (
        SELECT {_QUOTE}, oppose_advocate, spans FROM polarwatch.regard_quotes
        WHERE (keyword, medium, side, time) = (%(keyword)s, %(medium)s, %(side)s, times.time)
        LIMIT times.count
    ) scored
    UNION ALL SELECT *, NULL, NULL FROM recent
)
SELECT * FROM (
    SELECT DISTINCT ON (unit) * FROM candidates, coalesce(
        'show:' || source || ':' || lower(show) || ':' || time::date,
        'account:' || source || ':' || lower(ltrim(account, '@')),
        'url:' || url,
        'hour:' || date_trunc('hour', time)) AS unit
    ORDER BY unit, spans IS NULL, time DESC, record_id, ordinal
) by_unit ORDER BY spans IS NULL, time DESC, unit LIMIT %(limit)s
"""

_ALERT_QUOTES = """
SELECT q.*, regard.* FROM polarwatch.alert_quotes q LEFT JOIN LATERAL (
    SELECT oppose_advocate, spans FROM polarwatch.regard_quotes r
    WHERE (r.keyword, r.medium, r.side, r.time, r.source, r.record_id, r.ordinal)
        = (%s, %s, q.side, q.time, q.source, q.record_id, q.ordinal) LIMIT 1
) regard ON true WHERE alert_id = %s ORDER BY rank
"""


def read_latest_quotes(db: Connection, subject: Subject, side: str, limit: int) -> list[Any]:
    """A side's latest mentions, one from each unit. Those that have their regard come first."""
    return db.execute(_LATEST_QUOTES, asdict(subject) | {"side": side, "limit": limit}).fetchall()


def read_alert_quotes(db: Connection, subject: Subject, alert_id: int) -> list[Any]:
    return db.execute(_ALERT_QUOTES, [subject.keyword, subject.medium, alert_id]).fetchall()


def scored_ranges(db: Connection, grain: Grain) -> list[Any]:
    """Each `medium`, with the `first_day` and `last_day` that its scores of this grain cover."""
    return db.execute(
        "SELECT medium, min(first_day) AS first_day, max(last_day) AS last_day "
        "FROM polarwatch.scores WHERE grain = %s GROUP BY medium",
        [grain.value],
    ).fetchall()


def latest_monthly_scores(db: Connection) -> list[Any]:
    """Each subject's last month that has enough data for an interval."""
    return db.execute(
        "SELECT DISTINCT ON (keyword, medium, side_a, side_b) * FROM polarwatch.scores "
        "WHERE grain = 'month' AND low IS NOT NULL "
        "ORDER BY keyword, medium, side_a, side_b, first_day DESC"
    ).fetchall()


def latest_monthly_rates(db: Connection) -> list[Any]:
    """Each subject's last month with mentions."""
    return db.execute(
        "SELECT DISTINCT ON (keyword, medium, side_a, side_b) * FROM polarwatch.attention "
        "WHERE grain = 'month' ORDER BY keyword, medium, side_a, side_b, first_day DESC"
    ).fetchall()


def keyword_comparisons(db: Connection, keyword: str) -> list[Any]:
    return db.execute(
        "SELECT * FROM polarwatch.lead_lag WHERE keyword = %s ORDER BY medium_a, medium_b, "
        "side_a, side_b, sides_in_medium_b, array_position('{month, week, day}', grain), "
        "array_position('{divergence, attention, sp}', measure)",
        [keyword],
    ).fetchall()


def count_recently_tested(db: Connection) -> int:
    """How many subjects were tested for a divergence spike today or yesterday."""
    query = (
        "SELECT count(DISTINCT (keyword, medium, side_a, side_b)) FROM polarwatch.spike_tests "
        "WHERE measure = 'divergence' AND day >= current_date - 1"
    )
    return int(scalar(db, query))


def known_media(db: Connection) -> list[str]:
    """Those in which a side has said anything."""
    query = "SELECT medium FROM polarwatch.word_counts UNION SELECT medium FROM polarwatch.watched"
    return sorted(row.medium for row in db.execute(query))


def significant_terms(db: Connection) -> list[Any]:
    """Best first, from each medium's last 30 days, or from its latest month until it has those."""
    return db.execute(
        "SELECT * FROM polarwatch.terms WHERE significant AND (medium, grain, first_day) IN ("
        "    SELECT DISTINCT ON (medium) medium, grain, first_day FROM standing_vocabularies"
        "    ORDER BY medium, grain = 'month', first_day DESC) ORDER BY score DESC, term"
    ).fetchall()


def has_records_on_a_side(db: Connection) -> bool:
    return bool(scalar(db, "SELECT EXISTS (SELECT FROM archive WHERE side IS NOT NULL)"))
