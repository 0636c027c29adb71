"""Semantic polarization between two sides, from the vector sums of their units."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import chain, combinations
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
_BLOCK_UNITS = 2_048  # turned into float64 at a time: 13 MB, and 16 MB of their permutations
_UNIT_KINDS = {"account": "accounts", "show": "show-days", "url": "pages", "hour": "hours"}


def sum_by_unit(parts: Iterable[Part]) -> dict[str, tuple[float, NDArray[Any]]]:
    """Each unit's count and sum, in order of first appearance."""
    units: dict[str, tuple[float, NDArray[Any]]] = {}
    for unit, count, total in parts:
        if so_far := units.get(unit):
            count, total = so_far[0] + count, np.add(so_far[1], total, dtype=float)
        units[unit] = count, total
    return units


@dataclass(frozen=True)
class Units:
    """One side's units: `counts` has shape (units,), and their vector `sums` (units, dims).

    The sums may be float32, and all arithmetic on them is in float64. Only `unit_kind` needs the
    units' `names`, and only `separation` a `sample` of their mentions, each as its unit's row and
    its vector. What depends on one side alone is computed once, however many others it meets.
    """

    counts: Floats
    sums: NDArray[Any]
    names: Sequence[str] = ()
    sample: Sequence[tuple[int, NDArray[Any]]] = ()

    @classmethod
    def gather(cls, parts: Iterable[Part], sample: Iterable[tuple[str, NDArray[Any]]] = ()) -> Self:
        units = sum_by_unit(parts)
        counts, sums = (np.array([one[at] for one in units.values()], float) for at in (0, 1))
        rows = {unit: row for row, unit in enumerate(units)}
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

    def blocks(self) -> Iterator[Floats]:
        """The sums in float64, a few rows at a time, so that they are never copied whole."""
        for start in range(0, len(self) or 1, _BLOCK_UNITS):
            yield self.sums[start : start + _BLOCK_UNITS].astype(float, copy=False)

    def dot(self, vector: Floats) -> Floats:
        return np.concatenate([block @ vector for block in self.blocks()])

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.sums.sum(0, float))

    @cached_property
    def squares(self) -> Floats:
        return np.hstack([_squares(block) for block in self.blocks()])

    @cached_property
    def totals(self) -> "_Totals":
        counts = self.counts
        return _Totals(counts.sum(), _squares(self.total), counts @ counts, self.squares.sum())

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.counts / self.totals.n)

    @cached_property
    def held_out(self) -> "_HeldOut":
        rows, places = np.unique([row for row, _ in self.sample], return_inverse=True)
        vectors = np.array([vector for _, vector in self.sample], float)
        means = (self.total - self.sums[rows]) / (self.totals.n - self.counts[rows, None])
        return _HeldOut(vectors, np.vecdot(vectors, means[places]), means, places)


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
    label, kinds = period.label, {side: _prefixes(units.names) for side, units in sides}
    for (side_a, a), (side_b, b) in combinations(sides, 2):
        units = min(len(a), len(b))
        if not (a or b):
            continue
        permuted = permuted_divergences(a, b) if units >= 2 else None
        low, high = interval(a, b, permuted) if units >= MIN_UNITS else (None, None)
        yield Score(
            *(keyword, medium, label, side_a, side_b),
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
            unit_kind=unit_kind(kinds[side_a] | kinds[side_b]),
        )


def unit_kind(names: Iterable[str]) -> str | None:
    """What the units are, in the plural, or "mixed". A name begins as `Record.unit` does."""
    kinds = set(map(_UNIT_KINDS.get, _prefixes(names)))
    return "mixed" if len(kinds) > 1 else next(iter(kinds), None)


def _prefixes(names: Iterable[str]) -> set[str]:
    return {name.partition(":")[0] for name in names}


def sp(a: Units, b: Units) -> float:
    """The mean cosine distance over all pairs of mentions across the sides."""
    return float(1 - a.total @ b.total / (a.totals.n * b.totals.n))


def divergence(a: Units, b: Units) -> float:
    """`sp` minus the mean distance between mentions of different units within a side."""
    return float(_divergence(a.totals, b.totals, a.total @ b.total))


def sampling_variance(a: Units, b: Units) -> Variance:
    """From the units' residuals, with `MIN_UNITS` a side. docs/methods.md has the formulas."""
    # The sums of squared dot products, from the units × units or dims × dims form, if smaller.
    if len(a) + len(b) <= a.sums.shape[1]:
        r_a, r_b = (np.concatenate(list(_residuals(side))) for side in (a, b))
        aa, bb, ab = (np.square(x @ y.T).sum() for x, y in [(r_a, r_a), (r_b, r_b), (r_a, r_b)])
    else:
        s_a, s_b = (reduce(np.add, (r.T @ r for r in _residuals(side))) for side in (a, b))
        aa, bb, ab = np.vdot(s_a, s_a), np.vdot(s_b, s_b), np.vdot(s_a, s_b)
    null = ab / (a.totals.n * b.totals.n) ** 2
    for side, within in (a, aa), (b, bb):
        with_itself = sum(_squares(_squares(block)) for block in _residuals(side))
        null += (within - with_itself) / side.totals.pairs**2 / 2
    return Variance(max(0.0, float(null)), _variance_slope(a, b))


def _variance_slope(a: Units, b: Units) -> float:
    """From the residuals' lengths along the gap, which are found without making the residuals."""
    gap, along = a.total / a.totals.n - b.total / b.totals.n, 0.0
    for side in a, b:
        lengths = side.dot(gap) - side.shares * (side.total @ gap)
        along += float(lengths @ (lengths / (1 - side.shares)) / side.totals.n**2)
    return float(2 * along / _squares(gap)) if gap.any() else 0.0


