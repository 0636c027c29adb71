"""What the spike job reads and writes, besides alerts: outages, mentions and window tests."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.rows import Row, insert_many
from polarwatch.storage.sums import VECTOR_TYPE
from polarwatch.study import Study
from polarwatch.subjects import Subject

BACKFILL_IDLE = timedelta(minutes=1)  # many batches: a backfill has then left those days behind
MENTION_KEY = ("series_id", "time", "source", "record_id", "ordinal")
_MENTION_KEY = ", ".join(MENTION_KEY)
_OF_SUBJECT = "(series_a, series_b, measure) = (%s, %s, %s)"


@dataclass(frozen=True)
class MeasuredSubject(Subject):
    """A subject with the ids of its two series, and the measure that compares them."""

    measure: str
    series: tuple[int, int]

    @property
    def key(self) -> tuple[int, int, str]:
        return *self.series, self.measure


def changed_outages(
    db: Connection, medium: str, first: date, outages: Mapping[date, str]
) -> set[date]:
    """Store a description of each day's outages from `first` on. Returns the days that changed."""
    query = "SELECT day, outages FROM tested_outages WHERE medium = %s AND day >= %s"
    stored = set(db.execute(query, [medium, first]))
    if changed := {day for day, _ in stored ^ set(outages.items())}:
        db.execute("DELETE FROM tested_outages WHERE medium = %s", [medium])
        rows = ({"medium": medium, "day": day, "outages": text} for day, text in outages.items())
        insert_many(db, "tested_outages", rows)
    return changed


def keywords_by_medium(db: Connection) -> dict[str, list[str]]:
    query = "SELECT medium, array_agg(DISTINCT keyword) FROM series WHERE current GROUP BY 1"
    return dict(db.execute(query).fetchall())


def measured_subjects(
    db: Connection, study: Study, keyword: str, medium: str, measure: str
) -> list[MeasuredSubject]:
    """One for each two sides that have both used the keyword."""
    query = "SELECT side, id FROM series WHERE current AND (keyword, medium) = (%s, %s)"
    ids = dict(db.execute(query, [keyword, medium]).fetchall())
    return [
        MeasuredSubject(keyword, medium, a, b, measure, (ids[a], ids[b]))
        for a, b in combinations(study.sides_in(medium), 2)
        if a in ids and b in ids
    ]


def days_with_mentions_of(
    db: Connection, subject: MeasuredSubject, first: date, last: date
) -> set[date]:
    rows = db.execute(
        "SELECT first_day FROM sums WHERE series_id IN (%s, %s) AND grain = 'day' "
        "AND first_day BETWEEN %s AND %s",
        [*subject.series, first, last],
    )
    return {row.first_day for row in rows}


def is_being_backfilled(
    db: Connection, subject: MeasuredSubject, first: date, last: date, began: datetime
) -> bool:
    """Whether the backfill since `began` added to these days lately, or has yet to score them."""
    return bool(
        scalar(
            db,
            f"SELECT 1 FROM mentions LEFT JOIN mention_regard USING ({_MENTION_KEY}) "
            "WHERE series_id IN (%s, %s) AND time >= %s AND time < %s AND backfilled > %s "
            "AND (backfilled > now() - %s OR %s AND model IS NULL) LIMIT 1",
            *(*subject.series, Period(Grain.DAY, first).since, Period(Grain.DAY, last).until),
            *(began, BACKFILL_IDLE, subject.measure == "regard"),
        )
    )


def counted_on(
    db: Connection, subject: MeasuredSubject, day: date, *, passages: bool = False
) -> list[tuple[Any, NDArray[np.float32]]]:
    """A day's mentions that are not repeats, in order of time, each with its vector or regard."""
    regard, period = subject.measure == "regard", Period(Grain.DAY, day)
    value = "oppose_advocate" if regard else "vector"
    join = f"JOIN mention_regard USING ({_MENTION_KEY})" if regard else ""
    rows = db.execute(
        f"SELECT {_MENTION_KEY}, unit, backfilled, {value} AS value, "
        "CASE WHEN %s THEN coalesce(respelled, passage) END AS passage "
        f"FROM mentions {join} WHERE series_id IN (%s, %s) AND NOT repeat "
        "AND time >= %s AND time < %s ORDER BY time, source, precedence, ordinal",
        [passages, *subject.series, period.since, period.until],
        binary=True,
    )
    if regard:
        return [(row, np.array([row.value], VECTOR_TYPE)) for row in rows]
    return [(row, np.frombuffer(row.value, VECTOR_TYPE)) for row in rows]


def replace_tests(
    db: Connection, subject: MeasuredSubject, days: Collection[date], rows: Iterable[Row]
) -> None:
    db.execute(
        f"DELETE FROM window_tests WHERE {_OF_SUBJECT} AND day = ANY (%s)",
        [*subject.key, list(days)],
    )
    key = {"series_a": subject.series[0], "series_b": subject.series[1], "measure": subject.measure}
    insert_many(db, "window_tests", ({**key, **row} for row in rows))


def read_tests(db: Connection, subject: MeasuredSubject, since: date) -> list[Any]:
    return db.execute(
        f"SELECT * FROM window_tests WHERE {_OF_SUBJECT} AND day >= %s ORDER BY day, window_days",
        [*subject.key, since],
    ).fetchall()
