"""The model against a coder, and the regard gap that the coder would find in all the mentions.

The estimate is prediction-powered inference with power tuning (Angelopoulos et al., 2023). As the
coded mentions are drawn from among the scored ones, it is survey sampling's regression estimator.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.polarization import Floats, half_width
from polarwatch.analysis.regard_difference import NO_VARIANCE, Sample, effective_units
from polarwatch.analysis.regard_spans import THRESHOLD

MIN_CODED = 20  # a side; with fewer, the model's rarer errors are too often missed altogether
MIN_CODED_UNITS = 5  # a side


@dataclass(frozen=True)
class CodedSide:
    """All of a side's mentions, and a coder's verdict on a simple random sample of them."""

    scores: Floats  # the model's, shape (mentions,)
    units: NDArray[np.int64]  # shape (mentions,)
    coded: NDArray[np.int64]  # indices into those, shape (codes,)
    codes: Floats


@dataclass(frozen=True)
class Agreement:
    """Over one side's coded mentions. A label is oppose, advocate or neither."""

    coded: int
    same_label: float
    kappa: float | None  # Cohen's; None if both gave one and the same label throughout
    correlation: float | None  # None if either gave one score throughout
    advocating: int  # by the coder
    right_advocating: float | None  # the share of those with a score above 0
    opposing: int
    right_opposing: float | None
    mean_error: float  # the score less the code


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Corrected:
    regard_a: float
    regard_b: float
    weight_a: float  # of the model's scores, from 0 (the codes alone) to 1
    weight_b: float
    gap: Interval  # with units as a sample, as the model's own gap has it
    model_error: Interval  # the model's gap less the coder's, in just these mentions


@dataclass(frozen=True)
class _Variance:
    value: float
    freedom: float


def agreement(side: CodedSide) -> Agreement:
    scores, codes = side.scores[side.coded], side.codes
    by_model, by_coder = (np.sign(x) * (np.abs(x) >= THRESHOLD) for x in (scores, codes))
    same = float(np.mean(by_model == by_coder))
    chance = float(sum(np.mean(by_model == x) * np.mean(by_coder == x) for x in (-1, 0, 1)))
    both_vary = np.ptp(scores) and np.ptp(codes)

    def right(label: int) -> tuple[int, float | None]:
        own = scores[by_coder == label]
        return len(own), float(np.mean(own * label > 0)) if len(own) else None

    return Agreement(
        *(len(codes), same, (same - chance) / (1 - chance) if chance < 1 else None),
        float(np.corrcoef(scores, codes)[0, 1]) if both_vary else None,
        *right(1),
        *right(-1),
        mean_error=float(np.mean(scores - codes)),
    )


def corrected(a: CodedSide, b: CodedSide) -> Corrected:
    """Each side needs `MIN_CODED` codes, from `MIN_CODED_UNITS` units."""
    sums_a, sums_b = _sums_by_unit(a), _sums_by_unit(b)
    (mean_a, weight_a), (mean_b, weight_b) = (map(float, _mean(x.sum(1))) for x in (sums_a, sums_b))
    gap, by_model = mean_a - mean_b, float(a.scores.mean() - b.scores.mean())
    return Corrected(
        *(mean_a, mean_b, weight_a, weight_b),
        gap=_interval(gap, _over_units(a, sums_a), _over_units(b, sums_b)),
        model_error=_interval(by_model - gap, _over_draws(a, weight_a), _over_draws(b, weight_b)),
    )


def _sums_by_unit(side: CodedSide) -> Floats:
    """The sums that `_mean` needs, shape (7, units)."""
    names, units = np.unique(side.units, return_inverse=True)
    scores, codes = side.scores[side.coded], side.codes
    of_coded = None, scores, codes, scores**2, scores * codes
    return np.array(
        [np.bincount(units, values) for values in (None, side.scores)]
        + [np.bincount(units[side.coded], values, len(names)) for values in of_coded]
    )


def _mean(sums: Floats) -> tuple[Floats, Floats]:
    """The corrected mean and the model's weight in it, for each column of sums.

    The mean of the codes is moved by how far the model finds their mentions to be from all. The
    weight with the least variance is the slope of the codes on the scores.
    """
    mentions, all_scores, n, scores, codes, squares, products = sums
    slope = (products - scores * codes / n) / np.maximum(squares - scores**2 / n, NO_VARIANCE)
    weight = np.clip(slope, 0, 1)
    return codes / n + weight * (all_scores / mentions - scores / n), weight


def _over_units(side: CodedSide, sums: Floats) -> _Variance:
    """The jackknife's. A unit leaves the scores and the codes at once, and the weight is refit."""
    without_each, _ = _mean(sums.sum(1, keepdims=True) - sums)
    variance = max((len(without_each) - 1) * without_each.var(), _least_variance(side))
    units = effective_units(Sample.of(side.codes, side.units[side.coded]))
    return _Variance(float(variance), max(units - 1, 1))


def _over_draws(side: CodedSide, weight: float) -> _Variance:
    """That of drawing the coded mentions from the side's. It is 0 if all of them are coded."""
    n, residuals = len(side.codes), side.codes - weight * side.scores[side.coded]
    variance = max(residuals.var(ddof=2) / n, _least_variance(side))
    return _Variance(float(variance * (1 - n / len(side.scores))), n - 2)


def _least_variance(side: CodedSide) -> float:
    """As if one code were off by 1. Codes that happen to be all alike give no certainty."""
    return 1 / len(side.codes) ** 2


def _interval(estimate: float, *parts: _Variance) -> Interval:
    """Student's t, with Welch and Satterthwaite's degrees of freedom."""
    if not (variance := sum(part.value for part in parts)):
        return Interval(estimate, estimate, estimate)
    margin = half_width(variance, variance**2 / sum(x.value**2 / x.freedom for x in parts))
    return Interval(estimate, estimate - margin, estimate + margin)
