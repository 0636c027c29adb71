"""Whether two sides stand further apart in a recent window than in the months before it."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from dataclasses import dataclass, fields
from datetime import date, timedelta
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import ndtr, stdtrit

from polarwatch.analysis import polarization
from polarwatch.analysis.polarization import CONFIDENCE, Floats, Units, Variance
from polarwatch.analysis.regard_difference import mean_variance

WINDOWS = (1, 7, 30)  # days; each is tested whenever it has the units
BASELINE_DAYS = 90
REACH = max(WINDOWS) + BASELINE_DAYS  # the number of days whose tests one record can affect
LEAST_UNITS = 8  # a side; with fewer the variance cannot be trusted
DAY_S = 86400
MIN_BASELINE_S = 7 * DAY_S  # from its first unit to its last; a day or two is one news story

# A unit is an outlier if it has this many times the mentions of its side's upper-quartile unit,
# which is rare for a broadcast, and more than this share of the ordinary units' total.
OUTLIER_RATIO, OUTLIER_SHARE = 20, 0.1

OUTAGE_CHANCE = 0.01  # a run of one side's units this unlikely suggests the other's outage
NEAR_S = (3600, DAY_S / 2)  # the bounds on "near", which is the usual wait for a side's next unit

# The standard errors by which a measure must rise, set by benchmarks/spike_calibration.py for all
# windows together, tested all day.
Z_DIVERGENCE = 3.0
Z_REGARD = 3.8

MAIN_MOVER_SHARE = 2 / 3  # of the movement, for one side to be named as the one that moved


@dataclass(frozen=True)
class UnitSums:
    """What two sides said: a row for each unit on each day, in the order in which they began.

    `sums` has shape (rows, dims), and holds vectors or, with one dimension, regard.
    """

    on_a: NDArray[np.bool_]
    units: NDArray[np.object_]
    times: Floats  # in seconds
    counts: Floats
    sums: NDArray[Any]  # as precise as the vectors, since they are nearly all of a job's memory

    @classmethod
    def of(cls, mentions: Iterable[tuple[bool, str, float, NDArray[Any]]]) -> Self:
        """Add up one day's (is on side a, unit, time, vector) mentions, given in order of time."""
        rows: dict[tuple[bool, str], tuple[float, int, Floats]] = {}
        precision = np.dtype(np.float32)
        for on_a, unit, time, vector in mentions:
            first, count, total = rows.get((on_a, unit), (time, 0, 0))
            rows[on_a, unit] = first, count + 1, np.add(total, vector, dtype=float)
            precision = np.promote_types(precision, vector.dtype)
        return cls(
            np.array([on_a for on_a, _ in rows], bool),
            np.array([unit for _, unit in rows], object),
            np.array([row[0] for row in rows.values()], float),
            np.array([row[1] for row in rows.values()], float),
            np.array([row[2] for row in rows.values()], precision),
        )

    @classmethod
    def join(cls, days: Iterable[Self]) -> Self:
        if not (days := [day for day in days if len(day.on_a)]):
            return cls.of([])
        return cls(*(np.concatenate([getattr(day, f.name) for day in days]) for f in fields(cls)))

    def has_enough(self) -> bool:
        return all(len(set(self.units[rows])) >= LEAST_UNITS for rows in (self.on_a, ~self.on_a))

    def only(self, rows: NDArray[np.bool_]) -> Self:
        if rows.all():
            return self
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def sides(self) -> tuple[Units, Units]:
        """Each side's units, merged across days, with outliers weighted down."""
        return self._side(np.flatnonzero(self.on_a)), self._side(np.flatnonzero(~self.on_a))

    def _side(self, rows: NDArray[np.intp]) -> Units:
        numbers: dict[str, int] = {}
        owners = [numbers.setdefault(unit, len(numbers)) for unit in self.units[rows]]
        ones = np.ones(len(rows), self.sums.dtype)
        adding = csr_array((ones, (owners, rows)), (len(numbers), len(self.on_a)))
        counts = adding @ self.counts
        weights, sums = unit_weights(counts), adding @ self.sums
        sums *= weights[:, None]
        return Units(weights * counts, sums)