def interval(a: Units, b: Units, permuted: Floats | None = None) -> tuple[float, float]:
    """Every true divergence δ that a test would not reject, so `low` > 0 just if `p_value` ≤ 0.05.

    The test allows the estimate to miss δ by √(q² + t²·c·δ). The null is skewed, so in place of
    t·√W it has q, the permutations' critical value in that tail.

    No δ is negative, so a negative estimate has the upper end that 0 would have. The values under
    that end are thus never rejected from below, and their test is one-sided.
    """
    permuted = np.sort(permuted_divergences(a, b) if permuted is None else permuted)
    estimate, slope, alpha = divergence(a, b), _variance_slope(a, b), 1 - CONFIDENCE
    units = len(a), len(b)
    freedom = sum(1 / n for n in units) ** 2 / sum(1 / n**2 / (n - 1) for n in units)  # Welch's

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
    lead = a.held_out.lead_over(b.held_out) + b.held_out.lead_over(a.held_out).T
    ahead, behind = np.count_nonzero(lead > _TIE), np.count_nonzero(lead < -_TIE)
    return float(1 + (ahead - behind) / lead.size) / 2


@dataclass(frozen=True)
class _HeldOut:
    """A side's sampled `vectors`, and its `means` without each unit that has one of them."""

    vectors: Floats
    to_own: Floats  # each vector times the mean without its unit
    means: Floats
    places: NDArray[np.intp]  # each vector's row in `means`

    def lead_over(self, other: Self) -> Floats:
        """How much nearer each sampled mention is to its own side's mean than to the other's.

        The shape is (own sample, other sample), as the other mention's unit is held out too.
        """
        return np.take(self.to_own[:, None] - self.vectors @ other.means.T, other.places, 1)


def p_value(a: Units, b: Units, permuted: Floats | None = None) -> float:
    """Permutation test: how often shuffling units between sides gives this divergence or more."""
    permuted = permuted_divergences(a, b) if permuted is None else permuted
    return (int((permuted >= divergence(a, b)).sum()) + 1) / (len(permuted) + 1)


def permuted_divergences(a: Units, b: Units) -> Floats:
    """The divergence after each seeded shuffle of the units, rounded up so that ties count."""
    counts, total = np.concatenate([a.counts, b.counts]), a.total + b.total
    squares = np.concatenate([a.squares, b.squares])
    with_total = np.concatenate([a.dot(total), b.dot(total)])
    by_unit = np.column_stack([counts, counts**2, squares, with_total])
    if len(counts) < len(total):  # the Gram matrix is smaller than the sums
        sums = np.concatenate([a.sums, b.sums], dtype=float)
        on_a = (_few_shuffles(len(counts)) < len(a)).astype(float)
        chosen, square = on_a @ by_unit, np.vecdot(on_a @ (sums @ sums.T), on_a)
    else:
        chosen, square = _shuffled_in_blocks(a, b, by_unit)
    n, unit_pairs, unit_squares, with_whole = chosen.T
    rest = _Totals(
        counts.sum() - n,
        _squares(total) - 2 * with_whole + square,
        counts @ counts - unit_pairs,
        squares.sum() - unit_squares,
    )
    permuted = _divergence(_Totals(n, square, unit_pairs, unit_squares), rest, with_whole - square)
    # A side's pair sums are found by subtraction, so a side with few pairs loses more precision.
    rounding = 1e-14 * float(counts.sum() ** 2 / np.minimum(a.totals.pairs, b.totals.pairs))
    return permuted + min(rounding, _MAX_TIE_TOLERANCE)


def _shuffles(units: int) -> Iterator[NDArray[np.int64]]:
    random = np.random.default_rng(SEED)
    return (random.permutation(units) for _ in range(PERMUTATIONS))


@lru_cache(maxsize=64)  # of 1.5 MB at most
def _few_shuffles(units: int) -> NDArray[np.uint16]:
    """Drawing them takes longer than the test, and many pairs of sides have as many units."""
    return np.array(list(_shuffles(units)), np.uint16)


def _shuffled_in_blocks(a: Units, b: Units, by_unit: Floats) -> tuple[Floats, Floats]:
    """For each shuffle, the sum of `by_unit` over the units that fall on side a, and their ‖S‖²."""
    bits = np.array([np.packbits(order < len(a)) for order in _shuffles(len(by_unit))])
    chosen, totals = (np.zeros((PERMUTATIONS, x.shape[1])) for x in (by_unit, a.sums))
    end = 0
    for block in chain(a.blocks(), b.blocks()):
        start, end = end, end + len(block)
        unpacked = np.unpackbits(bits[:, start // 8 : end // 8 + 1], axis=1)
        on_a = unpacked[:, start % 8 :][:, : len(block)].astype(float)
        chosen += on_a @ by_unit[start:end]
        totals += on_a @ block
    return chosen, _squares(totals)


@dataclass(frozen=True)
class _Totals:
    """n, ‖S‖², Σ n_u² and Σ ‖S_u‖² of a side; or arrays of them, one entry for each resample."""

    n: Floats
    square: Floats
    unit_pairs: Floats
    unit_squares: Floats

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


def _residuals(side: Units) -> Iterator[Floats]:
    """Each unit's sum less its share of the total, enlarged for the unit's own part in that."""
    for number, block in enumerate(side.blocks()):
        shares = side.shares[number * _BLOCK_UNITS :][: len(block), None]
        yield (block - shares * side.total) / np.sqrt(1 - shares)


def _squares(vectors: Floats) -> Floats:
    squares: Floats = np.vecdot(vectors, vectors)
    return squares
