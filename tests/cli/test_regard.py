import json
import subprocess
import sys

import click
import pytest
from typer.testing import CliRunner

from polarwatch.cli import app
from polarwatch.cli.regard import coloured
from polarwatch.inference.regard.scorer import WEIGHTS
from polarwatch.records import MAX_RECORD_BYTES, InputError, Span

TEXT = "😀 Thugs beat the nurses. \ud83d"
FIELDS = ["start", "end", "text", "kind", "oppose_advocate", "harmful_helpful", "victimized_aided"]


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)


@pytest.mark.slow
def test_each_line_in_gives_one_line_out_and_a_bad_one_spoils_no_other():
    lines = [
        json.dumps({"id": "7", "source": "cnn", "text": TEXT}),
        json.dumps({"text": TEXT, "spans": [{"start": 17, "end": 23}]}),
        "plain words",
        "",
        json.dumps({"text": TEXT, "spans": [{"start": 17, "end": 99}]}),
        json.dumps({"text": "a" * 2 * MAX_RECORD_BYTES}),
        json.dumps({"body": TEXT}),
        json.dumps({"id": "8", "deleted": True}),
    ]
    result = run("regard", stdin="\ufeff" + "\r\n".join(lines))
    found, given, *bad, deleted = map(json.loads, result.stdout.splitlines())

    assert (found["id"], found["source"], found["text"]) == ("7", "cnn", TEXT)
    thugs, nurses = found["spans"]
    assert list(thugs) == FIELDS
    assert list(thugs.values())[:4] == [2, 7, "Thugs", "character"]
    assert max(thugs["harmful_helpful"], nurses["victimized_aided"]) < -0.15
    assert given["spans"] == [nurses]
    starts = ["line 3: not JSON", "line 5: span 17-99", "line 6: too large", "line 7: no text"]
    for line, start in zip(bad, starts, strict=True):
        assert line["error"].startswith(start)
        assert start in result.stderr
    assert deleted["spans"] == []
    assert result.exit_code == 1


@pytest.mark.slow
def test_a_topic_has_no_harm_or_aid_whether_the_model_or_the_line_calls_it_one():
    text = "How can they do this to the children??"
    given = [
        {"start": 8, "end": 12, "kind": "topic"},
        {"start": 13, "end": 20, "kind": "character"},
    ]
    lines = [json.dumps({"text": text}), json.dumps({"text": text, "spans": given})]
    printed = run("regard", stdin="\n".join(lines)).stdout.splitlines()
    spans = [span for line in printed for span in json.loads(line)["spans"]]
    assert [span["kind"] == "topic" for span in spans] == [False, True, False, True, False]
    for span in spans:
        assert [span[axis] is None for axis in FIELDS[4:]] == [
            False,
            *[span["kind"] == "topic"] * 2,
        ]
    topic = Span(13, 20, "do this", "topic", -0.5, None, None)
    assert click.unstyle(coloured({"text": text}, [topic])).endswith("(topic): opposed -0.50")


@pytest.mark.slow
def test_a_line_is_answered_while_the_input_is_still_open():
    command = [sys.executable, "-m", "polarwatch", "regard"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b'{"text": "We thank you."}\n')
        process.stdin.flush()
        assert [span["text"] for span in json.loads(process.stdout.readline())["spans"]] == [
            "We",
            "you",
        ]
    assert process.returncode == 0


def test_a_terminal_gets_colours_and_labels_but_no_escape_from_the_text():
    shown = coloured(
        {"text": "They\x1b[2J lie"}, [Span(0, 4, "They", "character", -0.5, -0.2, 0.1)]
    )
    assert shown.startswith("\x1b[31m\x1b[4mThey")
    assert "\x1b[2J" not in shown
    assert click.unstyle(shown).splitlines() == [
        r"They\x1b[2J lie",
        "  They (character): opposed -0.50, harmful -0.20",
    ]


@pytest.mark.slow
def test_training_on_a_labs_labels_lowers_the_error_that_evaluate_reports(tmp_path):
    labels, weights = tmp_path / "labels.jsonl", tmp_path / "lab.safetensors"
    span = {"start": 4, "end": 9, "kind": "character", "oppose_advocate": -0.9}
    # Batches are made by length, so only texts of many lengths are sure to be in the first four.
    texts = [f"The clerk is here{' and there' * times}." for times in range(12)]
    labels.write_text("\n".join(json.dumps({"text": text, "spans": [span]}) for text in texts))

    def error(*options):
        rows = run("evaluate", labels, *options).stdout.splitlines()
        return float(dict(row.split("\t")[:2] for row in rows)["oppose_advocate RMSE"])

    run("train", labels, "--output", weights, "--steps", 4)
    assert error("--weights", weights, "--backend", "torch") < error() - 0.05


@pytest.mark.parametrize("command", ["train", "evaluate"])
@pytest.mark.slow
def test_labels_with_nothing_to_learn_from_are_refused(tmp_path, command):
    labels = tmp_path / "labels.jsonl"
    labels.write_text(json.dumps({"text": "They", "spans": [{"start": 0, "end": 4, "score": 1}]}))
    output = ["--output", tmp_path / "new"] if command == "train" else []
    with pytest.raises(InputError, match="no span with a kind or a score"):
        run(command, labels, *output)


@pytest.mark.slow
def test_a_missing_public_set_is_named(tmp_path):
    with pytest.raises(InputError, match=r"train\.jsonl\.gz is missing"):
        run("train", "--public", tmp_path, "--output", tmp_path / "new")


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_public_sets_ask_for_a_checkout_where_there_is_none(tmp_path, monkeypatch, command):
    monkeypatch.setattr(sys.modules["polarwatch.cli.evaluate"], "CHECKOUT", tmp_path)
    (tmp_path / "recipes").mkdir()  # another project's
    output = ["--output", tmp_path / "new"] if command == "train" else []
    with pytest.raises(InputError, match="--public and --corpora need a checkout"):
        run(command, "--public", tmp_path, *output)


def test_training_never_overwrites_weights():
    with pytest.raises(InputError, match="exists"):
        run("train", "--public", WEIGHTS.parent, "--output", WEIGHTS)
