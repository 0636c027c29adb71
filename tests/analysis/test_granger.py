from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests
from statsmodels.tsa.stattools import adfuller, grangercausalitytests

from polarwatch.analysis.granger import LagTest, LeadLag, adjust_over_keywords, lead_lag
from polarwatch.periods import Grain, Period

TODAY = date(2025, 1, 1)


def series(values, grain=Grain.MONTH):
    period, by_period = Period.containing(grain, date(2010, 1, 1)), {}
    for value in values:
        by_period[period] = value
        period = Period(grain, period.last + timedelta(1))
    return by_period


def result_of(one, other, grain=Grain.MONTH, **options):
    return lead_lag(series(one, grain), series(other, grain), **{"today": TODAY} | options)


def noise(n=132, seed=0):
    return np.random.default_rng(seed).normal(size=(2, n))


def planted(n=132):
    leader, rest = noise(n + 3)
    return leader[3:], leader[:n] + rest[:n]


def assert_equals_statsmodels(result, broadcast, social):
    expected = []
    for columns in (social, broadcast), (broadcast, social):
        by_lag = grangercausalitytests(np.column_stack(columns), 12)
        expected += [by_lag[lag][0]["ssr_ftest"][:2] for lag in range(1, 13)]
    assert [(test.cause, test.lag) for test in result.tests] == [
        (cause, lag) for cause in ("broadcast", "social") for lag in range(1, 13)
    ]
    np.testing.assert_allclose([(t.f, t.p_value) for t in result.tests], expected, rtol=1e-8)


def test_f_and_p_equal_those_of_statsmodels():
    assert_equals_statsmodels(result_of(*planted()), *planted())


def test_only_the_series_with_a_unit_root_is_differenced():
    steps, level = noise()
    result = result_of(steps.cumsum(), level)
    assert [check.differences for check in result.stationarity] == [1, 0]
    expected = adfuller(steps.cumsum(), result_object=True).pvalue
    assert result.stationarity[0].adf_p_value == pytest.approx(expected)
    assert_equals_statsmodels(result, steps[1:], level[1:])


def test_twice_summed_noise_is_differenced_twice():
    steps, level = noise()
    assert_equals_statsmodels(result_of(steps.cumsum().cumsum(), level), steps[2:], level[2:])


@pytest.mark.parametrize("grain", [Grain.MONTH, Grain.WEEK, Grain.DAY])
def test_planted_lead_is_found_with_its_direction_and_lag(grain):
    leader, follower = planted()
    result = result_of(follower, leader, grain)
    assert [(lead.cause, lead.lag) for lead in result.leads] == [("social", 3)]
    assert result.verdict.startswith(f"social forecasts broadcast at a lag of 3 {grain}s")


def test_feedback_is_a_lead_in_both_directions():
    one, other = noise()
    for t in range(2, len(one)):
        one[t] += 0.7 * other[t - 2]
        other[t] += 0.7 * one[t - 1]
    leads = {lead.cause: lead.lag for lead in result_of(one, other).leads}
    assert leads == {"broadcast": 1, "social": 2}


@pytest.mark.slow
def test_independent_series_get_no_verdict_and_at_least_the_bonferroni_factor():
    result = result_of(*noise())
    assert result.verdict == "no lead found in either direction"
    for test in (*result.tests, *result_of(*planted()).tests):
        assert min(1, 24 * test.p_value) <= test.p_adjusted <= 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("grain", "shared"),
    [
        (Grain.DAY, 1.5 * (np.arange(132) % 7 < 2) * np.array([[1], [2]])),
        (Grain.MONTH, 1.5 * np.sin(np.arange(132) * np.pi / 6 + np.array([[0], [1]]))),
        (Grain.MONTH, 12 * (np.arange(132) == np.array([[60], [64]]))),
    ],
    ids=["weekends", "seasons", "one spike each"],
)
def test_what_fools_the_plain_test_is_no_lead(grain, shared):
    result = result_of(*(noise() + shared), grain)
    assert min(test.p_value for test in result.tests) * 24 < 0.05
    assert result.leads == ()


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1e-4, 0.2)])
def test_units_do_not_change_the_result(scale, offset):
    leader, follower = planted()
    assert_equals_statsmodels(result_of(leader * scale + offset, follower), leader, follower)


@pytest.mark.parametrize("gap", [None, float("nan"), "absent"])
def test_periods_are_never_joined_across_a_missing_period(gap):
    leader, follower = planted()
    gappy = series([*leader[:100], gap, *leader[101:]])
    gappy = {period: value for period, value in gappy.items() if value != "absent"}
    result = lead_lag(gappy, series(follower), today=TODAY)
    assert (result.periods[0].label, result.periods[-1].label) == ("2010-01", "2018-04")
    assert_equals_statsmodels(result, leader[:100], follower[:100])


