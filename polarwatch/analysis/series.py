"""From each day's vectors to each period's scores."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.polarization import SAMPLE_SIZE, SEED, Part, Units, add_parts, scores
from polarwatch.periods import Grain, Period
from polarwatch.results import Score

Vectors = Iterable[tuple[str, str, NDArray[np.float32]]]  # (side, unit, vector) of each mention
_Draw = tuple[float, str, NDArray[np.float32]]  # a mention's random rank, unit and vector


@dataclass
class _Side:
    """One side's sums by unit, and its mentions of lowest rank, which are a uniform sample."""

    units: dict[str, Part] = field(default_factory=dict)
    sample: list[_Draw] = field(default_factory=list)

    def add(self, parts: Iterable[Part], draws: list[_Draw]) -> None:
        add_parts(self.units, parts)
        self.sample = sorted(self.sample + draws, key=itemgetter(0))[:SAMPLE_SIZE]

    def gathered(self) -> Units:
        return Units.gather(self.units.values(), (draw[1:] for draw in self.sample))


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

    The last 32 days are cached, so pass periods sorted by their end. Units are kept in order of
    first appearance, and mentions are sampled by their day and order, so no result depends on the
    units' names. A period holds its units' sums and a sample, never all of its vectors.
    """

    @lru_cache(maxsize=32)
    def by_side(day: date) -> dict[str, _Side]:
        random, draws = np.random.default_rng([SEED, day.toordinal()]), defaultdict(list)
        for side, unit, vector in vectors_on(day):
            # Copied, as a row of a larger array would keep all of it in memory.
            draws[side].append((random.random(), unit, vector.copy()))
        found = {side: _Side() for side in sides}
        for side, own in found.items():
            own.add(((unit, 1.0, vector) for _, unit, vector in draws[side]), draws[side])
        return found

    def units_in(period: Period) -> list[tuple[str, Units]]:
        found = {side: _Side() for side in sides}
        for day in period.days:
            if day in days:
                for side, own in by_side(day).items():
                    found[side].add(own.units.values(), own.sample)
        return [(side, found.pop(side).gathered()) for side in sides]

    for period in periods:
        for score in scores(keyword, medium, period, units_in(period)):
            yield period, score
