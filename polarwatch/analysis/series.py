"""From each day's vectors to each period's scores."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.polarization import scores
from polarwatch.analysis.unit_sums import Summed
from polarwatch.periods import Grain, Period
from polarwatch.results import Score

Vectors = Iterable[tuple[str, str, NDArray[np.float32]]]  # (side, unit, vector) of each mention

_MADE_OF_MONTHS = Grain.QUARTER, Grain.YEAR, Grain.ALL


def periods_touching(days: Collection[date], grains: Collection[Grain]) -> list[Period]:
    """The periods that hold any of the days, in the order in which they end."""
    if days and Grain.ALL in grains:
        return [Period.between(min(days), max(days))]
    periods = {p for grain in grains for day in days for p in Period.all_containing(grain, day)}
    return sorted(periods, key=lambda period: (period.last, period))


def score_periods(
    keyword: str,
    medium: str,
    sides: Sequence[str],
    periods: Iterable[Period],
    days: Collection[date],
    vectors_on: Callable[[date], Vectors],
) -> Iterator[tuple[Period, Score]]:
    """Score each period, calling `vectors_on` for those of its days that are in `days`.

    The last 32 days are cached, so pass periods sorted by their end. A long period is added up a
    month at a time, so that a database's stored months give the same result to the last bit.
    """

    def read(day: date) -> dict[str, Summed]:
        mentions = defaultdict(list)
        for side, unit, vector in vectors_on(day):
            mentions[side].append((unit, vector))
        return {side: Summed.of_day(day, mentions[side]) for side in sides if side in mentions}

    def added(parts: Iterable[dict[str, Summed]]) -> dict[str, Summed]:
        found = {side: Summed() for side in sides}
        for part in parts:
            for side, own in part.items():
                found[side].add(own)
        return found

    cached = lru_cache(maxsize=32)(read)

    def scores_in(period: Period) -> Iterator[Score]:
        used = [day for day in period.days if day in days]
        if period.grain in _MADE_OF_MONTHS:
            months = groupby(used, lambda day: day.replace(day=1))
            found = added(added(map(read, its_days)) for _, its_days in months)
        else:
            found = added(map(cached, used))
        return scores(keyword, medium, period, [(side, found[side].units()) for side in sides])

    for period in periods:
        for score in scores_in(period):
            yield period, score
