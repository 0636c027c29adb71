import tracemalloc
from dataclasses import replace
from datetime import date
from itertools import combinations, compress, product
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from polarwatch.analysis import polarization, series, unit_sums
from polarwatch.analysis.polarization import Units, scores
from polarwatch.periods import Grain, Period

JUNE = Period(Grain.MONTH, date(2019, 6, 1))


def side(random, sizes, shift=0.0, dims=6):
    """Each unit's vectors: they share a mean, and the unit's own subject."""
    units = [1 + random.normal(size=dims) + random.normal(size=(size, dims)) for size in sizes]
    units = [vectors + np.eye(dims)[0] * shift for vectors in units]
    return [vectors / np.linalg.norm(vectors, axis=1, keepdims=True) for vectors in units]


def summed(units):
    return Units.of((f"show:{u}", vector) for u, rows in enumerate(units) for vector in rows)


def brute_sp(a, b):
    return np.mean([1 - x @ y for x, y in product(np.concatenate(a), np.concatenate(b))])


def brute_divergence(a, b):
    spreads = [
        np.mean([1 - x @ y for u, v in combinations(units, 2) for x, y in product(u, v)])
        for units in (a, b)
    ]
    return brute_sp(a, b) - np.mean(spreads)


sizes = st.lists(st.integers(1, 4), min_size=3, max_size=6)


@given(st.integers(0, 2**32), sizes, sizes)
def test_closed_forms_equal_brute_force_over_all_pairs(seed, sizes_a, sizes_b):
    random = np.random.default_rng(seed)
    a, b = side(random, sizes_a), side(random, sizes_b, shift=1)
    assert polarization.sp(summed(a), summed(b)) == pytest.approx(brute_sp(a, b))
    assert polarization.divergence(summed(a), summed(b)) == pytest.approx(brute_divergence(a, b))


@given(st.integers(0, 2**32), sizes, sizes, st.sampled_from([4, 40]))
def test_variance_equals_its_formula_in_both_forms(seed, sizes_a, sizes_b, dims):
    random = np.random.default_rng(seed)
    sides = side(random, sizes_a, dims=dims), side(random, sizes_b, 1, dims)
    means, n = [np.concatenate(own).mean(0) for own in sides], [sum(sizes_a), sum(sizes_b)]
    gap = (means[0] - means[1]) / np.linalg.norm(means[0] - means[1])
    null, slope, residuals = 0, 0, []
    for own, mean, count in zip(sides, means, n, strict=True):
        r = [(unit - mean).sum(0) / (1 - len(unit) / count) ** 0.5 for unit in own]
        pairs = count**2 - sum(len(unit) ** 2 for unit in own)
        null += sum((x @ y) ** 2 for x, y in combinations(r, 2)) / pairs**2
        slope += 2 * sum((x @ gap) ** 2 for x in r) / count**2
        residuals.append(r)
    null += sum((x @ y) ** 2 for x, y in product(*residuals)) / (n[0] * n[1]) ** 2
    with patch.object(polarization, "_BLOCK_UNITS", 4):
        variance = polarization.sampling_variance(*map(summed, sides))
    assert (variance.at(-1), variance.at(0.5)) == pytest.approx((null, null + slope / 2))


def test_interval_ends_where_the_test_begins_to_reject():
    random = np.random.default_rng(8)
    a, b = summed(side(random, [2] * 60)), summed(side(random, [2] * 60, shift=3))
    (low, high), estimate = polarization.interval(a, b), polarization.divergence(a, b)
    permuted = np.sort(polarization.permuted_divergences(a, b))
    growth = stats.t.ppf(0.975, 118) ** 2 * polarization.sampling_variance(a, b).slope
    assert (estimate - low) ** 2 == pytest.approx(permuted[974] ** 2 + growth * low)
    assert (high - estimate) ** 2 == pytest.approx(permuted[24] ** 2 + growth * high)


