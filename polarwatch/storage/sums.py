"""The accumulators, and the vectors behind them."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.periods import Grain, Period
from polarwatch.records import Series
from polarwatch.storage.database import Connection
from polarwatch.storage.pseudonyms import Pseudonyms, pseudonyms
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.stale import Input, mark_changed
from polarwatch.wording import PSEUDONYM_PREFIX

VECTOR_TYPE = np.dtype("<f4")
_ROWS_AT_ONCE = 2_000

UNIT_AND_VECTOR = "unit, time, show, account, vector"  # the first four are for `unit_name`
SCORING_ORDER = "time, fingerprint, source, ordinal"  # as `analyze` orders mentions

Change = tuple[int, datetime, bytes, int]  # series id, time, vector, and +1 or -1

_ADD = """
INSERT INTO sums AS old VALUES (%s, %s, %s, %s, %b)
ON CONFLICT (series_id, grain, first_day) DO UPDATE SET
    n = old.n + excluded.n,
    total = ARRAY(SELECT a + b FROM unnest(old.total, excluded.total)
                  WITH ORDINALITY AS pair (a, b, position) ORDER BY position)
"""


def totals(
    changes: Iterable[Change],
) -> dict[tuple[int, str, date], tuple[int, NDArray[np.float64]]]:
    """The count and the sum, by (series id, grain, first day)."""
    found: dict[tuple[int, str, date], tuple[int, NDArray[np.float64]]] = {}
    for series_id, time, vector, sign in changes:
        for grain in (Grain.DAY, Grain.MONTH):
            key = series_id, grain.value, Period.containing(grain, time.date()).first
            n, total = found.get(key, (0, np.zeros(1)))
            found[key] = n + sign, total + sign * np.frombuffer(vector, VECTOR_TYPE)
    return found


def add_to_sums(db: Connection, changes: Iterable[Change]) -> None:
    """Apply the changes, and mark their days as stale. Sealed days have no sums."""
    sealed = sealed_before(db)
    added = totals(change for change in changes if change[1].date() >= sealed)
    cursor = db.cursor()
    cursor.executemany(_ADD, ((*key, n, total.tolist()) for key, (n, total) in added.items()))
    cursor.executemany(
        "DELETE FROM sums WHERE (series_id, grain, first_day) = (%s, %s, %s) AND n = 0",
        [key for key, (n, _) in added.items() if n < 0],
    )
    days = [(series_id, day) for series_id, grain, day in added if grain == Grain.DAY]
    mark_changed(db, Input.MENTIONS, days)


def counted_changes(db: Connection, series_id: int) -> Iterator[Change]:
    """What a series' sums should be made of. Needs a transaction."""
    since = sealed_before(db)
    with db.cursor("counted", binary=True) as cursor:
        cursor.itersize = _ROWS_AT_ONCE
        yield from cursor.execute(
            "SELECT series_id, time, vector, 1 AS sign FROM mentions "
            "WHERE series_id = %s AND NOT repeat AND time >= %s",
            [series_id, since],
        )


def rebuild_sums(db: Connection, series_id: int) -> None:
    """Call it under the writing lock."""
    db.execute("DELETE FROM sums WHERE series_id = %s", [series_id])
    add_to_sums(db, counted_changes(db, series_id))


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
    period, names = Period(Grain.DAY, day), pseudonyms(db)
    rows = db.execute(
        f"SELECT side, {UNIT_AND_VECTOR} "
        "FROM mentions JOIN series ON id = series_id "
        "WHERE current AND (keyword, medium) = (%s, %s) AND NOT repeat "
        f"AND time >= %s AND time < %s ORDER BY {SCORING_ORDER}",
        [keyword, medium, period.since, period.until],
        binary=True,
    )

    return ((x.side, unit_name(names, x), np.frombuffer(x.vector, VECTOR_TYPE)) for x in rows)


def unit_name(names: Pseudonyms, mention: Any) -> str:
    """It begins with the unit's kind, as `Record.unit` does, even if the rest is a pseudonym."""
    if not mention.unit.startswith(PSEUDONYM_PREFIX):
        return str(mention.unit)
    if mention.show or mention.account:
        return f"{'show' if mention.show else 'account'}:{mention.unit}"
    is_hour = mention.unit == names.hour(mention.time)  # a private post's link is not stored
    return f"{'hour' if is_hour else 'url'}:{mention.unit}"


def counted_by_series(db: Connection) -> dict[Series, int]:
    """How many unsealed mentions each current series has, without the repeats."""
    rows = db.execute(
        "SELECT keyword, medium, side, version, sum(n)::bigint AS mentions "
        "FROM sums JOIN series ON id = series_id WHERE current AND grain = 'month' GROUP BY id"
    )
    return {Series(*row[:4]): row.mentions for row in rows}
