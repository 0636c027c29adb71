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
MIN_UNITS = 3  # per side, for an interval: two units' residuals mirror each other
PERMUTATIONS = 999  # so the smallest p-value is 0.001
SAMPLE_SIZE = 2_000  # mentions a side, for `separation`; sampling adds a standard error under 0.01
SEED = 20230120  # the same units always give the same p-value and sample
_MAX_TIE_TOLERANCE = 1e-4  # caps the rounding allowance in a p-value; far below sampling noise
_TIE = 1e-12  # in `separation`, a smaller difference of cosines is rounding
_CHUNK_CELLS = 8_000_000  # permutations times units: 64 MB
_UNIT_KINDS = {"account": "accounts", "show": "show-days", "url": "pages", "hour": "hours"}


def sum_by_unit(parts: Iterable[Part]) -> list[Part]:
    """Merge the parts of each unit, keeping the units in order of first appearance."""
    units: dict[str, Part] = {}
    add_parts(units, parts)
    return list(units.values())


def add_parts(units: dict[str, Part], parts: Iterable[Part]) -> None:
    for unit, count, total in parts:
        if so_far := units.get(unit):
            units[unit] = unit, so_far[1] + count, np.add(so_far[2], total, dtype=float)
        else:
            units[unit] = unit, count, total


@dataclass(frozen=True)
class Units:
    """One side's units: `counts` has shape (units,), and their vector `sums` (units, dims).

    Only `unit_kind` needs their `names`, and only `separation` a `sample` of their mentions,
    each as its unit's row and its vector.
    """

    counts: Floats
    sums: Floats
    names: Sequence[str] = ()
    sample: Sequence[tuple[int, NDArray[Any]]] = ()

    @classmethod
    def gather(cls, parts: Iterable[Part], sample: Iterable[tuple[str, NDArray[Any]]] = ()) -> Self:
        units = sum_by_unit(parts)
        counts, sums = (np.array([unit[column] for unit in units], float) for column in (1, 2))
        rows = {unit[0]: row for row, unit in enumerate(units)}
        return cls(counts, sums, list(rows), [(rows[unit], vector) for unit, vector in sample])

    @classmethod
    def of(cls, mentions: Iterable[tuple[str, NDArray[Any]]]) -> Self:
        """From each mention's unit and vector, with a seeded sample of them."""
        listed = list(mentions)
        drawn = np.random.default_rng(SEED).permutation(len(listed))[:SAMPLE_SIZE]
        parts = ((unit, 1.0, vector) for unit, vector in listed)
        return cls.gather(parts, (listed[index] for index in drawn))

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.sums.sum(0))

    @cached_property
    def squares(self) -> Floats:
        return _squares(self.sums)


@dataclass(frozen=True)
class Variance:
    """The sampling variance of a divergence, which grows in step with its true value."""

    null: float  # W: the variance when the sides talk alike
    slope: float  # c

    def at(self, divergence: float) -> float:
        return self.null + self.slope * max(divergence, 0)


def scores(
    keyword: str, medium: str, period: Period, sides: Sequence[tuple[str, Units]]
) -> Iterator[Score]:
    """A score for each pair of sides of which at least one used the keyword."""
    for (side_a, a), (side_b, b) in combinations(sides, 2):
        units = min(len(a), len(b))
        if not (a or b):
            continue
        permuted = permuted_divergences(a, b) if units >= 2 else None
        low, high = interval(a, b, permuted) if units >= MIN_UNITS else (None, None)
        yield Score(
            *(keyword, medium, period.label, side_a, side_b),
            n_a=int(a.counts.sum()),
            n_b=int(b.counts.sum()),
            sp=sp(a, b) if units >= 1 else None,
            divergence=divergence(a, b) if units >= 2 else None,
            low=low,
            high=high,
            p_value=p_value(a, b, permuted) if units >= 2 else None,
            units_a=len(a),
            units_b=len(b),
            separation=separation(a, b) if units >= MIN_UNITS and a.sample and b.sample else None,
            unit_kind=unit_kind([*a.names, *b.names]),
        )


def unit_kind(names: Iterable[str]) -> str | None:
    """What the units are, in the plural, or "mixed". A name begins as `Record.unit` does."""
    kinds = {_UNIT_KINDS.get(name.partition(":")[0]) for name in names}
    return "mixed" if len(kinds) > 1 else next(iter(kinds), None)


def sp(a: Units, b: Units) -> float:
    """The mean cosine distance over all pairs of mentions across the sides."""
    return float(1 - a.total @ b.total / (a.counts.sum() * b.counts.sum()))


def divergence(a: Units, b: Units) -> float:
    """`sp` minus the mean distance between mentions of different units within a side."""
    return float(_divergence(_Totals.of(a), _Totals.of(b), a.total @ b.total))


def sampling_variance(a: Units, b: Units) -> Variance:
    """From the units' residuals, with `MIN_UNITS` a side. docs/methods.md has the formulas."""
    n_a, n_b = a.counts.sum(), b.counts.sum()
    r_a, r_b = _residuals(a), _residuals(b)
    # The sums of squared dot products, from the units × units or dims × dims form, if smaller.
    if len(a) + len(b) <= r_a.shape[1]:
        pairs = [(r_a, r_a), (r_b, r_b), (r_a, r_b)]
        aa, bb, ab = (np.square(x @ y.T).sum() for x, y in pairs)
    else:
        s_a, s_b = r_a.T @ r_a, r_b.T @ r_b
        aa, bb, ab = np.vdot(s_a, s_a), np.vdot(s_b, s_b), np.vdot(s_a, s_b)
    null = ab / (n_a * n_b) ** 2
    for side, residuals, within in ((a, r_a, aa), (b, r_b, bb)):
        null += (within - _squares(_squares(residuals))) / _Totals.of(side).pairs ** 2 / 2
    gap = a.total / n_a - b.total / n_b
    along = _squares(r_a @ gap) / n_a**2 + _squares(r_b @ gap) / n_b**2
    return Variance(max(0.0, float(null)), float(2 * along / _squares(gap)) if gap.any() else 0.0)


