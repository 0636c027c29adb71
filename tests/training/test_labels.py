import json
import re

import pytest

from polarwatch.inference.regard.examples import Example, Label
from polarwatch.records import InputError
from polarwatch.training.labels import parse_inline, read_examples, written_sentences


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
