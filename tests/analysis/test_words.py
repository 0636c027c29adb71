import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.analysis.words import distinguishing_words

texts = st.lists(st.lists(st.sampled_from(["tax", "flood", "the", "vote"])).map(" ".join))


def test_z_is_the_weighted_log_odds_ratio():
    (word,), _ = distinguishing_words(["hoax vote"] * 100, ["flood vote"] * 100)
    prior = 500 * 100 / 400
    difference = math.log((100 + prior) / (600 - prior)) - math.log(prior / (700 - prior))
    assert word.word == "hoax"
    assert word.z == pytest.approx(difference / math.sqrt(1 / (100 + prior) + 1 / prior))


def test_keyword_links_handles_and_one_loud_text_are_not_listed():
    a = ["Climate HOAX, @bob says https://example.org/scam"] * 30 + ["rant " * 500]
    b = ["the flood, she says"] * 30
    words, _ = distinguishing_words(a, b, leave_out=["climate change"])
    assert [one.word for one in words] == ["hoax"]


@given(texts, texts)
def test_swapping_the_groups_swaps_the_lists_and_no_word_is_in_both(a, b):
    of_a, of_b = distinguishing_words(a, b)
    assert distinguishing_words(b, a) == (of_b, of_a)
    assert not {one.word for one in of_a} & {one.word for one in of_b}
    assert distinguishing_words(a, a) == ([], [])
