from random import Random

from hypothesis import given
from hypothesis import strategies as st

from polarwatch.training.labels import parse_inline
from polarwatch.training.swaps import GROUPS, PEOPLE, swap_names


@given(st.integers())
def test_a_swap_renames_every_mention_and_keeps_labels_on_their_words(seed):
    example = parse_inline(
        "[Senator Vale](-5 -5 0) hurt [farmers](3 0 -5), and [Vale](-5 0 0) knows [it](-3)."
    )
    swapped = swap_names(example, Random(seed), share=1)
    titled, group, surname, it = (swapped.text[one.start : one.end] for one in swapped.labels)
    assert swapped.text == f"Senator {surname} hurt {group}, and {surname} knows it."
    assert (titled, it) == (f"Senator {surname}", "it")
    assert surname in [person.split()[1] for person in PEOPLE]
    assert group in GROUPS
    assert [one.scores for one in swapped.labels] == [one.scores for one in example.labels]


def test_the_parties_often_change_places():
    example = parse_inline("[Senate Republicans](-5 -5 0) blocked [Democrats](5 0 -3).")
    texts = [swap_names(example, Random(seed), share=1).text for seed in range(400)]
    assert 75 < texts.count("Senate democrats blocked republicans.") < 130  # a quarter


@given(st.integers())
def test_a_swap_takes_the_first_name_too_even_outside_the_labels(seed):
    example = parse_inline("Donald Trump said [it](-2), and Trump meant it.")
    swapped = swap_names(example, Random(seed), share=1)
    assert swapped.text in [f"{name} said it, and {name.split()[1]} meant it." for name in PEOPLE]
    assert swapped.text[swapped.labels[0].start : swapped.labels[0].end] == "it"