@given(st.integers(0, 2**32), sizes, sizes, st.floats(0, 8))
def test_interval_is_above_zero_just_when_the_test_rejects(seed, sizes_a, sizes_b, shift):
    random = np.random.default_rng(seed)
    sides = [("a", summed(side(random, sizes_a))), ("b", summed(side(random, sizes_b, shift)))]
    (score,) = scores("k", "m", JUNE, sides)
    assert (score.low > 0) == (score.p_value <= 0.05)
    assert score.low < score.divergence < score.high
    assert score.high > 0


@given(st.integers(0, 2**32), sizes, sizes)
def test_separation_equals_holding_out_the_units_of_each_pair(seed, sizes_a, sizes_b):
    random = np.random.default_rng(seed)
    a, b = side(random, sizes_a), side(random, sizes_b, shift=1)

    def mean_without(units, held):
        return np.concatenate(units[:held] + units[held + 1 :]).mean(0)

    right = [
        (x - y) @ (mean_without(a, u) - mean_without(b, v)) > 0
        for u, v in product(range(len(a)), range(len(b)))
        for x, y in product(a[u], b[v])
    ]
    assert polarization.separation(summed(a), summed(b)) == pytest.approx(np.mean(right))


def test_sides_that_say_one_and_the_same_thing_are_not_apart():
    same = summed([np.full((size, 3), 3**-0.5) for size in (1, 2, 3, 4, 5, 6)])
    (score,) = scores("k", "m", JUNE, [("a", same), ("b", same)])
    assert (score.p_value, score.separation) == (1, 0.5)
    assert score.low <= 0 <= score.high < 1e-9


def test_sums_alone_give_all_but_separation():
    random = np.random.default_rng(7)
    whole = [(name, summed(side(random, [2] * 5))) for name in "ab"]
    bare = [(name, Units(units.counts, units.sums, units.names)) for name, units in whole]
    (full,), (score,) = scores("k", "m", JUNE, whole), scores("k", "m", JUNE, bare)
    assert score == replace(full, separation=None) != full


@pytest.mark.parametrize("dims", [4, 40])
def test_each_permutation_equals_shuffling_the_units_themselves(dims, monkeypatch):
    """With fewer dimensions than units, in blocks that end within a byte; and with more."""
    monkeypatch.setattr(polarization, "_BLOCK_UNITS", 5)
    random = np.random.default_rng(3)
    a, b = side(random, [1, 2, 3] * 4, dims=dims), side(random, [2, 1] * 3, 1, dims)
    on_a = np.tile(np.arange(18) < 12, (999, 1))
    on_a = np.random.default_rng(polarization.SEED).permuted(on_a, axis=1)[::100]
    expected = [
        brute_divergence(list(compress(a + b, chosen)), list(compress(a + b, ~chosen)))
        for chosen in on_a
    ]
    assert polarization.permuted_divergences(summed(a), summed(b))[::100] == pytest.approx(expected)


def test_period_holds_one_float32_sum_for_each_account(monkeypatch):
    monkeypatch.setattr(unit_sums, "MOST_IN_FLOAT64", 100)
    year, vector = Period(Grain.YEAR, date(2019, 1, 1)), np.ones(768, np.float32)

    def peak_bytes(accounts_a_day):
        def vectors_on(day):
            return (("a", f"account:{day}:{number}", vector) for number in range(accounts_a_day))

        tracemalloc.start()
        [(_, score)] = series.score_periods("k", "m", "ab", [year], set(year.days), vectors_on)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert score.units_a == 365 * accounts_a_day
        return peak

    assert (peak_bytes(30) - peak_bytes(10)) / (365 * 20) < 4_500


def test_units_of_two_kinds_are_mixed():
    assert polarization.unit_kind(["account:x:ann", "account:anon-1"]) == "accounts"
    assert polarization.unit_kind(["url:https://example.org", "hour:2019-06-01T00"]) == "mixed"


