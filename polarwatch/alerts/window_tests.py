"""Spike tests on stored mentions: which mentions each compares, and keeping the results."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

from polarwatch.analysis.spikes import (
    BASELINE_DAYS,
    MEASURES,
    REACH,
    WINDOWS,
    Estimate,
    Talk,
    WindowTest,
    baseline_end,
    window_test,
)
from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection
from polarwatch.storage.outages import MOST_LOST, NEVER, share_lost, touching, unfilled_outages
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

MOST_LOST_OF_BASELINE = 0.5  # up to this, the rest of its days stand for it well enough

MOVED_ON = timedelta(minutes=1)  # many batches: a backfill has by then gone on to other records

_PLAIN_COLUMNS = ("day", "window_days", "rise", "low", "high", "strength")

Sources = tuple[str, ...]


class Comparer:
    """Tests the windows that end from `first` to `last`, reading each day when it is needed.

    A side that lacks one of its sources for a while is another mix, and would seem to have moved.
    So a source that was out for much of a test is left out of both its window and its baseline.
    For any other outage, its time is left out on both sides.

    Mentions that a backfill stored after `backfilled_until` are left out too.
    """

    def __init__(
        self,
        db: Connection,
        subject: MeasuredSubject,
        first: date,
        last: date,
        backfilled_until: datetime = NEVER,
    ) -> None:
        self._db, self._pair, self._backfilled_until = db, subject, backfilled_until
        self._days = days_with_mentions_of(db, subject, first - timedelta(REACH), last)
        since, until = _span(last, (last - first).days + REACH)
        study = stored_study(db)
        sides = [study.sides_in(subject.medium)[name] for name in subject.sides] if study else []
        outages = touching(unfilled_outages(db, subject.medium, since), sides)
        self._outages = [one for one in outages if one.since < until]
        self._sources = sorted({one.source for one in self._outages if one.source})
        self._talk = lru_cache(maxsize=2 * (REACH + 1))(self._read)
        # By the sources left out, and then by the last day. A caller may fill in known ones.
        self.baselines: dict[Sources, dict[date, Estimate | None]] = defaultdict(dict)

    def tests(self, day: date) -> Iterator[WindowTest]:
        """If the other sources are too few for a test, only the times of outages are left out."""
        measure = MEASURES[self._pair.measure]
        for length in WINDOWS:
            for left_out in dict.fromkeys([self._long_out(day, length), ()]):
                talk_on, baselines = self.talk_without(left_out), self.baselines[left_out]
                if test := window_test(measure, day, length, talk_on, baselines):
                    yield replace(test, left_out=left_out)
                    break

    def talk_without(self, left_out: Sources) -> Callable[[date], Talk]:
        silence = Talk.of([])
        return lambda day: self._talk(day, left_out) if day in self._days else silence

    def mentions(self, day: date, left_out: Sources, *, passages: bool = False) -> list[Any]:
        """As `counted_on` gives them."""
        since, until = _span(day, 1)
        outages = [
            one
            for one in self._outages
            if one.source not in left_out and one.since < until and one.until > since
        ]
        return [
            (row, vector)
            for row, vector in counted_on(self._db, self._pair, day, passages=passages)
            if row.source not in left_out
            and not (row.backfilled and row.backfilled > self._backfilled_until)
            and not any(one.since <= row.time < one.until for one in outages)
        ]

    def _read(self, day: date, left_out: Sources) -> Talk:
        return Talk.of(
            (row.series_id == self._pair.series[0], row.unit, row.time.timestamp(), vector)
            for row, vector in self.mentions(day, left_out)
        )

    def _long_out(self, day: date, length: int) -> Sources:
        (since, until), now = _span(day, length), datetime.now(UTC)
        window = since, now if since < now < until else until
        baseline = _span(baseline_end(day, length), BASELINE_DAYS)
        return tuple(
            source
            for source in self._sources
            for outages in [[one for one in self._outages if one.source == source]]
            if share_lost(outages, *window) > MOST_LOST
            or share_lost(outages, *baseline) > MOST_LOST_OF_BASELINE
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
    baseline = {f"baseline_{name}": value for name, value in asdict(test.baseline).items()}
    return {
        **{name: getattr(test, name) for name in _PLAIN_COLUMNS},
        **asdict(test.window),
        "baseline": baseline.pop("baseline_value"),
        **baseline,
        "left_out": list(test.left_out),
    }


def retest(
    db: Connection, subject: MeasuredSubject, changed: Collection[date], today: date
) -> None:
    """Redo the tests that the changed days take part in. Baselines without one are not reread."""
    first = tests_sealed_before(db)
    if not (days := sorted(day for day in _following(changed, REACH) if first <= day <= today)):
        return
    spoiled, comparer = _following(changed, BASELINE_DAYS), Comparer(db, subject, days[0], days[-1])
    for test in stored_tests(db, subject, days[0]):
        if (end := baseline_end(test.day, test.window_days)) not in spoiled:
            comparer.baselines[test.left_out][end] = test.baseline
    replace_tests(db, subject, days, [_row(test) for day in days for test in comparer.tests(day)])


def _following(days: Collection[date], count: int) -> set[date]:
    return {day + timedelta(ahead) for day in days for ahead in range(count)}


def stands_without_backfill(
    db: Connection, subject: MeasuredSubject, day: date, began: datetime
) -> bool:
    """Whether a strong window of a day is still strong without the backfill that `began`.

    The baseline may rest on that backfill once it has moved on from those days. Otherwise a new
    monitor would have no baseline until the whole of its archive was loaded.
    """
    comparer = Comparer(db, subject, day, day, backfilled_until=began)
    strong = [
        test for test in stored_tests(db, subject, day) if test.day == day and test.strength >= 1
    ]
    for test in strong:
        end = baseline_end(day, test.window_days)
        first = end - timedelta(BASELINE_DAYS - 1)
        if not is_being_backfilled(db, subject, first, end, began, MOVED_ON):
            comparer.baselines[test.left_out][end] = test.baseline
    lengths = {test.window_days for test in strong}
    return any(test.strength >= 1 and test.window_days in lengths for test in comparer.tests(day))
