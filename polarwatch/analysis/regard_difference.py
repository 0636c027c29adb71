"""Whether two sides' means differ, when the values of one unit are not independent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from polarwatch.analysis.polarization import MIN_UNITS, Floats, half_width

NO_VARIANCE = 1e-14  # a variance below this is rounding error


@dataclass(frozen=True)
class Sample:
    """One side's values, shape (values,), and their `counts` and `sums` by unit, shape (units,)."""

    values: Floats
    counts: Floats
    sums: Floats

    @classmethod
    def of(cls, values: NDArray[Any], units: NDArray[Any]) -> Self:
        _, unit, counts = np.unique(units, return_inverse=True, return_counts=True)
        sums = np.bincount(unit, values)
        return cls(values.astype(float), counts.astype(float), sums.astype(float))

    @property
    def mean(self) -> float | None:
        return float(self.values.mean()) if len(self.values) else None


@dataclass(frozen=True)
class Difference:
    """The first side's mean minus the second's. A field is None if data is too scarce for it."""

    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None


def difference(a: Sample, b: Sample) -> Difference:
    """A t-test over units, with the larger of two variances.

    The jackknife allows unequal variances, but gives zero for a side that happens to have no
    case of a rare label. The pooled variance covers that case.
    """
    if a.mean is None or b.mean is None:
        return Difference()
    estimate = a.mean - b.mean
    if min(len(a.counts), len(b.counts)) < MIN_UNITS:
        return Difference(estimate)
    own = np.array([mean_variance(side.counts, side.sums) for side in (a, b)])
    variances = max(own, _pooled(a, b), key=np.sum)
    if variances.sum() < NO_VARIANCE:
        return Difference(estimate)
    freedoms = np.maximum([effective_units(a) - 1, effective_units(b) - 1], 1)
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()  # Welch-Satterthwaite
    error = float(variances.sum() ** 0.5)
    margin = half_width(variances.sum(), freedom)
    p_value = float(2 * stdtr(freedom, -abs(estimate) / error))
    return Difference(estimate, estimate - margin, estimate + margin, p_value)


def adjusted_p_values(p_values: Sequence[float | None], families: int = 1) -> list[float | None]:
    """Holm's adjustment within one family of tests, and Bonferroni's over such families."""
    tested = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    results: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(tested):
        highest = max(highest, p * (len(tested) - rank) * families)
        results[index] = min(highest, 1.0)
    return results


def mean_variance(counts: Floats, sums: Floats) -> float:
    """The jackknife variance of a mean, from its units' counts and sums, shape (units,)."""
    without_each = (sums.sum() - sums) / (counts.sum() - counts)
    return float((len(counts) - 1) * without_each.var())


def _pooled(a: Sample, b: Sample) -> Floats:
    """The variance of each mean, assuming equal mean, variance and within-unit correlation."""
    values = np.concatenate([a.values, b.values])
    sizes = np.array([len(a.values), len(b.values)])
    pairs = np.array([side.counts @ (side.counts - 1) for side in (a, b)])  # within a unit
    by_unit = sum(np.square(side.sums - side.counts * values.mean()).sum() for side in (a, b))
    spread = values.var()
    covariance = max(by_unit - spread * len(values), 0) / max(pairs.sum(), 1)
    variances: Floats = (spread * sizes + covariance * pairs) / sizes**2
    return variances


def effective_units(side: Sample) -> float:
    """Kish's effective sample size, which is small if one unit dominates the side."""
    return float(side.counts.sum() ** 2 / (side.counts @ side.counts))