def test_latest_run_that_is_long_enough_is_tested_though_an_earlier_one_is_longer():
    leader, follower = planted()
    gappy = series([*leader[:70], None, *leader[71:125], None, *leader[126:]])
    result = lead_lag(gappy, series(follower), today=TODAY)
    assert (result.periods[0].label, result.periods[-1].label) == ("2015-12", "2020-05")
    assert_equals_statsmodels(result, leader[71:125], follower[71:125])


def test_series_are_paired_by_period_not_by_position():
    leader, follower = planted()
    late = dict(reversed(list(series(follower).items())[10:]))
    result = lead_lag(series(leader), late, today=TODAY)
    assert_equals_statsmodels(result, leader[10:], follower[10:])


@pytest.mark.parametrize(
    ("today", "last"), [(date(2020, 12, 31), "2020-11"), (date(2021, 1, 1), "2020-12")]
)
def test_unfinished_period_is_left_out(today, last):
    assert result_of(*noise(), today=today).periods[-1].label == last


@pytest.mark.parametrize(
    ("one", "other", "reason"),
    [
        ([], [], "no finished period has both values"),
        ([None] * 132, noise()[1], "no finished month has both values"),
        (*noise(34), "needs 14 more months (has 34 of 48)"),
        (*noise(47), "needs 1 more month (has 47 of 48)"),
        (
            np.where(np.arange(132) % 40 == 39, np.nan, noise()[0]),
            noise()[1],
            "needs 36 more months in a row (has 12 of 48 from 2020-01, after 3 breaks)",
        ),
        ([0.0] * 132, noise()[1], "broadcast is constant"),
        (noise()[0], [0.1] * 132, "social is constant"),
        (np.arange(132) / 10, noise()[1], "broadcast "),
        ([0.0] * 131 + [1.0], noise()[1], ""),
        ([0.0, 1.0] * 66, noise()[1], "degenerate"),
        (noise()[0], noise()[0], "copies the other"),
        (noise()[0][3:], noise()[0][:-3], "the fit at lag 3 is degenerate"),
        (noise()[0].cumsum().cumsum().cumsum(), noise()[1], "broadcast is not stationary"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_untestable_series_give_a_reason_and_no_p_value(one, other, reason):
    result = result_of(one, other)
    assert reason in result.reason
    assert result.verdict == f"not tested: {result.reason}"
    assert result.tests == result.leads == result.stationarity == ()


def test_periods_of_different_lengths_give_a_reason():
    one, other = noise()
    result = lead_lag(series(one), series(other, Grain.WEEK), today=TODAY)
    assert result.reason == "the periods differ in length: month and week"


def test_the_stated_number_of_periods_is_enough():
    assert len(result_of(*noise(48)).tests) == 24
    assert len(result_of(*noise(21), max_lag=3).tests) == 6


@pytest.mark.slow
@given(st.lists(st.tuples(*[st.sampled_from([0.0, 1.0]) | st.floats()] * 2), min_size=18))
@pytest.mark.filterwarnings("error")
def test_any_values_give_either_a_reason_or_valid_p_values(pairs):
    result = result_of(*zip(*pairs, strict=True), max_lag=2)
    assert bool(result.reason) != bool(result.tests)
    assert all(0 <= test.p_value <= test.p_adjusted <= 1 for test in result.tests)


def with_adjusted(*p_values):
    tests = (LagTest("a", "b", lag, 1, p / 24, p) for lag, p in enumerate(p_values, 1))
    return LeadLag(tests=tuple(tests))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_adjustment_over_keywords_is_benjamini_hochberg(p_values):
    results = {key: with_adjusted(1.0, p) for key, p in enumerate(p_values)}
    adjusted = adjust_over_keywords(results | {"thin": LeadLag(reason="too short")})
    expected = multipletests(p_values, method="fdr_bh")[1]
    assert [adjusted[key].tests[1].p_adjusted for key in results] == pytest.approx(expected)
    assert adjusted["thin"].reason == "too short"


def test_marginal_lead_among_nine_keywords_is_withdrawn_and_a_strong_one_stays():
    results = {key: with_adjusted(1.0) for key in range(7)}
    results |= {"marginal": with_adjusted(0.03), "strong": with_adjusted(0.001, 0.01)}
    adjusted = adjust_over_keywords(results)
    assert adjusted["marginal"].leads == ()
    assert [test.significant for test in adjusted["strong"].tests] == [True, False]
    assert adjusted["strong"].tests[0].p_value == 0.001 / 24


def test_adjusting_only_untested_keywords_changes_nothing():
    results = {"thin": LeadLag(reason="too short")}
    assert adjust_over_keywords(results) == results