def test_year_is_read_once_and_sampled_from_all_of_its_days(monkeypatch):
    monkeypatch.setattr(unit_sums, "SAMPLE_SIZE", 300)
    year, read = Period(Grain.YEAR, date(2019, 1, 1)), []

    def vectors_on(day):
        """Side b is the same as a until June, and then wholly apart."""
        read.append(day)
        for name, number in product("ab", range(4)):
            yield name, f"show:{day}:{number}", np.eye(2)[int(name == "b" and day.month > 6)]

    [(_, score)] = series.score_periods("k", "m", "ab", [year], set(year.days), vectors_on)
    assert read == list(year.days)
    assert (score.units_a, score.n_b) == (4 * 365, 4 * 365)
    assert score.separation == pytest.approx(0.75, abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("dims", [4, 40])
def test_p_value_is_near_that_of_trying_every_deal(dims):
    random = np.random.default_rng(1)
    a, b = side(random, [1, 3, 2, 1], dims=dims), side(random, [2, 2, 1, 4, 1], 1, dims)
    units, seen = a + b, brute_divergence(a, b)
    deals = [
        brute_divergence([units[i] for i in on_a], [units[i] for i in range(9) if i not in on_a])
        for on_a in combinations(range(9), 4)
    ]
    exact = np.mean(np.array(deals) >= seen - 1e-12)
    assert polarization.p_value(summed(a), summed(b)) == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize("dims", [4, 40])
@pytest.mark.parametrize("largest", [300.0, 20_000.0])
def test_p_value_keeps_its_ties_when_units_differ_greatly_in_size(dims, largest):
    random = np.random.default_rng(6)
    for _ in range(20):
        counts = random.choice([1.0, largest], 5)
        sums = counts[:, None] * np.concatenate(side(random, [1] * 5, dims=dims))
        deals = [
            [Units(counts[rows], sums[rows]) for rows in (on_a, ~on_a)]
            for on_a in (np.isin(range(5), pair) for pair in combinations(range(5), 2))
        ]
        a, b = max(deals, key=lambda deal: polarization.divergence(*deal))
        assert polarization.p_value(a, b) == pytest.approx(1 / len(deals), abs=0.03)
        assert polarization.p_value(b, a) == pytest.approx(1 / len(deals), abs=0.03)


@pytest.mark.slow
def test_interval_covers_the_true_divergence():
    random = np.random.default_rng(2)
    means = [np.concatenate(side(random, [1] * 40_000, shift)).mean(0) for shift in (0, 2)]
    truth = np.square(means[0] - means[1]).sum() / 2
    intervals = [
        polarization.interval(summed(side(random, [3] * 30)), summed(side(random, [2] * 40, 2)))
        for _ in range(300)
    ]
    assert 0.92 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.99


@pytest.mark.parametrize(
    ("units", "filled"),
    [(0, []), (1, ["sp"]), (2, ["sp", "divergence", "p_value"])],
)
def test_score_without_enough_data_is_empty(units, filled):
    random = np.random.default_rng(3)
    sides = [("a", summed(side(random, [2] * units))), ("b", summed(side(random, [2] * 9)))]
    (score,) = scores("police", "broadcast", JUNE, sides)
    assert (score.period, score.n_a, score.n_b) == ("2019-06", 2 * units, 18)
    assert (score.units_a, score.units_b, score.unit_kind) == (units, 9, "show-days")
    names = ["sp", "divergence", "low", "high", "p_value", "separation"]
    assert [name for name in names if getattr(score, name) is not None] == filled


def test_three_sides_are_compared_in_pairs():
    random = np.random.default_rng(4)
    sides = [(name, summed(side(random, [1, 2, 3]))) for name in "abc"]
    pairs = [score.side_a + score.side_b for score in scores("k", "m", JUNE, sides)]
    assert pairs == ["ab", "ac", "bc"]


@pytest.mark.slow
def test_one_side_split_at_random_is_seldom_called_polarized():
    random = np.random.default_rng(5)
    halves = [[summed(side(random, random.integers(1, 9, 12))) for _ in "ab"] for _ in range(500)]
    assert np.mean([polarization.p_value(a, b) <= 0.05 for a, b in halves]) <= 0.08