def unit_weights(counts: Floats) -> Floats:
    """Weights for one side's units: 1, except that an outlier is scaled to an ordinary size.

    At full weight it would widen the interval until no rise could be strong.
    """
    if not len(counts):
        return counts
    ordinary = np.sort(counts)[(len(counts) - 1) * 3 // 4]
    typical = counts <= OUTLIER_RATIO * ordinary
    outlier = ~typical & (counts > OUTLIER_SHARE * counts[typical].sum())
    return np.where(outlier, ordinary / counts, 1.0)


@dataclass(frozen=True)
class Estimate:
    """A measure over a range of days."""

    value: float
    variance: float  # at that value
    units_a: int
    units_b: int
    slope: float = 0  # how the variance grows with the value; needed only while a window is tested


@dataclass(frozen=True)
class Measure:
    name: str
    value: Callable[[Units, Units], float]
    variance: Callable[[Units, Units], Variance]
    rise: Callable[[float, float], float]  # from a window's value and its baseline's
    z_needed: Callable[[Estimate, Estimate], float]
    min_rise: float  # so that a large sample cannot make a tiny rise into an alert

    def estimate(self, unit_sums: UnitSums) -> Estimate:
        a, b = unit_sums.sides()
        value, variance = self.value(a, b), self.variance(a, b)
        return Estimate(value, variance.at(value), len(a), len(b), variance.slope * (value > 0))

    def strength(self, window: Estimate, baseline: Estimate) -> float:
        """The rise, as a multiple of the least that opens an alert.

        The window's variance is taken halfway between its value and the baseline's. A chance rise
        lies along a direction in which units vary much, so it then brings a larger error with it,
        which offsets the long upper tail of a divergence near 0.
        """
        halfway = max(0, window.value - max(0, baseline.value)) / 2
        error = math.sqrt(window.variance - window.slope * halfway + baseline.variance)
        needed = max(self.z_needed(window, baseline) * error, self.min_rise)
        return self.rise(window.value, baseline.value) / needed


@dataclass(frozen=True)
class WindowTest:
    day: date  # the window's last
    window_days: int
    window: Estimate
    baseline: Estimate
    rise: float
    low: float
    high: float
    strength: float
    left_out: tuple[str, ...] = ()  # sources, because of their outages


def window_days(last: date, length: int) -> list[date]:
    return [last - timedelta(back) for back in reversed(range(length))]


def baseline_end(last: date, length: int) -> date:
    return last - timedelta(length)


def window_tests(
    measure: Measure,
    day: date,
    sums_on: Callable[[date], UnitSums],
    baselines: MutableMapping[date, Estimate | None],
) -> Iterator[WindowTest]:
    """Test the windows that end on a day."""
    return filter(None, (window_test(measure, day, days, sums_on, baselines) for days in WINDOWS))


def window_test(
    measure: Measure,
    day: date,
    length: int,
    sums_on: Callable[[date], UnitSums],
    baselines: MutableMapping[date, Estimate | None],
) -> WindowTest | None:
    """None if there are too few units. `baselines` is a cache, keyed by their last day."""
    unit_sums = UnitSums.join(map(sums_on, window_days(day, length)))
    if not unit_sums.has_enough():
        return None
    if (end := baseline_end(day, length)) not in baselines:
        before = UnitSums.join(map(sums_on, window_days(end, BASELINE_DAYS)))
        enough = before.has_enough() and np.ptp(before.times) >= MIN_BASELINE_S
        baselines[end] = measure.estimate(before) if enough else None
    if not (baseline := baselines[end]):
        return None
    unit_sums = unit_sums.only(both_sides_active(unit_sums.on_a, unit_sums.times, baseline))
    if not unit_sums.has_enough():
        return None
    window = measure.estimate(unit_sums)
    rise = measure.rise(window.value, baseline.value)
    low, high = (rise + margin for margin in _margins(window, baseline))
    strength = measure.strength(window, baseline)
    return WindowTest(day, length, window, baseline, rise, low, high, strength)


def _margins(window: Estimate, baseline: Estimate) -> tuple[float, float]:
    """From a rise to the ends of its interval, with the variance halfway, as in its strength."""
    t = float(stdtrit(_degrees_of_freedom(window, baseline), (1 + CONFIDENCE) / 2))
    shift = t**2 * window.slope / 4
    reach = math.sqrt(shift**2 + t**2 * (window.variance + baseline.variance))
    return shift - reach, shift + reach


def both_sides_active(
    on_a: NDArray[np.bool_], times: Floats, baseline: Estimate
) -> NDArray[np.bool_]:
    """A mask of the rows from times when both sides were active.

    Without it, one side's new stories would be compared with the other's old ones. A row is
    excluded if the other side has no row near it in time, and has either been silent ever since or
    for an improbably long run. This needs no record of outages, so it covers missing files as well
    as a dead feed.
    """
    place, edge = np.arange(len(times)), np.ones_like(on_a[..., :1])
    switches = on_a[..., 1:] != on_a[..., :-1]
    first = np.maximum.accumulate(np.concatenate([edge, switches], -1) * place, -1)
    ends = np.where(np.concatenate([switches, edge], -1), place, len(place))
    last = np.minimum.accumulate(ends[..., ::-1], -1)[..., ::-1]

    padded = np.concatenate([[-np.inf], times, [np.inf]])
    distance = np.minimum(times - padded[first], padded[last + 2] - times)
    others = np.where(on_a, baseline.units_b, baseline.units_a)
    near = distance <= np.clip(BASELINE_DAYS * DAY_S / others, *NEAR_S)
    chance = (last - first + 1) * np.log1p(-others / (baseline.units_a + baseline.units_b))
    return np.asarray(near | ((last < place[-1]) & (chance > np.log(OUTAGE_CHANCE))))


def who_moved(measure: Measure, window: UnitSums, baseline: UnitSums) -> tuple[bool, bool]:
    """Whether each side moved, judged by the rise with the other held at its baseline."""
    (a, b), (old_a, old_b) = window.sides(), baseline.sides()
    before, direction = measure.value(old_a, old_b), np.sign(measure.value(a, b))
    by_a = max(0, direction * (measure.value(a, old_b) - before))
    by_b = max(0, direction * (measure.value(old_a, b) - before))
    most = MAIN_MOVER_SHARE * (by_a + by_b)
    return bool(by_b <= most), bool(by_a <= most)


def axis(window: UnitSums) -> Floats:
    """The vector from side b's mean to side a's, along which quotes are ranked."""
    a, b = window.sides()
    return np.asarray(a.total / a.counts.sum() - b.total / b.counts.sum())


def _degrees_of_freedom(window: Estimate, baseline: Estimate) -> int:
    return min(window.units_a, window.units_b, baseline.units_a, baseline.units_b) - 1


def _z_for_regard(window: Estimate, baseline: Estimate) -> float:
    return float(stdtrit(_degrees_of_freedom(window, baseline), ndtr(Z_REGARD)))


def _regard_gap(a: Units, b: Units) -> float:
    return float(a.sums.sum() / a.counts.sum() - b.sums.sum() / b.counts.sum())


def _regard_gap_variance(a: Units, b: Units) -> Variance:
    return Variance(sum(mean_variance(side.counts, side.sums[:, 0]) for side in (a, b)), 0)


def _widening(gap: float, before: float) -> float:
    """How much a regard gap has widened. One that changes sign has widened from 0."""
    return abs(gap) - max(0, float(np.sign(gap)) * before)


# Minimum rises: about twice the usual divergence of CNN and Fox, and a third of a regard label.
DIVERGENCE = Measure(
    "divergence",
    polarization.divergence,
    polarization.sampling_variance,
    operator.sub,
    lambda window, baseline: Z_DIVERGENCE,
    0.005,
)
REGARD = Measure("regard", _regard_gap, _regard_gap_variance, _widening, _z_for_regard, 0.05)
MEASURES = {measure.name: measure for measure in (DIVERGENCE, REGARD)}
