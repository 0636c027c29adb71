"""Whether the past of one series helps to forecast another: Granger tests, and a verdict."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import TypeVar

import numpy as np
from scipy import special, stats
from statsmodels.tools.sm_exceptions import SingularMatrixWarning
from statsmodels.tsa.stattools import adfuller
from statsmodels.tsa.tsatools import lagmat

from polarwatch.analysis.polarization import Floats
from polarwatch.periods import Grain, Period
from polarwatch.wording import count

MAX_LAG = 12  # the paper's
LEVEL = 0.05  # of the ADF test, and of a verdict after its adjustments
MAX_DIFFERENCES = 2  # more than any series of scores or counts should need
# Periods needed on top of three per lag: for differencing, the constant, seasonality and the error.
SPARE_PERIODS = 12
HARMONICS = 3  # enough for any pattern of weekdays, and for the seasons
_CYCLE = {Grain.DAY: 7, Grain.WEEK: 365.25 / 7, Grain.MONTH: 12}  # in periods
_ROUNDING = 1e-12  # a relative spread below this is floating-point error

Values = Mapping[Period, float | None]  # None, NaN and an absent key all mean a missing period
Key = TypeVar("Key")


@dataclass(frozen=True)
class LagTest:
    """Whether the last `lag` periods of `cause` improve a forecast of `effect` from its own."""

    cause: str
    effect: str
    lag: int
    f: float
    p_value: float  # unadjusted, as in the paper's table
    p_adjusted: float

    @property
    def significant(self) -> bool:
        return self.p_adjusted < LEVEL


@dataclass(frozen=True)
class Stationarity:
    name: str
    adf_p_value: float  # of the series as given
    differences: int


@dataclass(frozen=True)
class LeadLag:
    """Either the tests, or the reason why there are none."""

    periods: tuple[Period, ...] = ()  # the unbroken run that was tested
    stationarity: tuple[Stationarity, ...] = ()
    tests: tuple[LagTest, ...] = ()
    reason: str | None = None

    @property
    def leads(self) -> tuple[LagTest, ...]:
        """Each direction's significant lag with the largest F, strongest first.

        Lags beyond the true one have similar p-values, but F falls with each needless lag.
        """
        best: dict[str, LagTest] = {}
        for test in sorted(self.tests, key=lambda test: -test.f):
            if test.significant:
                best.setdefault(test.cause, test)
        return tuple(best.values())

    @property
    def verdict(self) -> str:
        if self.reason:
            return f"not tested: {self.reason}"
        leads = [
            f"{lead.cause} forecasts {lead.effect} at a lag of "
            f"{count(lead.lag, self.periods[0].grain)} (adjusted p = {lead.p_adjusted:.2g})"
            for lead in self.leads
        ]
        return ", and ".join(leads) or "no lead found in either direction"


class _Untestable(Exception):
    """The message is the reason."""


def lead_lag(
    one: Values,
    other: Values,
    *,
    today: date,
    names: tuple[str, str] = ("broadcast", "social"),
    max_lag: int = MAX_LAG,
) -> LeadLag:
    """Test both directions on the latest unbroken run of finished periods that is long enough.

    No values make this raise: those that cannot be tested give a result with a `reason`.
    """
    if names[0] == names[1] or max_lag < 1:
        raise ValueError(f"needs two different names and a positive lag, not {names}, {max_lag}")
    try:
        periods = _latest_run(_shared_periods(one, other, today), 3 * max_lag + SPARE_PERIODS)
        first, first_check = _stationary(np.array([one[p] for p in periods], float), names[0])
        second, second_check = _stationary(np.array([other[p] for p in periods], float), names[1])
        length = min(len(first), len(second))
        first, second = first[-length:], second[-length:]
        calendar = _calendar(length, periods[0].grain)
        tests = (
            *_test_direction(first, second, names, calendar, max_lag),
            *_test_direction(second, first, (names[1], names[0]), calendar, max_lag),
        )
    except _Untestable as error:
        return LeadLag(reason=str(error))
    return LeadLag(tuple(periods), (first_check, second_check), tests)


def adjust_over_keywords(results: Mapping[Key, LeadLag]) -> dict[Key, LeadLag]:
    """Apply Benjamini–Hochberg, once, to results of `lead_lag` that are read together.

    A result counts by its smallest adjusted p-value, and its others rise in proportion.
    Results that were not tested do not count.
    """
    smallest = {
        key: max(min(test.p_adjusted for test in result.tests), np.finfo(float).tiny)
        for key, result in results.items()
        if result.tests
    }
    adjusted = dict(results)
    raised = stats.false_discovery_control(list(smallest.values()))
    for (key, before), after in zip(smallest.items(), raised, strict=True):
        factor = float(after / before)
        tests = (replace(t, p_adjusted=min(1.0, t.p_adjusted * factor)) for t in results[key].tests)
        adjusted[key] = replace(results[key], tests=tuple(tests))
    return adjusted


def _shared_periods(one: Values, other: Values, today: date) -> list[Period]:
    grains = sorted({period.grain for period in (*one, *other)})
    if len(grains) > 1:
        raise _Untestable(f"the periods differ in length: {' and '.join(grains)}")
    if Grain.ROLLING in grains:
        raise _Untestable("rolling windows overlap; use days, weeks or months")
    shared = [
        period
        for period in sorted(one.keys() & other.keys())
        if period.last < today and _is_number(one[period]) and _is_number(other[period])
    ]
    if not shared:
        raise _Untestable(f"no finished {grains[0] if grains else 'period'} has both values")
    return shared


def _is_number(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _latest_run(periods: list[Period], needed: int) -> list[Period]:
    runs = [periods[:1]]
    for period in periods[1:]:
        if (period.first - runs[-1][-1].last).days > 1:
            runs.append([])
        runs[-1].append(period)
    for run in reversed(runs):
        if len(run) >= needed:
            return run
    grain, latest = periods[0].grain, runs[-1]  # only the latest run can still grow
    lacking = f"needs {count(needed - len(latest), f'more {grain}')}"
    if len(runs) == 1:
        raise _Untestable(f"{lacking} (has {len(latest)} of {needed})")
    raise _Untestable(
        f"{lacking} in a row (has {len(latest)} of {needed} from "
        f"{latest[0].label}, after {count(len(runs) - 1, 'break')})"
    )


def _stationary(values: Floats, name: str) -> tuple[Floats, Stationarity]:
    """Difference until the ADF test rejects a unit root. The scale is lost; no test needs it."""
    values = values / (np.abs(values).max() or 1)
    p_values = []
    for differences in range(MAX_DIFFERENCES + 1):
        if values.std() < _ROUNDING:
            shape = "changes by a fixed rule, with no noise" if differences else "is constant"
            raise _Untestable(f"{name} {shape}")
        scaled = (values - values.mean()) / values.std()
        with (  # both warn of an exact fit, for which the F-tests give a reason
            warnings.catch_warnings(action="ignore", category=SingularMatrixWarning),
            np.errstate(all="ignore"),
        ):
            p_values.append(float(adfuller(scaled, result_object=True).pvalue))
        if p_values[-1] < LEVEL:
            return scaled, Stationarity(name, p_values[0], differences)
        values = np.diff(values)
    raise _Untestable(f"{name} is not stationary, even after {MAX_DIFFERENCES} differences")


def _calendar(length: int, grain: Grain) -> Floats:
    """Columns for a constant, a straight trend, and the cycle of the week or year."""
    columns = [np.ones(length), np.linspace(-1, 1, length)]
    if grain in _CYCLE:
        angles = np.outer(np.arange(1, HARMONICS + 1), np.arange(length)) * math.tau / _CYCLE[grain]
        columns += [*np.sin(angles), *np.cos(angles)]
    return np.column_stack(columns)


def _test_direction(
    cause: Floats, effect: Floats, names: tuple[str, str], calendar: Floats, max_lag: int
) -> list[LagTest]:
    """The paper's test at each lag, with a robustness check.

    The plain test mistakes a shared trend, a shared cycle or two outliers for a lead. So it is
    repeated on ranks, controlling for trend and season, and the larger p is Bonferroni-adjusted.
    """
    ranked = _normal_scores(cause), _normal_scores(effect)
    tests = []
    for lag in range(1, max_lag + 1):
        if not (plain := _f_test(cause, effect, lag, calendar[:, :1])):
            raise _Untestable(
                f"the fit at lag {lag} is degenerate: a series hardly varies, "
                "repeats itself exactly, or copies the other"
            )
        f, p_value = plain
        adjusted = p_value * 2 * max_lag
        if adjusted < 1:
            robust = _f_test(*ranked, lag, calendar)
            adjusted = max(adjusted, robust[1] * 2 * max_lag) if robust else 1.0
        tests.append(LagTest(*names, lag, f, p_value, min(1.0, adjusted)))
    return tests


def _normal_scores(values: Floats) -> Floats:
    return np.asarray(special.ndtri(stats.rankdata(values) / (len(values) + 1)))


def _f_test(cause: Floats, effect: Floats, lag: int, fixed: Floats) -> tuple[float, float] | None:
    """F and p, or None where they are undefined.

    With a constant for `fixed` this is statsmodels' `ssr_ftest`, which takes no other columns.
    """
    target = effect[lag:]
    own = np.hstack([fixed[lag:], lagmat(effect, lag, trim="both")])
    joint = np.hstack([own, lagmat(cause, lag, trim="both")])
    without, within = (np.linalg.lstsq(design, target, _ROUNDING)[1] for design in (own, joint))
    if not within.size or within[0] < _ROUNDING:  # lstsq gives no sum for dependent columns
        return None
    spare = joint.shape[0] - joint.shape[1]
    f = max(0.0, float((without[0] - within[0]) / lag / (within[0] / spare)))
    return f, float(special.fdtrc(lag, spare, f))
