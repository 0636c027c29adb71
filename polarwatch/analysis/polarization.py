"""Semantic polarization between two sides, from the vector sums of their units."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from polarwatch.periods import Period
from polarwatch.results import Score

Floats = NDArray[np.float64]
Part = tuple[str, float, NDArray[Any]]  # a unit, and the count and vector sum of mentions in it

CONFIDENCE = 0.95
MIN_UNITS = 3  # per side, for an interval: the jackknife leaves one out, and a spread needs two
PERMUTATIONS = 999  # so the smallest p-value is 0.001
_SEED = 20230120  # the same units always give the same p-value
_MAX_TIE_TOLERANCE = 1e-4  # caps the rounding allowance in `p_value`; far below sampling noise
_CHUNK_CELLS = 8_000_000  # permutations times units: 64 MB


def sum_by_unit(parts: Iterable[Part]) -> list[Part]:
    """Merge the parts of each unit, keeping the units in order of first appearance."""
    units: dict[str, Part] = {}
    for unit, count, total in parts:
        if so_far := units.get(unit):
            units[unit] = unit, so_far[1] + count, np.add(so_far[2], total, dtype=float)
        else:
            units[unit] = unit, count, total
    return list(units.values())


@dataclass(frozen=True)
class Units:
    """One side's units: `counts` has shape (units,), and their vector `sums` (units, dims)."""

    counts: Floats
    sums: Floats

    @classmethod
    def gather(cls, parts: Iterable[Part]) -> Self:
        units = sum_by_unit(parts)
        return cls(*(np.array([unit[column] for unit in units], float) for column in (1, 2)))

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.sums.sum(0))

    @cached_property
    def squares(self) -> Floats:
        return _squares(self.sums)


def scores(
    keyword: str, medium: str, period: Period, sides: Sequence[tuple[str, Units]]
) -> Iterator[Score]:
    """A score for each pair of sides of which at least one used the keyword."""
    for (side_a, a), (side_b, b) in combinations(sides, 2):
        units = min(len(a), len(b))
        if not (a or b):
            continue
        low, high = interval(a, b) if units >= MIN_UNITS else (None, None)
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
    return float(1 - a.total @ b.total / (a.counts.sum() * b.counts.sum()))


def divergence(a: Units, b: Units) -> float:
    """`sp` minus the mean distance between mentions of different units within a side."""
    return float(_divergence(_Totals.of(a), _Totals.of(b), a.total @ b.total))


def variance(a: Units, b: Units) -> float:
    """The jackknife variance of the divergence, leaving out one unit at a time."""
    total = 0.0
    for own, other in ((a, b), (b, a)):
        whole = _Totals.of(own)
        without_each = _Totals(
            whole.n - own.counts,
            whole.square - 2 * (own.sums @ own.total) + own.squares,
            whole.unit_pairs - own.counts**2,
            whole.unit_squares - own.squares,
        )
        across = own.total @ other.total - own.sums @ other.total
        total += (len(own) - 1) * _divergence(without_each, _Totals.of(other), across).var()
    return float(total)


def interval(a: Units, b: Units) -> tuple[float, float]:
    centre, margin = divergence(a, b), half_width(variance(a, b), min(len(a), len(b)) - 1)
    return centre - margin, centre + margin


def half_width(variance: float, freedom: float) -> float:
    """Half the width of a Student's t interval at `CONFIDENCE`; `freedom` is its df."""
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * variance**0.5)


def p_value(a: Units, b: Units) -> float:
    """Permutation test: how often shuffling units between sides gives this divergence or more."""
    both = Units(np.concatenate([a.counts, b.counts]), np.concatenate([a.sums, b.sums]))
    counts, sums, whole = both.counts, both.sums, _Totals.of(both)
    products = sums @ sums.T if len(sums) < sums.shape[1] else None  # Gram matrix, if smaller
    by_unit = np.column_stack([counts, counts**2, both.squares, sums @ both.total])

    # Allow for rounding, so that ties count. A side's pair sums are found by subtraction from the
    # total, so a side with few pairs loses more precision.
    rounding = 1e-14 * float(whole.n**2 / np.minimum(_Totals.of(a).pairs, _Totals.of(b).pairs))
    observed, as_large = divergence(a, b) - min(rounding, _MAX_TIE_TOLERANCE), 0
    random = np.random.default_rng(_SEED)
    on_a = (np.arange(len(counts)) < len(a)).astype(float)
    chunk = max(1, _CHUNK_CELLS // len(counts))
    for done in range(0, PERMUTATIONS, chunk):
        permutations = np.tile(on_a, (min(chunk, PERMUTATIONS - done), 1))
        random.permuted(permutations, axis=1, out=permutations)
        n, unit_pairs, unit_squares, with_whole = (permutations @ by_unit).T
        square = (
            _squares(permutations @ sums)
            if products is None
            else np.vecdot(permutations @ products, permutations)
        )
        rest = _Totals(
            whole.n - n,
            whole.square - 2 * with_whole + square,
            whole.unit_pairs - unit_pairs,
            whole.unit_squares - unit_squares,
        )
        permuted = _divergence(
            _Totals(n, square, unit_pairs, unit_squares), rest, with_whole - square
        )
        as_large += int((permuted >= observed).sum())
    return (as_large + 1) / (PERMUTATIONS + 1)


@dataclass(frozen=True)
class _Totals:
    """n, ‖S‖², Σ n_u² and Σ ‖S_u‖² of a side; or arrays of them, one entry for each resample."""

    n: Floats
    square: Floats
    unit_pairs: Floats
    unit_squares: Floats

    @classmethod
    def of(cls, side: Units) -> Self:
        counts = side.counts
        return cls(counts.sum(), _squares(side.total), counts @ counts, side.squares.sum())

    @property
    def pairs(self) -> Floats:
        """Ordered pairs of mentions from different units."""
        return self.n**2 - self.unit_pairs

    @property
    def cosine(self) -> Floats:
        """The mean over those pairs: one minus the spread."""
        return (self.square - self.unit_squares) / self.pairs


def _divergence(a: _Totals, b: _Totals, across: Floats) -> Floats:
    return (a.cosine + b.cosine) / 2 - across / (a.n * b.n)


def _squares(vectors: Floats) -> Floats:
    squares: Floats = np.vecdot(vectors, vectors)
    return squares
