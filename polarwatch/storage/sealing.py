"""Sealing old periods: their results become final, and then their text and vectors can go.

A period is sealed if it begins before `sealed_before`. Nothing may compute it again.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from polarwatch.periods import Period
from polarwatch.records import REPEAT_WINDOW, Series
from polarwatch.storage.database import Connection, scalar, writing
from polarwatch.storage.rows import columns
from polarwatch.storage.settings import ENCODER, REGARD_MODEL, setting
from polarwatch.storage.stale import has_stale_work

# The tables of results by period, each with the columns that name the sides of a row `r`.
PERIOD_TABLES = {
    "period_scores": "side_a, side_b",
    "period_attention": "side_a, side_b",
    "period_regard_gaps": "side_a, side_b",
    "period_regard_patterns": "side_a, side_b",
    "period_regard_targets": "side_a, side_b",
    "period_regard_rates": "r.side",
    "period_regard_pairs": "r.side",
}


@dataclass(frozen=True)
class _Results:
    """Rows `r` of a table of results. The other fields are SQL."""

    table: str
    role: str
    series: str  # whether a row rests on the series `s`
    rows: str = "true"
    day: str = "first_day"  # a row is sealed if this is earlier than a seal's `bound`
    bound: str = "before"

    @property
    def sealed(self) -> str:
        return f"{self.day} < coalesce((SELECT max({self.bound}) FROM seals), '-infinity')"


_ROLES = {"period_scores": ENCODER, "period_attention": "no model"}
_BY_NAME = "s.current AND s.medium = r.medium AND r.keyword IN (s.keyword, '*') AND s.side IN ({})"
_BY_ID = "s.id IN (series_a, series_b)"
_RESULTS = [
    *(
        _Results(table, _ROLES.get(table, REGARD_MODEL), _BY_NAME.format(sides))
        for table, sides in PERIOD_TABLES.items()
    ),
    _Results("window_tests", ENCODER, _BY_ID, "measure = 'divergence'", "day", "tests_before"),
    _Results("window_tests", REGARD_MODEL, _BY_ID, "measure = 'regard'", "day", "tests_before"),
]

# A record that had mentions keeps its id, so that it does not count again under another time.
_DROP_RECORDS = """
WITH old AS (
    SELECT medium, source, record_id, EXISTS (
        SELECT FROM ledger l
        WHERE (l.medium, l.source, l.record_id) = (a.medium, a.source, a.record_id)
    ) AS had_mentions
    FROM archive a WHERE medium = ANY (%(media)s) AND time >= %(since)s AND time < %(until)s
), emptied AS (
    UPDATE archive SET (text, unit, precedence, show, account, url, accounts)
                     = (NULL, NULL, NULL, NULL, NULL, NULL, '{}')
    WHERE (medium, source, record_id, true) IN (TABLE old)
), regard AS (DELETE FROM record_regard WHERE (medium, source, record_id, true) IN (TABLE old)
), next AS (DELETE FROM next_record_regard WHERE (medium, source, record_id, true) IN (TABLE old))
DELETE FROM archive WHERE (medium, source, record_id, false) IN (TABLE old)
"""


def sealed_before(db: Connection) -> date:
    return scalar(db, "SELECT max(before) FROM seals") or date.min


def tests_sealed_before(db: Connection) -> date:
    """The first day whose spike tests read no sealed day."""
    return scalar(db, "SELECT max(tests_before) FROM seals") or date.min


def unsealed(db: Connection, periods: Iterable[Period]) -> list[Period]:
    before = sealed_before(db)
    return [period for period in periods if period.first >= before]


def has_unsealed_before(db: Connection, day: date) -> bool:
    query = (
        "SELECT FROM sums WHERE grain = 'month' AND first_day < %s UNION ALL "
        "SELECT FROM day_counts WHERE day < %s AND unit_words IS NOT NULL LIMIT 1"
    )
    return bool(db.execute(query, [day, day]).rowcount)


def seal(db: Connection, before: date, tests_before: date, reach: date) -> bool:
    """Make results final, unless some day before `reach` has changed since the jobs saw it.

    Call it while the jobs are paused.
    """
    with writing(db):
        if has_stale_work(db, reach):
            return False
        bounds = {"before": before, "tests_before": tests_before}
        for results in _RESULTS:
            model = setting(db, results.role) or ""
            db.execute(
                "INSERT INTO final_results SELECT %s, %s, %s, %s, "
                f"ARRAY(SELECT id FROM series s WHERE {results.series}), to_jsonb(r), "
                f"ARRAY(SELECT id || ' ' || version FROM series s WHERE {results.series}) "
                f"FROM {results.table} r WHERE {results.rows} "
                f"AND {results.day} < %s AND NOT {results.sealed}",
                [before, results.table, results.role, model, bounds[results.bound]],
            )
        db.execute(
            "INSERT INTO seals (before, tests_before, study) "
            "SELECT %s, %s, value::jsonb FROM settings WHERE name = 'study'",
            [before, tests_before],
        )
        for table in ("sums", "unit_sums", "sampled_mentions"):
            db.execute(f"DELETE FROM {table} WHERE first_day < %s", [before])
        db.execute("UPDATE day_counts SET unit_words = NULL WHERE day < %s", [before])
        return True


def has_text_to_drop(db: Connection) -> bool:
    return bool(scalar(db, "SELECT 1 FROM seals WHERE NOT dropped"))


def drop_sealed(db: Connection) -> None:
    """A week at a time, so that workers go on. The last two days stay, for the repeat rule."""
    before = sealed_before(db)
    end = before - REPEAT_WINDOW
    oldest = "SELECT medium, min(time)::date FROM archive WHERE unit IS NOT NULL GROUP BY medium"
    media, firsts = columns(db.execute(oldest), 2)
    day = min(firsts, default=end)
    while day < end:
        week, day = day, min(day + timedelta(weeks=1), end)
        with writing(db):
            for table in ("mention_regard", "next_mention_regard", "evidence_quotes", "mentions"):
                db.execute(
                    f"DELETE FROM {table} WHERE time < %s "
                    "AND series_id = ANY (ARRAY(SELECT id FROM series))",  # so as to use the key
                    [day],
                )
            db.execute(_DROP_RECORDS, {"media": media, "since": week, "until": day})
    db.execute("DELETE FROM rejected_messages WHERE time < %s", [before])
    db.execute("UPDATE seals SET dropped = true WHERE before <= %s", [before])


def count_sealed(db: Connection, role: str) -> int:
    """How many sealed results a change of this model would set aside."""
    query = "SELECT count(*) FROM judged_results WHERE stands AND (role, model) = (%s, %s)"
    return int(scalar(db, query, role, setting(db, role)))


def sealed_series(db: Connection) -> list[Series]:
    """Those that have sealed results which are shown."""
    rows = db.execute(
        "SELECT keyword, medium, side, version FROM series "
        "WHERE id IN (SELECT unnest(series_ids) FROM judged_results WHERE stands)"
    )
    return [Series(*row) for row in rows]


def discard_results(db: Connection, role: str) -> None:
    for results in _RESULTS:
        if results.role == role:
            db.execute(f"DELETE FROM {results.table} WHERE {results.rows}")


def review_sealed(db: Connection) -> None:
    """After a change of study or model, show just those sealed results that still stand."""
    for results in _RESULTS:
        db.execute(f"DELETE FROM {results.table} WHERE {results.rows} AND {results.sealed}")
        db.execute(
            f"INSERT INTO {results.table} SELECT r.* FROM judged_results, "
            f"jsonb_populate_record(NULL::{results.table}, result) r "
            "WHERE (judged_results.kind, role) = (%s, %s) AND stands",
            [results.table, results.role],
        )
