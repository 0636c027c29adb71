from dataclasses import replace
from datetime import date
from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.analysis.spikes import (
    DIVERGENCE,
    REGARD,
    Z_DIVERGENCE,
    Estimate,
    UnitSums,
    both_sides_active,
    who_moved,
    window_tests,
)

TODAY = date(2020, 6, 30)
DIMS = 32
EAST, NORTH = np.eye(DIMS)[:2]


def mentions_of(seed, *, a_day=6, noise=0.07):
    """For 120 days, by age, the mentions of two sides that talk alike. Each has its own unit."""
    random = np.random.default_rng(seed)
    return {
        age: [
            (on_a, f"{age} {n} {on_a}", -86400 * age + 86400 * n / a_day, vector)
            for n, on_a in product(range(a_day), (True, False))
            for vector in [random.normal(0, noise, DIMS)]
        ]
        for age in range(120)
    }


def moved(mentions, shift, *, sides=(True,), ages=range(7)):
    return {
        age: [(a, u, t, v + shift * (a in sides and age in ages)) for a, u, t, v in day]
        for age, day in mentions.items()
    }


def by_window(mentions, measure=DIVERGENCE):
    def sums_on(day):
        return UnitSums.of(sorted(mentions.get((TODAY - day).days, []), key=lambda m: m[2]))

    return {test.window_days: test for test in window_tests(measure, TODAY, sums_on, {})}


def strongest(mentions, measure=DIVERGENCE):
    return max((test.strength for test in by_window(mentions, measure).values()), default=0)


def test_planted_shift_is_strong_and_inside_its_interval():
    week = by_window(moved(mentions_of(0), 0.3 * EAST))[7]
    assert week.strength > 1
    assert week.low < 0.3**2 / 2 < week.high


def test_error_of_a_rise_is_taken_halfway_up():
    baseline = Estimate(0.01, 3e-6, 200, 200)
    window = Estimate(0.03, 2e-6 + 0.001 * 0.03, 20, 20, slope=0.001)
    error = (2e-6 + 0.001 * 0.02 + 3e-6) ** 0.5
    assert DIVERGENCE.strength(window, baseline) == pytest.approx(0.02 / error / Z_DIVERGENCE)


@pytest.mark.parametrize("shift", [0.12, 0.15, 0.2, 0.3])
def test_interval_of_a_strong_rise_lies_above_zero(shift):
    tests = by_window(moved(mentions_of(1, a_day=8), shift * EAST)).values()
    strong = [test.low for test in tests if test.strength >= 1]
    assert min(strong) > 0


@pytest.mark.parametrize(("a_day", "windows"), [(8, {1, 7, 30}), (2, {7, 30}), (1, {30})])
def test_a_window_is_tested_once_each_side_has_eight_units(a_day, windows):
    assert by_window(mentions_of(0, a_day=a_day)).keys() == windows


def test_a_few_days_of_history_are_no_baseline():
    assert not by_window({age: day for age, day in mentions_of(0, a_day=20).items() if age < 6})


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_harmless_changes_are_not_strong(seed):
    usual, week = mentions_of(seed), range(7)
    busy, varied = mentions_of(seed + 10, a_day=60), mentions_of(seed + 20, noise=0.2)
    loud = {age: usual[age] + [(True, "loud", -86400 * age, EAST)] * 100 for age in week}
    news = moved(usual, 0.6 * NORTH, sides=(True, False), ages=range(5))
    dead = {age: [m for m in news[age] if m[0]] for age in range(5)}
    changes = [{age: busy[age] for age in week}, {age: varied[age] for age in week}, loud, dead]
    assert [strongest(usual | change) < 1 for change in changes] == [True] * 4


@pytest.mark.parametrize("ages", [range(7), range(20, 27), range(120)])
@pytest.mark.parametrize("rant", [NORTH, -EAST])
def test_loud_accounts_in_the_window_or_the_baseline_do_not_hide_a_spike(ages, rant):
    mentions = moved(mentions_of(0), 0.4 * EAST)
    for age, account in product(ages, ("loud", "louder")):
        mentions[age] += [(True, account, -86400 * age, rant / 2)] * 100
    week = by_window(mentions)[7]
    assert week.strength > 1
    assert week.low < 0.4**2 / 2 < week.high


@pytest.mark.parametrize(("count", "weight"), [(40, 40), (41, 2)])
def test_a_unit_keeps_its_weight_up_to_twenty_times_that_of_an_ordinary_one(count, weight):
    counts = [1, 1, 1, 2, 2, 2, 2, count]
    talk = UnitSums.of(
        (True, str(unit), 0, EAST) for unit, n in enumerate(counts) for _ in range(n)
    )
    side, _ = talk.sides()
    assert side.counts == pytest.approx([*counts[:-1], weight])
    assert side.sums[:, 0] == pytest.approx(side.counts)


def test_a_trifle_is_not_strong_however_sure():
    week = by_window(moved(mentions_of(0, a_day=20, noise=0.002), 0.05 * EAST))[7]
    assert week.low > 0
    assert week.strength == pytest.approx(0.05**2 / 2 / 0.005, rel=0.05)


@pytest.mark.parametrize(
    ("by_a", "by_b", "expected"),
    [(1, 0, (True, False)), (0, -1, (False, True)), (1, -1, (True, True))],
)
def test_the_side_that_was_shifted_is_the_one_that_moved(by_a, by_b, expected):
    mentions = moved(moved(mentions_of(0), 0.3 * by_a * EAST), 0.3 * by_b * EAST, sides=(False,))
    window, baseline = (
        UnitSums.join(UnitSums.of(mentions[age]) for age in ages)
        for ages in (range(7), range(7, 97))
    )
    assert who_moved(DIVERGENCE, window, baseline) == expected


def test_regard_gap_counts_units_and_not_mentions():
    a, b = np.random.default_rng(0).normal(size=(2, 10, 1))
    talk = UnitSums.of(
        (on_a, str(unit), 0, value)
        for on_a, side in ((True, a), (False, b))
        for unit, value in enumerate(side)
        for _ in range(5)
    )
    estimate = REGARD.estimate(UnitSums.join([talk, talk]))
    assert estimate.value == pytest.approx(a.mean() - b.mean())
    assert estimate.variance == pytest.approx((a.var(ddof=1) + b.var(ddof=1)) / 10)
    assert (estimate.units_a, estimate.units_b) == (10, 10)


@pytest.mark.parametrize(
    ("before", "now", "strong"),
    [(0, 0.3, True), (-0.1, -0.4, True), (0.3, -0.3, True), (0.4, 0.1, False), (0.4, -0.01, False)],
)
def test_only_a_regard_gap_that_widens_or_flips_is_strong(before, now, strong):
    window = Estimate(now, 0.02**2, 50, 50)
    assert (REGARD.strength(window, replace(window, value=before)) >= 1) == strong


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 9)), min_size=1, max_size=6))
def test_far_from_the_other_side_a_long_run_or_the_last_run_is_left_out(runs):
    on_a = np.array([side for side, length in runs for _ in range(length)])
    lengths = [len(list(run)) for _, run in groupby(on_a)]
    equal, daily = Estimate(0, 0, 100, 100), 86400.0 * np.arange(len(on_a))
    kept = [0.5**n > 0.01 for n in lengths[:-1] for _ in range(n)] + [False] * lengths[-1]
    assert list(both_sides_active(on_a, daily, equal)) == kept
    assert both_sides_active(on_a, daily / 86400, equal).all() == (len(lengths) > 1)
