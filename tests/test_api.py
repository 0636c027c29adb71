import doctest
import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest
from harness import polarwatch as command
from harness import record, write_records

import polarwatch

RECORDS = [
    record(f">> the police {verb}", id=verb, source=source, show=show)
    for source in ("cnn", "foxnews")
    for verb, show in [("came", "A"), ("left", "B"), (f"spoke to {source}", None)]
]


@pytest.mark.slow
def test_examples_in_the_manual_hold():
    page = Path(__file__).parents[1] / "docs/python.md"
    failed, tried = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert (failed, tried > 10) == (0, True)


@pytest.mark.slow
def test_records_in_any_form_give_the_scores_of_the_command(tmp_path):
    path = write_records(tmp_path / "talk.jsonl", RECORDS)
    [expected] = json.loads(command("analyze", path, "--period=year", "--format=json").stdout)
    assert (expected["n_a"], expected["n_b"]) == (3, 3)
    dicts = [one.model_dump() for one in RECORDS]
    half = write_records(tmp_path / "half.jsonl", RECORDS[:3])
    for given in path, str(path), iter(RECORDS), pd.DataFrame(dicts), [*dicts[3:], half]:
        [score] = polarwatch.analyze(given, period="year")
        assert asdict(score) == pytest.approx(expected, abs=1e-9)


def test_bad_record_is_reported_and_an_unreadable_file_is_raised(tmp_path, capsys):
    assert polarwatch.analyze([record("weather"), {"text": "police"}, 7]) == []
    report = capsys.readouterr().err
    assert "item 1: no column for the time" in report
    assert "2 rejected" in report
    (tmp_path / "a.csv").write_text("time,source,text\n03/04/2020,cnn,police")
    with pytest.raises(polarwatch.InputError, match="3 April or 4 March"):
        polarwatch.analyze([*RECORDS, tmp_path])
    with pytest.raises(polarwatch.InputError, match="nothing in it could be read"):
        polarwatch.analyze([{"body": "police"}])


@pytest.mark.slow
def test_regard_gives_the_spans_of_the_command():
    text = "Thugs beat the nurses."
    expected = json.loads(command("regard", input=json.dumps({"text": text})).stdout)["spans"]
    assert expected
    for spans in polarwatch.regard([text, {"text": text}, record(text)]):
        assert list(map(asdict, spans)) == [pytest.approx(span, abs=1e-3) for span in expected]


def test_regard_refuses_what_is_no_list_of_texts():
    for given in "We thank you.", pd.DataFrame({"text": ["We thank you."]}):
        with pytest.raises(TypeError, match="list of texts"):
            polarwatch.regard(given)
    with pytest.raises(polarwatch.InputError, match="item 1: no text"):
        polarwatch.regard(["We thank you.", float("nan")])


def test_every_public_name_is_there():
    assert [getattr(polarwatch, name).__name__ for name in dir(polarwatch)] == polarwatch.__all__
