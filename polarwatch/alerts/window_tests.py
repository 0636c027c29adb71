"""Spike tests on stored mentions: which mentions each compares, and keeping the results."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

from polarwatch.analysis.spikes import (
    BASELINE_DAYS,
    MEASURES,
    REACH,
    WINDOWS,
    Estimate,
    UnitSums,
    WindowTest,
    baseline_end,
    window_days,
    window_test,
)
from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection
from polarwatch.storage.outages import (
    MAX_SHARE_LOST,
    NEVER,
    affecting,
    share_lost,
    unfilled_outages,
)
from polarwatch.storage.regard_upgrade import last_switch
from polarwatch.storage.rows import Row
from polarwatch.storage.sealing import tests_sealed_before
from polarwatch.storage.spikes import (
    MeasuredSubject,
    counted_on,
    days_with_mentions_of,
    is_being_backfilled,
    read_tests,
    replace_tests,
)
from polarwatch.storage.studies import stored_study

MAX_BASELINE_LOST = 0.5  # up to this share, the remaining days are representative

_PLAIN_COLUMNS = ("day", "window_days", "rise", "low", "high", "strength")
_ESTIMATE_COLUMNS = ("value", "variance", "units_a", "units_b")

Sources = tuple[str, ...]


class WindowTester:
    """Tests the windows that end from `first` to `last`, reading each day when it is needed.

    An outage changes a side's mix of sources, which would look like a spike. So a source that was
    down for much of a test is excluded from both its window and its baseline. For a shorter outage,
    that time is excluded on both sides.

    Mentions that a backfill stored after `backfilled_until` are excluded too, and so are those
    from after `said_until`.
    """

    def __init__(
        self,
        db: Connection,
        subject: MeasuredSubject,
        first: date,
        last: date,
        backfilled_until: datetime = NEVER,
        said_until: datetime = NEVER,
    ) -> None:
        self._db, self._subject, self._backfilled_until = db, subject, backfilled_until
        self._said_until = said_until
        self._days = days_with_mentions_of(db, subject, first - timedelta(REACH), last)
        since, until = _span(last, (last - first).days + REACH)
        study = stored_study(db)
        sides = [study.sides_in(subject.medium)[name] for name in subject.sides] if study else []
        outages = affecting(unfilled_outages(db, subject.medium, since), sides)
        self._outages = [one for one in outages if one.since < until]
        self._sources = sorted({one.source for one in self._outages if one.source})
        self._sums = lru_cache(maxsize=2 * (REACH + 1))(self._read)
        # Cached by excluded sources, then by last day. A caller may add known baselines.
        self.baselines: dict[Sources, dict[date, Estimate | None]] = defaultdict(dict)

    def tests(self, day: date) -> Iterator[WindowTest]:
        """If the other sources are too few for a test, only the times of outages are left out."""
        measure = MEASURES[self._subject.measure]
        for length in WINDOWS:
            if self._days.isdisjoint(window_days(day, length)):
                continue
            for left_out in dict.fromkeys([self._sources_to_exclude(day, length), ()]):
                sums_on, baselines = self.sums_without(left_out), self.baselines[left_out]
                if test := window_test(measure, day, length, sums_on, baselines):
                    yield replace(test, left_out=left_out)
                    break

    def sums_without(self, left_out: Sources) -> Callable[[date], UnitSums]:
        empty = UnitSums.of([])
        return lambda day: self._sums(day, left_out) if day in self._days else empty

    def mentions(self, day: date, left_out: Sources, *, passages: bool = False) -> list[Any]:
        """The rows of `counted_on` that are not excluded."""
        since, until = _span(day, 1)
        outages = [
            one
            for one in self._outages
            if one.source not in left_out and one.since < until and one.until > since
        ]
        return [
            (row, vector)
            for row, vector in counted_on(self._db, self._subject, day, passages=passages)
            if row.source not in left_out
            and row.time <= self._said_until
            and not (row.backfilled and row.backfilled > self._backfilled_until)
            and not any(one.since <= row.time < one.until for one in outages)
        ]

    def _read(self, day: date, left_out: Sources) -> UnitSums:
        return UnitSums.of(
            (row.series_id == self._subject.series[0], row.unit, row.time.timestamp(), vector)
            for row, vector in self.mentions(day, left_out)
        )

    def _sources_to_exclude(self, day: date, length: int) -> Sources:
        (since, until), now = _span(day, length), datetime.now(UTC)
        window = since, now if since < now < until else until
        baseline = _span(baseline_end(day, length), BASELINE_DAYS)
        return tuple(
            source
            for source in self._sources
            for outages in [[one for one in self._outages if one.source == source]]
            if share_lost(outages, *window) > MAX_SHARE_LOST
            or share_lost(outages, *baseline) > MAX_BASELINE_LOST
        )


def _span(last: date, days: int) -> tuple[datetime, datetime]:
    until = Period(Grain.DAY, last).until
    return until - timedelta(days), until


def stored_tests(
    db: Connection, subject: MeasuredSubject, since: date = date.min
) -> list[WindowTest]:
    return [
        WindowTest(
            window=Estimate(row.value, row.variance, row.units_a, row.units_b),
            baseline=Estimate(
                row.baseline, row.baseline_variance, row.baseline_units_a, row.baseline_units_b
            ),
            left_out=tuple(row.left_out or ()),
            **{name: getattr(row, name) for name in _PLAIN_COLUMNS},
        )
        for row in read_tests(db, subject, since)
    ]


def _row(test: WindowTest) -> Row:
    baseline = {f"baseline_{name}": getattr(test.baseline, name) for name in _ESTIMATE_COLUMNS}
    return {
        **{name: getattr(test, name) for name in _PLAIN_COLUMNS},
        **{name: getattr(test.window, name) for name in _ESTIMATE_COLUMNS},
        "baseline": baseline.pop("baseline_value"),
        **baseline,
        "left_out": list(test.left_out),
    }


def retest(
    db: Connection, subject: MeasuredSubject, changed: Collection[date], today: date
) -> None:
    """Redo the tests that include a changed day, reusing the baselines that include none."""
    first = tests_sealed_before(db)
    if not (days := sorted(day for day in _following(changed, REACH) if first <= day <= today)):
        return
    stale_ends, tester = (
        _following(changed, BASELINE_DAYS),
        WindowTester(db, subject, days[0], days[-1]),
    )
    for test in stored_tests(db, subject, days[0]):
        if (end := baseline_end(test.day, test.window_days)) not in stale_ends:
            tester.baselines[test.left_out][end] = test.baseline
    replace_tests(db, subject, days, [_row(test) for day in days for test in tester.tests(day)])


def _following(days: Collection[date], count: int) -> set[date]:
    return {day + timedelta(ahead) for day in days for ahead in range(count)}


def is_strong_without_backfill(
    db: Connection, subject: MeasuredSubject, day: date, began: datetime
) -> bool:
    """Whether a day's spike is still strong without the backfill that started at `began`.

    The baseline may use that backfill once it has finished with those days. Otherwise a new monitor
    would have no baseline until its whole archive was loaded.
    """
    tester = WindowTester(db, subject, day, day, backfilled_until=began)
    strong = [
        test for test in stored_tests(db, subject, day) if test.day == day and test.strength >= 1
    ]
    for test in strong:
        end = baseline_end(day, test.window_days)
        first = end - timedelta(BASELINE_DAYS - 1)
        if not is_being_backfilled(db, subject, first, end, began):
            tester.baselines[test.left_out][end] = test.baseline
    lengths = {test.window_days for test in strong}
    return any(test.strength >= 1 and test.window_days in lengths for test in tester.tests(day))


def predates_regard_model(db: Connection, subject: MeasuredSubject, alert: Any) -> bool:
    """Whether the regard model found the spike in mentions where the model before it found none.

    Such an alert comes from the change of model, and is no news.
    """
    switch = last_switch(db) if subject.measure == "regard" else None
    if not (switch and switch.scored_until) or alert.found < switch.time:
        return False
    if (opened := alert.opened.date()) != (day := switch.scored_until.date()):
        return bool(opened < day)
    tester = WindowTester(db, subject, day, day, said_until=switch.scored_until)
    return any(test.strength >= 1 for test in tester.tests(day))
