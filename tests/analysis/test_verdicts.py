import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from polarwatch.analysis.verdicts import Verdict, verdicts
from polarwatch.results import Score


def score(p_value, low=0.001):
    return Score("k", "m", "2020", "a", "b", 9, 9, low=low, p_value=p_value)


def labels(scores):
    return [verdict.label for verdict in verdicts(scores)]


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=30))
def test_adjusted_p_values_equal_scipys(thousandths):
    p_values = [number / 1000 for number in thousandths]
    adjusted = [verdict.p_adjusted for verdict in verdicts(list(map(score, p_values)))]
    assert adjusted == pytest.approx(false_discovery_control(p_values))


def test_row_that_is_apart_alone_is_not_among_many_that_are_alike():
    assert labels([score(0.02)]) == ["apart"]
    assert labels([score(0.02), score(0.5, -1), score(0.7, -1)]) == ["no clear gap"] * 3


def test_rows_without_an_interval_do_not_count_as_tests():
    thin = Verdict("too little data")
    assert verdicts([None, score(0.3, None), score(0.05)]) == [thin, thin, Verdict("apart", 0.05)]


def test_row_exactly_at_the_level_is_apart():
    assert labels([score(0.035)] * 7 + [score(1, -1)] * 3).count("apart") == 7


def test_sealed_interval_that_spans_zero_is_not_apart():
    assert labels([score(0.006, low=-0.001)]) == ["no clear gap"]
