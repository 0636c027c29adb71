"""From each day's vectors to each period's scores."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.polarization import Part, Units, scores, sum_by_unit
from polarwatch.periods import Grain, Period
from polarwatch.results import Score

Vectors = Iterable[tuple[str, str, NDArray[np.float32]]]  # (side, unit, vector) of each mention


def periods_touching(days: Collection[date], grains: Iterable[Grain]) -> list[Period]:
    """The periods that hold any of the days, in the order in which they end."""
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

    The last 32 days are cached, so pass periods sorted by their end. Units are kept in order of
    first appearance, so the permutation p-value does not depend on their names.
    """

    @lru_cache(maxsize=32)
    def by_side(day: date) -> dict[str, list[Part]]:
        mentions = defaultdict(list)
        for side, unit, vector in vectors_on(day):
            mentions[side].append((unit, 1.0, vector))
        return {side: sum_by_unit(own) for side, own in mentions.items()}

    for period in periods:
        held = [day for day in period.days if day in days]
        units = [
            (side, Units.gather(part for day in held for part in by_side(day).get(side, ())))
            for side in sides
        ]
        for score in scores(keyword, medium, period, units):
            yield period, score
