from datetime import date
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.analysis import polarization
from polarwatch.analysis.polarization import Units, scores
from polarwatch.periods import Grain, Period

JUNE = Period(Grain.MONTH, date(2019, 6, 1))


def side(random, sizes, shift=0.0, dims=6):
    """Each unit's vectors: they share a mean, and the unit's own subject."""
    units = [1 + random.normal(size=dims) + random.normal(size=(size, dims)) for size in sizes]
    units = [vectors + np.eye(dims)[0] * shift for vectors in units]
    return [vectors / np.linalg.norm(vectors, axis=1, keepdims=True) for vectors in units]


def summed(units):
    return Units.gather((f"{u:06}", 1, vector) for u, rows in enumerate(units) for vector in rows)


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
    jackknife = sum(
        (len(own) - 1)
        * np.var([brute_divergence(own[:i] + own[i + 1 :], other) for i in range(len(own))])
        for own, other in ((a, b), (b, a))
    )
    assert polarization.variance(summed(a), summed(b)) == pytest.approx(jackknife)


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
    names = ["sp", "divergence", "low", "high", "p_value"]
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
