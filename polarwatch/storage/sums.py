"""The accumulators, and the vectors behind them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime

import numpy as np
from numpy.typing import NDArray

from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection

VECTOR_TYPE = np.dtype("<f4")

_ADD = """
INSERT INTO sums AS old VALUES (%s, %s, %s, %s, %b)
ON CONFLICT (series_id, grain, first_day) DO UPDATE SET
    n = old.n + excluded.n,
    total = ARRAY(SELECT a + b FROM unnest(old.total, excluded.total)
                  WITH ORDINALITY AS pair (a, b, position) ORDER BY position)
"""


def add_to_sums(db: Connection, changes: Iterable[tuple[int, datetime, bytes, int]]) -> None:
    """Apply (series id, time, vector, +1 or -1) changes, and mark their days as stale."""
    counts: Counter[tuple[int, str, date]] = Counter()
    totals: dict[tuple[int, str, date], NDArray[np.float64]] = defaultdict(lambda: np.zeros(1))
    for series_id, time, vector, sign in changes:
        for grain in (Grain.DAY, Grain.MONTH):
            key = series_id, grain.value, Period.containing(grain, time.date()).first
            counts[key] += sign
            totals[key] = totals[key] + sign * np.frombuffer(vector, VECTOR_TYPE)
    cursor = db.cursor()
    cursor.executemany(_ADD, [(*key, n, totals[key].tolist()) for key, n in counts.items()])
    cursor.executemany(
        "DELETE FROM sums WHERE (series_id, grain, first_day) = (%s, %s, %s) AND n = 0",
        [key for key, n in counts.items() if n < 0],
    )
    days = [(series_id, day) for series_id, grain, day in counts if grain == Grain.DAY]
    db.execute(
        "INSERT INTO stale_days SELECT DISTINCT keyword, medium, day "
        "FROM unnest(%s::int[], %s::date[]) AS changed (id, day) NATURAL JOIN series",
        [[series_id for series_id, _ in days], [day for _, day in days]],
    )


def days_with_mentions(db: Connection, keyword: str, medium: str) -> set[date]:
    rows = db.execute(
        "SELECT first_day FROM sums JOIN series ON id = series_id "
        "WHERE current AND (keyword, medium, grain) = (%s, %s, 'day')",
        [keyword, medium],
    )
    return {row.first_day for row in rows}


def counted_vectors(
    db: Connection, keyword: str, medium: str, day: date
) -> Iterator[tuple[str, str, NDArray[np.float32]]]:
    """The (side, unit, vector) of each mention of one day that is not a repeat."""
    period = Period(Grain.DAY, day)
    rows = db.execute(
        "SELECT side, unit, vector FROM mentions JOIN series ON id = series_id "
        "WHERE current AND (keyword, medium) = (%s, %s) AND NOT repeat "
        "AND time >= %s AND time < %s",
        [keyword, medium, period.since, period.until],
        binary=True,
    )
    return ((row.side, row.unit, np.frombuffer(row.vector, VECTOR_TYPE)) for row in rows)