def interval(a: Units, b: Units, permuted: Floats | None = None) -> tuple[float, float]:
    """Every true divergence δ that a test would not reject, so `low` > 0 just if `p_value` ≤ 0.05.

    The test allows the estimate to miss δ by √(q² + t²·c·δ). The null is skewed, so in place of
    t·√W it has q, the permutations' critical value in that tail.

    No δ is negative, so a negative estimate has the upper end that 0 would have. The values under
    that end are thus never rejected from below, and their test is one-sided.
    """
    permuted = np.sort(permuted_divergences(a, b) if permuted is None else permuted)
    estimate, slope, alpha = divergence(a, b), sampling_variance(a, b).slope, 1 - CONFIDENCE
    units = np.array([len(a), len(b)])
    freedom = (1 / units).sum() ** 2 / (1 / units**2 / (units - 1)).sum()  # Welch's

    def end(centre: float, tail: float, *, upper: bool) -> float:
        rank = round(tail * (len(permuted) + 1))
        critical = permuted[rank - 1] if upper else permuted[-rank]
        if not (upper or 0 <= critical < centre):
            return float(centre - critical)
        shift = stdtrit(freedom, 1 - tail) ** 2 * slope / 2
        larger_root = centre + shift + (shift**2 + 2 * shift * centre + critical**2) ** 0.5
        return float(larger_root if upper else (centre**2 - critical**2) / larger_root)

    one_sided, two_sided = (end(estimate, tail, upper=False) for tail in (alpha, alpha / 2))
    low = min(one_sided, max(end(0, alpha / 2, upper=True), two_sided))
    return low, end(max(estimate, 0), alpha / 2, upper=True)


def half_width(variance: float, freedom: float) -> float:
    """Half the width of a Student's t interval at `CONFIDENCE`; `freedom` is its df."""
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * variance**0.5)


def separation(a: Units, b: Units) -> float:
    """How often a mention of side a lies further along the sides' difference than one of b.

    It is an AUC over the pairs of sampled mentions. For each pair, the difference of the means is
    taken without the two mentions' units, so sides that talk alike get 0.5 on average.
    """
    lead = _held_out_lead(a, b) + _held_out_lead(b, a).T
    ahead, behind = (lead > _TIE).mean(), (lead < -_TIE).mean()
    return float(1 + ahead - behind) / 2


def _held_out_lead(own: Units, other: Units) -> Floats:
    """How much nearer each sampled mention is to its own side's mean than to the other's.

    The shape is (own sample, other sample), as the other mention's unit is held out too.
    """

    def means_without(side: Units, rows: NDArray[np.intp]) -> Floats:
        rest = side.counts.sum() - side.counts[rows, None]
        return np.asarray((side.total - side.sums[rows]) / rest)

    own_rows, other_rows = (np.array([row for row, _ in side.sample]) for side in (own, other))
    vectors = np.array([vector for _, vector in own.sample], float)
    distinct, places = np.unique(other_rows, return_inverse=True)
    to_own = np.vecdot(vectors, means_without(own, own_rows))
    return np.asarray(to_own[:, None] - vectors @ means_without(other, distinct).T)[:, places]


def p_value(a: Units, b: Units, permuted: Floats | None = None) -> float:
    """Permutation test: how often shuffling units between sides gives this divergence or more."""
    permuted = permuted_divergences(a, b) if permuted is None else permuted
    return (int((permuted >= divergence(a, b)).sum()) + 1) / (len(permuted) + 1)


def permuted_divergences(a: Units, b: Units) -> Floats:
    """The divergence after each seeded shuffle of the units, rounded up so that ties count."""
    both = Units(np.concatenate([a.counts, b.counts]), np.concatenate([a.sums, b.sums]))
    counts, sums, whole = both.counts, both.sums, _Totals.of(both)
    products = sums @ sums.T if len(sums) < sums.shape[1] else None  # Gram matrix, if smaller
    by_unit = np.column_stack([counts, counts**2, both.squares, sums @ both.total])

    # A side's pair sums are found by subtraction, so a side with few pairs loses more precision.
    rounding = 1e-14 * float(whole.n**2 / np.minimum(_Totals.of(a).pairs, _Totals.of(b).pairs))
    random, permuted = np.random.default_rng(SEED), []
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
        chosen = _Totals(n, square, unit_pairs, unit_squares)
        permuted.append(_divergence(chosen, rest, with_whole - square))
    return np.concatenate(permuted) + min(rounding, _MAX_TIE_TOLERANCE)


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


def _residuals(side: Units) -> Floats:
    """Each unit's sum less its share of the total, enlarged for the unit's own part in that."""
    shares = (side.counts / side.counts.sum())[:, None]
    return np.asarray((side.sums - shares * side.total) / np.sqrt(1 - shares))


def _squares(vectors: Floats) -> Floats:
    squares: Floats = np.vecdot(vectors, vectors)
    return squares
