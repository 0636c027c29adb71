"""What the spike job reads and writes, besides alerts: marks, mentions and window tests."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection, scalar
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


def untested(db: Connection, first: date, last: date) -> set[tuple[str, str, str]]:
    """Each (keyword, medium, measure) that has changed on one of these days."""
    query = (
        "SELECT DISTINCT keyword, medium, measure FROM untested_days WHERE day BETWEEN %s AND %s"
    )
    return set(db.execute(query, [first, last]))


def untested_years(db: Connection, before: date) -> list[tuple[tuple[str, str, str], int]]:
    """Each (keyword, medium, measure) and year with a change before a day, the earliest first."""
    rows = db.execute(
        "SELECT DISTINCT keyword, medium, measure, extract(year FROM day)::int AS year "
        "FROM untested_days WHERE day < %s ORDER BY 4, 1, 2, 3",
        [before],
    )
    return [(row[:3], row.year) for row in rows]


def take_untested_days(
    db: Connection, subject: tuple[str, str, str], first: date, last: date
) -> set[date]:
    """Remove the marks, in the transaction that will write the new tests."""
    rows = db.execute(
        "DELETE FROM untested_days WHERE (keyword, medium, measure) = (%s, %s, %s) "
        "AND day BETWEEN %s AND %s RETURNING day",
        [*subject, first, last],
    )
    return {row.day for row in rows}


def mark_changed_outages(
    db: Connection, medium: str, first: date, outages: Mapping[date, str]
) -> None:
    """Given a description of the outages of each day from `first` on, mark those that changed."""
    with db.transaction():
        query = "SELECT day, outages FROM tested_outages WHERE medium = %s AND day >= %s"
        changed = {day for day, _ in set(db.execute(query, [medium, first])) ^ set(outages.items())}
        if not changed:
            return
        db.execute("DELETE FROM tested_outages WHERE medium = %s", [medium])
        db.cursor().executemany(
            "INSERT INTO tested_outages VALUES (%s, %s, %s)",
            [(medium, *one) for one in outages.items()],
        )
        db.execute(
            "INSERT INTO untested_days SELECT DISTINCT keyword, medium, day, measure FROM series, "
            "unnest(%s::date[]) AS day, unnest('{divergence, regard}'::text[]) AS measure "
            "WHERE current AND medium = %s",
            [list(changed), medium],
        )


def media(db: Connection) -> list[str]:
    return [row.medium for row in db.execute("SELECT DISTINCT medium FROM series WHERE current")]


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


def is_being_backfilled(
    db: Connection, pair: Pair, first: date, last: date, began: datetime, pause: timedelta
) -> bool:
    """Whether a backfill that `began` has added to these days lately, or still owes them regard."""
    return bool(
        scalar(
            db,
            f"SELECT 1 FROM mentions LEFT JOIN mention_regard USING ({_MENTION_KEY}) "
            "WHERE series_id IN (%s, %s) AND time >= %s AND time < %s AND backfilled > %s "
            "AND (backfilled > now() - %s OR %s AND model IS NULL) LIMIT 1",
            *(*pair.series, Period(Grain.DAY, first).since, Period(Grain.DAY, last).until),
            *(began, pause, pair.measure == "regard"),
        )
    )


def counted_on(
    db: Connection, pair: Pair, day: date, *, passages: bool = False
) -> list[tuple[Any, NDArray[np.float32]]]:
    """A day's mentions that are not repeats, in order of time, each with its vector or regard."""
    regard, period = pair.measure == "regard", Period(Grain.DAY, day)
    value = "oppose_advocate" if regard else "vector"
    join = f"JOIN mention_regard USING ({_MENTION_KEY})" if regard else ""
    rows = db.execute(
        f"SELECT {_MENTION_KEY}, unit, backfilled, {value} AS value, "
        "CASE WHEN %s THEN coalesce(respelled, passage) END AS passage "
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
