"""One side's mentions over some days, as all that a score needs: sums by unit, and a sample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.polarization import SAMPLE_SIZE, SEED, Floats, Units, sum_by_unit

Vector = NDArray[np.float32]

# Sums are nearly all of a job's memory, so those of more units than this are kept in float32. Its
# rounding moves `sp` by some 1e-9 with a few units, and averages out over many.
MOST_IN_FLOAT64 = 1_000
_ROWS_AT_ONCE = 256  # adding to chosen rows copies them, which is quickest within the cache


class Draw(NamedTuple):
    """A sampled mention. Those of lowest random `rank` in any days are a uniform sample of them."""

    rank: float
    unit: str
    vector: Vector


def sample_ranks(day: date, mentions: int) -> Floats:
    """The ranks of one side's mentions on a day, in their order."""
    return np.random.default_rng([SEED, day.toordinal()]).random(mentions)


def lowest(ranks: Floats) -> list[int]:
    """The places of the mentions that are sampled."""
    return list(np.argsort(ranks, kind="stable")[:SAMPLE_SIZE].tolist())


def _precision(units: int) -> type[np.floating[Any]]:
    return np.float64 if units <= MOST_IN_FLOAT64 else np.float32


@dataclass
class Summed:
    """`counts` has shape (units,) and `sums` (units, dims); `rows` gives each unit's row.

    Units are kept in order of first appearance, and mentions are sampled by their day and order,
    so no result depends on the units' names.
    """

    rows: dict[str, int] = field(default_factory=dict)
    counts: Floats = field(default_factory=lambda: np.zeros(0))
    sums: NDArray[Any] = field(default_factory=lambda: np.zeros((0, 0)))
    sample: list[Draw] = field(default_factory=list)

    @classmethod
    def of_day(cls, day: date, mentions: Sequence[tuple[str, Vector]]) -> Self:
        """From the unit and the vector of each mention, in their order. There must be some."""
        units = sum_by_unit((unit, 1.0, vector) for unit, vector in mentions)
        counts, sums = zip(*units.values(), strict=True)
        ranks = sample_ranks(day, len(mentions))
        # Copied, as a row of a larger array would keep all of it in memory.
        sample = [Draw(ranks[at], mentions[at][0], mentions[at][1].copy()) for at in lowest(ranks)]
        rows = {unit: row for row, unit in enumerate(units)}
        return cls(rows, np.array(counts), np.array(sums, _precision(len(rows))), sample)

    def add(self, later: Self) -> None:
        """Only for one that began empty. Its arrays grow in place, so as not to be held twice."""
        if not later.rows:
            return
        rows = np.array([self.rows.setdefault(unit, len(self.rows)) for unit in later.rows])
        self.counts.resize(len(self.rows), refcheck=False)
        self.sums = self.sums.astype(_precision(len(self.rows)), copy=False)
        self.sums.resize((len(self.rows), later.sums.shape[1]), refcheck=False)
        self.counts[rows] += later.counts
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            self.sums[rows[block]] += later.sums[block]
        self.add_sample(later.sample)

    def add_sample(self, draws: Iterable[Draw]) -> None:
        self.sample = sorted([*self.sample, *draws], key=attrgetter("rank"))[:SAMPLE_SIZE]

    def units(self) -> Units:
        """Add nothing afterwards."""
        sample = [(self.rows[draw.unit], draw.vector) for draw in self.sample]
        return Units(self.counts, self.sums, list(self.rows), sample)
