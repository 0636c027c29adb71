"""What the spike job reads and writes, besides alerts: marks, mentions and window tests."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection
from polarwatch.storage.sums import VECTOR_TYPE
from polarwatch.study import Study

_MENTION_KEY = "series_id, time, source, record_id, ordinal"
_OF_PAIR = "(series_a, series_b, measure) = (%s, %s, %s)"


@dataclass(frozen=True)
class Pair:
    """Two sides' series for one keyword in one medium, and the measure that compares them."""

    keyword: str
    medium: str
    measure: str
    sides: tuple[str, str]
    series: tuple[int, int]

    @property
    def key(self) -> tuple[int, int, str]:
        return *self.series, self.measure


def untested(db: Connection, today: date) -> set[tuple[str, str, str]]:
    """Each (keyword, medium, measure) that has tests to bring up to date."""
    query = "SELECT DISTINCT keyword, medium, measure FROM untested_days WHERE day <= %s"
    return set(db.execute(query, [today]))


def take_untested_days(db: Connection, subject: tuple[str, str, str], today: date) -> set[date]:
    """Remove the marks, in the transaction that will write the new tests."""
    rows = db.execute(
        "DELETE FROM untested_days WHERE (keyword, medium, measure) = (%s, %s, %s) AND day <= %s "
        "RETURNING day",
        [*subject, today],
    )
    return {row.day for row in rows}


def mark_untested(db: Connection, pair: Pair, day: date) -> None:
    db.execute(
        "INSERT INTO untested_days SELECT %s, %s, %s, %s EXCEPT SELECT * FROM untested_days",
        [pair.keyword, pair.medium, day, pair.measure],
    )


def pairs(db: Connection, study: Study, keyword: str, medium: str, measure: str) -> list[Pair]:
    query = "SELECT side, id FROM series WHERE current AND (keyword, medium) = (%s, %s)"
    ids = dict(db.execute(query, [keyword, medium]).fetchall())
    sides = [side for side in study.sides_in(medium) if side in ids]
    return [
        Pair(keyword, medium, measure, (a, b), (ids[a], ids[b])) for a, b in combinations(sides, 2)
    ]


def days_with_talk(db: Connection, pair: Pair, first: date, last: date) -> set[date]:
    rows = db.execute(
        "SELECT first_day FROM sums WHERE series_id IN (%s, %s) AND grain = 'day' "
        "AND first_day BETWEEN %s AND %s",
        [*pair.series, first, last],
    )
    return {row.first_day for row in rows}


def counted_on(
    db: Connection, pair: Pair, day: date, *, passages: bool = False
) -> list[tuple[Any, NDArray[np.float32]]]:
    """A day's mentions that are not repeats, in order of time, each with its vector or regard."""
    regard, period = pair.measure == "regard", Period(Grain.DAY, day)
    value = "oppose_advocate" if regard else "vector"
    join = f"JOIN mention_regard USING ({_MENTION_KEY})" if regard else ""
    rows = db.execute(
        f"SELECT {_MENTION_KEY}, unit, {value} AS value, CASE WHEN %s THEN passage END AS passage "
        f"FROM mentions {join} WHERE series_id IN (%s, %s) AND NOT repeat "
        "AND time >= %s AND time < %s ORDER BY time, source, precedence, ordinal",
        [passages, *pair.series, period.since, period.until],
        binary=True,
    )
    if regard:
        return [(row, np.array([row.value], VECTOR_TYPE)) for row in rows]
    return [(row, np.frombuffer(row.value, VECTOR_TYPE)) for row in rows]


def replace_tests(
    db: Connection, pair: Pair, days: Collection[date], rows: Iterable[tuple[Any, ...]]
) -> None:
    """`rows` hold the columns of `window_tests` from `day` on."""
    db.execute(
        f"DELETE FROM window_tests WHERE {_OF_PAIR} AND day = ANY (%s)", [*pair.key, list(days)]
    )
    with db.cursor().copy("COPY window_tests FROM STDIN") as table:
        for row in rows:
            table.write_row((*pair.key, *row))


def read_tests(db: Connection, pair: Pair, since: date) -> list[tuple[Any, ...]]:
    rows = db.execute(
        f"SELECT * FROM window_tests WHERE {_OF_PAIR} AND day >= %s ORDER BY day, window_days",
        [*pair.key, since],
    )
    return [row[len(pair.key) :] for row in rows]
