"""A subject's scores over time, with its missing periods, outages and spikes."""

from collections import Counter
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from typing import Any, Literal

from polarwatch.analysis.attention import FILTERED
from polarwatch.periods import Grain, Period
from polarwatch.report.ranking import outage_seconds
from polarwatch.storage.database import Connection
from polarwatch.storage.rates import read_rates
from polarwatch.storage.settings import ENCODER, REGARD_MODEL, setting
from polarwatch.storage.views import select
from polarwatch.study import Study
from polarwatch.subjects import Subject

MAX_PERIODS = 600  # over ten years of weeks, and about one period to a pixel
BEFORE_A_SPIKE, AROUND_A_SPIKE = timedelta(60), timedelta(21)  # at most, and at least

Measure = Literal["divergence", "regard", "attention"]

_VIEWS = {"divergence": "scores", "regard": "regard_gaps"}
_COLUMNS = {"divergence": "divergence", "regard": "gap", "attention": "ratio"}


@dataclass(frozen=True)
class Point:
    period: Period
    row: Any  # None if neither side used the keyword, unless that is known to be a rate of 0
    value: Any  # the row's divergence, regard gap or ratio of rates

    @property
    def has_interval(self) -> bool:
        return self.row is not None and self.row.low is not None


@dataclass(frozen=True)
class History:
    subject: Subject
    points: list[Point]  # one for every period from the first to the last
    is_truncated: bool  # earlier periods are left out
    outages: Counter[date]  # seconds lost
    spikes: list[date]  # the days on which alerts opened
    synthetic: bool

    @property
    def latest(self) -> Point | None:
        """The last finished period with enough data, or else the last unfinished one."""
        enough = [point for point in self.points if point.has_interval]
        return max(enough, key=lambda point: (point.period.is_finished, point.period), default=None)


def read_history(
    db: Connection, study: Study, subject: Subject, grain: Grain, measure: Measure
) -> History | None:
    where, column = asdict(subject), _COLUMNS[measure]
    if measure == "attention":
        found = list(read_rates(db, study, subject, grain, FILTERED).values())
    else:
        view, limit = _VIEWS[measure], MAX_PERIODS + 1
        found = select(db, view, **where, grain=grain.value, order="-first_day", limit=limit)
    if not (rows := {row.first_day: row for row in found}):
        return None
    first, period, points = min(rows), Period(grain, max(rows)), list[Point]()
    while period.first >= first and len(points) < MAX_PERIODS:
        row = rows.get(period.first)
        points.append(Point(period, row, row and getattr(row, column)))
        period = _previous(period)
    since, lost = points[-1].period.first, outage_seconds(db, study, subject)
    alerts = select(db, "alerts", **where, kind=measure, order="opened")
    spikes = [alert.opened.date() for alert in alerts if alert.state != "withdrawn"]
    return History(
        subject,
        points[::-1],
        is_truncated=since > first,
        outages=Counter({day: lost[day] for day in +lost if day >= since}),
        spikes=[day for day in spikes if day >= since],
        synthetic=study.synthetic,
    )


def is_of_an_earlier_model(db: Connection, alert: Any) -> bool:
    """A past spike keeps its model's figures, while the stored tests are all the current one's."""
    return bool(alert.model != setting(db, REGARD_MODEL if alert.kind == "regard" else ENCODER))


def read_spike_history(db: Connection, study: Study, alert: Any) -> History | None:
    """The tests of windows as long as the alert's strongest, from its baseline to after its end."""
    if is_of_an_earlier_model(db, alert):
        return None
    subject, length = Subject.of(alert), timedelta(alert.window_days - 1)
    ends = alert.opened.date(), alert.window_last_day
    days = Period.between(min(ends) - BEFORE_A_SPIKE, max(ends) + AROUND_A_SPIKE).days
    where = asdict(subject) | {"measure": alert.kind, "window_days": alert.window_days}
    if not (rows := {row.day: row for row in select(db, "spike_tests", **where, day=days)}):
        return None
    days = Period.between(min(*rows, min(ends) - AROUND_A_SPIKE), max(rows)).days
    lost = outage_seconds(db, study, subject)
    points = [
        Point(Period.between(day - length, day), row, row and row.value)
        for day in days
        for row in [rows.get(day)]
    ]
    outages = Counter({day: lost[day] for day in days if lost[day]})
    opened = [day for day in days if day == alert.opened.date()]
    return History(subject, points, False, outages, opened, study.synthetic)


def _previous(period: Period) -> Period:
    day = period.last if period.grain is Grain.ROLLING else period.first
    return Period.containing(period.grain, day - timedelta(1))
