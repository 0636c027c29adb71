import gzip
import json
import zlib

import pytest

from polarwatch.inference.regard.examples import Label
from polarwatch.records import InputError, Record, Span
from recipes import passages
from recipes.passages import Stand, labelled_ids, rows, set_aside_passages, training_passages
from recipes.sides import sign_figures
from recipes.targets import TARGETS

TWEET = {"id": "7", "time": "2021-01-01T00:00:00Z", "medium": "social", "source": "democrat"}


def write_corpora(folder, text):
    (folder / "unfiltered").mkdir()
    for name in passages.CORPORA:
        line = json.dumps(TWEET | {"text": text})
        (folder / f"{name}.jsonl.gz").write_bytes(gzip.compress(line.encode()))


@pytest.fixture
def one_label(tmp_path, monkeypatch):
    checksum = zlib.crc32(b"They & their wall")
    (tmp_path / "train.txt").write_text(f"7|{checksum:08x}|0 4 -6 -5 0|13 17 -7\n")
    monkeypatch.setattr(passages, "LABELS", tmp_path)


@pytest.mark.usefixtures("one_label")
def test_labels_are_placed_in_the_cleaned_text(tmp_path):
    write_corpora(tmp_path, "They &amp; their wall https://t.co/x")
    (example,) = training_passages(tmp_path)
    assert example.text == "They & their wall"
    assert example.labels == (
        Label(0, 4, "character", (-0.6, -0.5, 0)),
        Label(13, 17, "topic", (-0.7, None, None)),
    )


@pytest.mark.usefixtures("one_label")
def test_labels_are_refused_for_another_text(tmp_path):
    write_corpora(tmp_path, "We & our bridge")
    with pytest.raises(InputError, match="7 is not the text that was labelled"):
        list(training_passages(tmp_path))


def test_signs_are_counted_where_both_labels_agree_on_a_stand():
    class AlwaysInFavour:
        def score(self, texts, spans):
            return [[Span(0, 1, "", "topic", 0.4, None, None)] for _ in texts]

    def stand(text, *scores):
        return Stand(Record.from_fields(TWEET | {"text": text}), 0, len(text), scores)

    labelled = [
        stand("Trump", 0.2, 0.4),
        stand("McConnell", -0.6, -0.5),
        stand("Trump", 0.7, 0),
        stand("Trump", -0.2, -0.3),
    ]
    assert list(sign_figures(AlwaysInFavour(), labelled)) == [
        ("set aside: democrat, against: right sign", 0, 1),
        ("set aside: democrat, for: right sign", 1, 1),
        ("unseen targets: democrat, against: right sign", 0, 1),
    ]


@pytest.mark.slow
def test_training_has_no_account_or_target_that_is_set_aside(data):
    corpora = data / "corpora"
    unseen = [target for target in TARGETS if target.set_aside]
    texts = [example.text for example in training_passages(corpora)]
    assert len(texts) > 5000
    assert not [text for text in texts for target in unseen if target.find(text)]

    accounts = {rows(corpora)[one].get("account") for one in labelled_ids("train")}
    held_out = {
        one.record.account
        for one in set_aside_passages(corpora)
        if not any(target.find(one.record.text[one.start : one.end]) for target in unseen)
    }
    assert accounts & held_out == {None}  # captions have no account
    assert labelled_ids("train").isdisjoint(labelled_ids("test"))
