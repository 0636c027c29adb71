import pytest

from polarwatch.inference.regard.examples import (
    parse_example,
)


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
