"""A pair's window tests: making them from stored mentions, and reading them back."""

from collections.abc import Collection
from dataclasses import astuple, replace
from datetime import date, timedelta

from polarwatch.alerts.comparing import Comparer
from polarwatch.analysis.spikes import BASELINE_DAYS, REACH, Estimate, WindowTest, baseline_end
from polarwatch.storage.database import Connection
from polarwatch.storage.sealing import tests_sealed_before
from polarwatch.storage.spikes import Pair, read_tests, replace_tests


def stored_tests(db: Connection, pair: Pair, since: date = date.min) -> list[WindowTest]:
    return [
        replace(
            WindowTest(row[0], row[1], Estimate(*row[2:6]), Estimate(*row[6:10]), *row[10:-1]),
            left_out=tuple(row[-1] or ()),
        )
        for row in read_tests(db, pair, since)
    ]


def retest(db: Connection, pair: Pair, changed: Collection[date], today: date) -> None:
    """Redo the tests that the changed days take part in. Baselines without one are not reread."""
    first = tests_sealed_before(db)
    if not (days := sorted(day for day in _following(changed, REACH) if first <= day <= today)):
        return
    spoiled, comparer = _following(changed, BASELINE_DAYS), Comparer(db, pair, days[0], days[-1])
    for test in stored_tests(db, pair, days[0]):
        if (end := baseline_end(test.day, test.window_days)) not in spoiled:
            comparer.baselines[test.left_out][end] = test.baseline
    rows = [
        (day, length, *window, *baseline, *rest, list(left_out))
        for day in days
        for test in comparer.tests(day)
        for _, length, window, baseline, *rest, left_out in [astuple(test)]
    ]
    replace_tests(db, pair, days, rows)


def _following(days: Collection[date], count: int) -> set[date]:
    return {day + timedelta(ahead) for day in days for ahead in range(count)}
