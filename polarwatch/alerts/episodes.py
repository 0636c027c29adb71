"""From each day's tests to alerts: when one opens, how long it stays open, and when it resolves."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from operator import attrgetter
from typing import Any

HOLD = 0.6  # the strength that keeps an alert open; well under 1, so that noise cannot flap it
QUIET = timedelta(3)  # whole days under HOLD before it resolves; talk thins out over a weekend

_strength = attrgetter("strength")


@dataclass(frozen=True)
class Episode:
    """A run of days on which some window held. It is an alert if it has a strong day."""

    first_day: date
    last_day: date
    strong_days: list[date]  # on which a window reached strength 1
    peak: Any  # the strongest test

    @property
    def resolves(self) -> date:
        """The day at whose start it is over, unless a window holds again before that."""
        return self.last_day + QUIET + timedelta(1)


def episodes(tests: Iterable[Any], sensitivity: float = 1) -> list[Episode]:
    """Group tests, which have a `day`, `window_days` and `strength` and come in order of day."""
    runs: list[list[Any]] = []
    for test in tests:
        if test.strength * sensitivity < HOLD:
            continue
        if runs and test.day - runs[-1][-1].day <= QUIET:
            runs[-1].append(test)
        elif not (runs and _echoes(test, max(runs[-1], key=_strength), sensitivity)):
            runs.append([test])
    return [
        Episode(
            run[0].day,
            run[-1].day,
            sorted({test.day for test in run if test.strength * sensitivity >= 1}),
            max(run, key=_strength),
        )
        for run in runs
    ]


def _echoes(test: Any, peak: Any, sensitivity: float) -> bool:
    """Whether a long window still holds the peak of an alert that is over, and would repeat it."""
    return bool(peak.strength * sensitivity >= 1 and (test.day - peak.day).days < test.window_days)
