import json
import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.inference.regard.examples import (
    Example,
    Label,
    parse_example,
    parse_inline,
    read_examples,
    written_sentences,
)
from polarwatch.inference.regard.swaps import GROUPS, PEOPLE, swap_names
from polarwatch.records import InputError


def test_inline_labels_become_offsets_and_tenths():
    assert parse_inline("[They](-6 -5 0) [say that](-5).") == Example(
        "They say that.",
        (Label(0, 4, "character", (-0.6, -0.5, 0)), Label(5, 13, "topic", (-0.5, None, None))),
        complete=True,
    )


def test_written_sentences_all_parse_and_leave_out_the_papers_example():
    train, dev = ({one.text for one in written_sentences(split)} for split in ("train", "dev"))
    assert len(train) >= 1500
    assert len(dev) >= 150
    assert not train & dev
    assert not [text for text in train if re.search("this to the (children|kids)", text.lower())]


def test_harm_and_aid_of_a_topic_are_masked():
    span = {"start": 0, "end": 3, "kind": "topic", "oppose_advocate": -1, "harmful_helpful": -1}
    (label,) = parse_example({"text": "war", "spans": [span]}).labels
    assert label.scores == (-1, None, None)


@pytest.mark.parametrize(
    ("kind", "extra", "complete"),
    [("topic", {}, True), ("topic", {"complete": False}, False), (None, {}, False)],
)
def test_unmarked_words_count_as_outside_only_in_a_complete_line(kind, extra, complete):
    fields = {"text": "war", "spans": [{"start": 0, "end": 3, "kind": kind}]} | extra
    assert parse_example(fields).complete is complete


@pytest.mark.parametrize(
    ("span", "message"),
    [
        ({"start": 2, "end": 9}, "not a part of a text of 6 characters"),
        ({"start": 3, "end": 6, "text": "they"}, "'hey', not 'they'"),
        ({"start": 2, "end": 6, "oppose_advocate": 5}, "oppose_advocate"),
        ({"start": 2, "end": 6, "kind": "person"}, "kind"),
        ({"start": 2}, "no spans.0.end"),
    ],
)
def test_a_bad_label_is_named_with_its_line(tmp_path, span, message):
    path = tmp_path / "labels.jsonl"
    path.write_text("\n" + json.dumps({"text": "😀 they", "spans": [span]}))
    with pytest.raises(InputError, match=f"labels.jsonl, line 2: .*{message}"):
        read_examples(path)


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


@given(st.integers())
def test_a_swap_takes_the_first_name_too_even_outside_the_labels(seed):
    example = parse_inline("Donald Trump said [it](-2), and Trump meant it.")
    swapped = swap_names(example, Random(seed), share=1)
    assert swapped.text in [f"{name} said it, and {name.split()[1]} meant it." for name in PEOPLE]
    assert swapped.text[swapped.labels[0].start : swapped.labels[0].end] == "it"
