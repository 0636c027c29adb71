"""A subject's scores over time, with what a reader needs to tell a gap from a zero."""

from collections import Counter
from dataclasses import astuple, dataclass
from datetime import date, timedelta
from typing import Any, Literal

from polarwatch.periods import Grain, Period
from polarwatch.report.subjects import Subject, outage_seconds
from polarwatch.storage.database import Connection
from polarwatch.study import Study

MOST_PERIODS = 600  # ten years of weeks; a chart is hardly more pixels wide

Measure = Literal["divergence", "regard"]

_QUERIES = {
    "divergence": "SELECT *, divergence AS value FROM polarwatch.scores",
    "regard": "SELECT *, gap AS value FROM polarwatch.regard_gaps",
}
_OF_SUBJECT = "WHERE (keyword, medium, side_a, side_b) = (%s, %s, %s, %s)"


@dataclass(frozen=True)
class Point:
    period: Period
    row: Any  # None if neither side used the keyword

    @property
    def is_thin(self) -> bool:
        """Whether it has too little data for an interval."""
        return self.row is None or self.row.low is None


@dataclass(frozen=True)
class History:
    subject: Subject
    points: list[Point]  # one for every period from the first to the last
    is_cut: bool  # earlier periods are left out
    outages: Counter[date]  # seconds lost
    spikes: list[date]  # the days on which alerts opened

    @property
    def latest(self) -> Point | None:
        """The last finished period with enough data, or else the last unfinished one."""
        enough = [point for point in self.points if not point.is_thin]
        return max(enough, key=lambda point: (point.period.is_finished, point.period), default=None)


def read_history(
    db: Connection, study: Study, subject: Subject, grain: Grain, measure: Measure
) -> History | None:
    found = db.execute(
        f"{_QUERIES[measure]} {_OF_SUBJECT} AND grain = %s ORDER BY first_day DESC LIMIT %s",
        [*astuple(subject), grain.value, MOST_PERIODS + 1],
    )
    if not (rows := {row.first_day: row for row in found}):
        return None
    first, period, points = min(rows), Period(grain, max(rows)), list[Point]()
    while period.first >= first and len(points) < MOST_PERIODS:
        points.append(Point(period, rows.get(period.first)))
        period = _before(period)
    since, lost = points[-1].period.first, outage_seconds(db, study, subject)
    spikes = db.execute(
        f"SELECT opened::date AS day FROM polarwatch.alerts {_OF_SUBJECT} "
        "AND kind = %s AND state <> 'withdrawn' AND opened >= %s ORDER BY opened",
        [*astuple(subject), measure, since],
    )
    return History(
        subject,
        points[::-1],
        is_cut=since > first,
        outages=Counter({day: lost[day] for day in +lost if day >= since}),
        spikes=[spike.day for spike in spikes],
    )


def _before(period: Period) -> Period:
    day = period.last if period.grain is Grain.ROLLING else period.first
    return Period.containing(period.grain, day - timedelta(1))
