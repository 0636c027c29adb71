"""Semantic polarization between two sides, from the vector sums of their units."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from polarwatch.periods import Period

Floats = NDArray[np.float64]

CONFIDENCE = 0.95
LEAST_UNITS = 3  # a side, for an interval: the jackknife leaves one out, and a spread needs two
PERMUTATIONS = 999  # so the smallest p-value is 0.001
_SEED = 20230120  # the same units always give the same p-value
_CELLS_AT_ONCE = 8_000_000  # permutations times units: 64 MB


@dataclass(frozen=True)
class Units:
    """One side's units: `counts` has shape (units,), and their vector `sums` (units, dims)."""

    counts: Floats
    sums: Floats

    @classmethod
    def gather(cls, parts: Iterable[tuple[str, float, NDArray[Any]]]) -> Self:
        """Add up (unit, count, vector sum) parts. Units are sorted, so order does not matter."""
        counts: dict[str, float] = {}
        sums: dict[str, Floats] = {}
        for unit, count, total in parts:
            counts[unit] = counts.get(unit, 0) + count
            sums[unit] = np.add(sums.get(unit, 0), total, dtype=float)
        units = sorted(counts)
        return cls(np.array([counts[u] for u in units], float), np.array([sums[u] for u in units]))

    def __len__(self) -> int:
        return len(self.counts)


@dataclass(frozen=True)
class Score:
    """One keyword's polarization in one period. What there is too little data for is None."""

    keyword: str
    medium: str
    period: str
    side_a: str
    side_b: str
    n_a: int
    n_b: int
    sp: float | None = None  # needs a mention a side
    divergence: float | None = None  # two units a side
    low: float | None = None  # three units a side
    high: float | None = None
    p_value: float | None = None  # two units a side


def scores(
    keyword: str, medium: str, period: Period, sides: Sequence[tuple[str, Units]]
) -> Iterator[Score]:
    """A score for each pair of sides of which at least one used the keyword."""
    for (side_a, a), (side_b, b) in combinations(sides, 2):
        units = min(len(a), len(b))
        if not (a or b):
            continue
        low, high = interval(a, b) if units >= LEAST_UNITS else (None, None)
        yield Score(
            *(keyword, medium, period.label, side_a, side_b),
            n_a=int(a.counts.sum()),
            n_b=int(b.counts.sum()),
            sp=sp(a, b) if units >= 1 else None,
            divergence=divergence(a, b) if units >= 2 else None,
            low=low,
            high=high,
            p_value=p_value(a, b) if units >= 2 else None,
        )


def sp(a: Units, b: Units) -> float:
    """The mean cosine distance over all pairs of mentions across the sides."""
    return float(1 - a.sums.sum(0) @ b.sums.sum(0) / (a.counts.sum() * b.counts.sum()))


def divergence(a: Units, b: Units) -> float:
    """`sp`, less the mean distance between mentions of different units within a side."""
    return float(_divergence(_Totals.of(a), _Totals.of(b), a.sums.sum(0) @ b.sums.sum(0)))


def variance(a: Units, b: Units) -> float:
    """The jackknife variance of the divergence, leaving out one unit at a time."""
    total = 0.0
    for own, other in ((a, b), (b, a)):
        whole, other_sum = _Totals.of(own), other.sums.sum(0)
        squares = _squares(own.sums)
        without_each = _Totals(
            whole.n - own.counts,
            whole.square - 2 * own.sums @ own.sums.sum(0) + squares,
            whole.unit_pairs - own.counts**2,
            whole.unit_squares - squares,
        )
        across = own.sums.sum(0) @ other_sum - own.sums @ other_sum
        total += (len(own) - 1) * _divergence(without_each, _Totals.of(other), across).var()
    return float(total)


def interval(a: Units, b: Units) -> tuple[float, float]:
    centre, reach = divergence(a, b), half_width(variance(a, b), min(len(a), len(b)) - 1)
    return centre - reach, centre + reach


def half_width(variance: float, freedom: float) -> float:
    """Of an interval at `CONFIDENCE`, by Student's t."""
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * variance**0.5)


def p_value(a: Units, b: Units) -> float:
    """How often dealing the units out at random gives at least the divergence that was seen."""
    counts, sums = np.concatenate([a.counts, b.counts]), np.concatenate([a.sums, b.sums])
    if len(sums) < sums.shape[1]:  # the same inner products, in fewer dimensions
        sums = np.transpose(np.linalg.qr(sums.T, mode="r"))
    by_unit = np.column_stack([counts, counts**2, _squares(sums), sums])
    everything = by_unit.sum(0)

    def totals(rows: Floats) -> _Totals:
        return _Totals(rows[:, 0], _squares(rows[:, 3:]), rows[:, 1], rows[:, 2])

    random = np.random.default_rng(_SEED)
    on_a = (np.arange(len(counts)) < len(a)).astype(float)
    seen, as_large = divergence(a, b) - 1e-12, 0  # a tie must not be lost to rounding
    at_once = max(1, _CELLS_AT_ONCE // len(counts))
    for done in range(0, PERMUTATIONS, at_once):
        deals = np.tile(on_a, (min(at_once, PERMUTATIONS - done), 1))
        left = random.permuted(deals, axis=1, out=deals) @ by_unit
        right = everything - left
        across = (left[:, 3:] * right[:, 3:]).sum(1)
        as_large += int((_divergence(totals(left), totals(right), across) >= seen).sum())
    return (as_large + 1) / (PERMUTATIONS + 1)


@dataclass(frozen=True)
class _Totals:
    """n, ‖S‖², Σ n_u² and Σ ‖S_u‖² of a side; or arrays of them, for many versions of it."""

    n: Floats
    square: Floats
    unit_pairs: Floats
    unit_squares: Floats

    @classmethod
    def of(cls, side: Units) -> Self:
        counts, sums = side.counts, side.sums
        return cls(counts.sum(), _squares(sums.sum(0)), counts @ counts, _squares(sums).sum())

    @property
    def cosine(self) -> Floats:
        """The mean over pairs from different units: one minus the spread."""
        return (self.square - self.unit_squares) / (self.n**2 - self.unit_pairs)


def _divergence(a: _Totals, b: _Totals, across: Floats) -> Floats:
    return (a.cosine + b.cosine) / 2 - across / (a.n * b.n)


def _squares(vectors: Floats) -> Floats:
    squares: Floats = np.einsum("...d,...d", vectors, vectors)
    return squares
