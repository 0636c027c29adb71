"""Stored scores, and the marks that say which of them are out of date."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import Any

from polarwatch.periods import Grain, Period, latest_day
from polarwatch.storage.database import Connection

COLUMNS = "keyword, medium, period, side_a, side_b, n_a, n_b, sp, divergence, low, high, p_value"


def stale_keywords(db: Connection) -> list[tuple[str, str]]:
    """The (keyword, medium) pairs that have scores to bring up to date."""
    query = "SELECT DISTINCT keyword, medium FROM stale_days WHERE day <= %s ORDER BY 1, 2"
    return db.execute(query, [latest_day()]).fetchall()


def take_stale_days(db: Connection, keyword: str, medium: str) -> set[date]:
    """Remove the marks, in the transaction that will write the new scores."""
    rows = db.execute(
        "DELETE FROM stale_days WHERE (keyword, medium) = (%s, %s) AND day <= %s RETURNING day",
        [keyword, medium, latest_day()],
    )
    return {row.day for row in rows}


def mark_tomorrow(db: Connection, keyword: str, medium: str) -> None:
    """Have tomorrow's rolling window scored even if no record comes."""
    db.execute(
        "INSERT INTO stale_days SELECT %s, %s, %s EXCEPT SELECT * FROM stale_days",
        [keyword, medium, latest_day() + timedelta(1)],
    )


def replace_scores(
    db: Connection,
    keyword: str,
    medium: str,
    periods: Sequence[Period],
    rows: Iterable[tuple[Period, tuple[Any, ...]]],
) -> None:
    """Replace the periods' scores by `rows`, whose values are in the order of `COLUMNS`."""
    db.execute(
        "DELETE FROM period_scores WHERE (keyword, medium) = (%s, %s) "
        "AND (grain, first_day) IN (SELECT * FROM unnest(%s::text[], %s::date[]))",
        [keyword, medium, [p.grain.value for p in periods], [p.first for p in periods]],
    )
    copy = f"COPY period_scores (grain, first_day, last_day, {COLUMNS}) FROM STDIN"
    with db.cursor().copy(copy) as table:
        for period, values in rows:
            table.write_row((period.grain.value, period.first, period.last, *values))


def read_scores(db: Connection, grain: Grain) -> list[Any]:
    return db.execute(
        f"SELECT {COLUMNS} FROM polarwatch.scores WHERE grain = %s "
        'ORDER BY keyword COLLATE "C", medium COLLATE "C", first_day, '
        'side_a COLLATE "C", side_b COLLATE "C"',
        [grain.value],
    ).fetchall()
