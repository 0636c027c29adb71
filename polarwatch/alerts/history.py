"""A pair's window tests: making them from stored mentions, and reading them back."""

from collections.abc import Callable, Collection
from dataclasses import astuple
from datetime import date, timedelta
from functools import lru_cache

from polarwatch.analysis.spikes import (
    BASELINE_DAYS,
    MEASURES,
    REACH,
    Estimate,
    Talk,
    WindowTest,
    baseline_end,
    window_tests,
)
from polarwatch.storage.database import Connection
from polarwatch.storage.sealing import tests_sealed_before
from polarwatch.storage.spikes import Pair, counted_on, days_with_talk, read_tests, replace_tests


def talk_reader(db: Connection, pair: Pair, first: date, last: date) -> Callable[[date], Talk]:
    """Gives the days that tests from `first` to `last` use, reading each when it is asked for."""
    days, silence = days_with_talk(db, pair, first - timedelta(REACH), last), Talk.of([])

    @lru_cache(maxsize=REACH + 1)
    def read(day: date) -> Talk:
        return Talk.of(
            (row.series_id == pair.series[0], row.unit, row.time.timestamp(), vector)
            for row, vector in counted_on(db, pair, day)
        )

    return lambda day: read(day) if day in days else silence


def stored_tests(db: Connection, pair: Pair, since: date = date.min) -> list[WindowTest]:
    return [
        WindowTest(row[0], row[1], Estimate(*row[2:6]), Estimate(*row[6:10]), *row[10:])
        for row in read_tests(db, pair, since)
    ]


def retest(db: Connection, pair: Pair, changed: Collection[date], today: date) -> None:
    """Redo the tests that the changed days take part in. Baselines without one are not reread."""
    first = tests_sealed_before(db)
    if not (days := sorted(day for day in _following(changed, REACH) if first <= day <= today)):
        return
    spoiled = _following(changed, BASELINE_DAYS)
    baselines: dict[date, Estimate | None] = {
        end: test.baseline
        for test in stored_tests(db, pair, days[0])
        if (end := baseline_end(test.day, test.window_days)) not in spoiled
    }
    measure, talk_on = MEASURES[pair.measure], talk_reader(db, pair, days[0], days[-1])
    rows = [
        (day, length, *window, *baseline, *rest)
        for day in days
        for test in window_tests(measure, day, talk_on, baselines)
        for _, length, window, baseline, *rest in [astuple(test)]
    ]
    replace_tests(db, pair, days, rows)


def _following(days: Collection[date], count: int) -> set[date]:
    return {day + timedelta(ahead) for day in days for ahead in range(count)}
