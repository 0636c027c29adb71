import json
import re

import pytest
from harness import write_records
from talk import talk, use_stand_in
from typer.testing import CliRunner

from polarwatch.cli import app

FIELDS = (
    "term medium side_a side_b n_a n_b rate_a rate_b divergence low high percentile p_adjusted "
    "significant"
)
JUNE = "--since", "2019-06", "--until", "2019-06"


@pytest.fixture
def discover(tmp_path, monkeypatch):
    def run(records, *options):
        file = write_records(tmp_path / "posts.jsonl", records)
        command = ["discover", str(file), "--sides", "blue,red", *options]
        return CliRunner().invoke(app, command, catch_exceptions=False).stdout

    use_stand_in(monkeypatch)
    monkeypatch.setattr("polarwatch.ingest.filtering.looks_filtered", lambda _: False)  # few words
    return run


def test_json_is_the_ranked_list(discover):
    rows = json.loads(discover(talk(["border"]), "--format", "json", "--top", "5"))
    assert list(rows[0])[:14] == FIELDS.split()
    assert (len(rows), rows[0]["term"], rows[0]["significant"]) == (5, "border", True)


def test_readable_output_has_the_three_lists(discover):
    printed = discover(talk(month=5) + talk(["border"]), *JUNE)
    assert "blue and red in social, 2019-06-01 to 2019-06-28: a sample of 100 and 100" in printed
    divided, more, new = re.split(
        "What blue talks about|Newly divided, compared with 2019-05-01", printed
    )
    assert re.search(r"\nborder +0\.\d+ \(0\.\d+ to 0\.\d+\) +96 ", divided)
    assert "Nothing that is clear of chance" in more
    assert "\nborder " in new


def test_it_says_when_there_is_too_little_data_or_no_rates(discover):
    printed = discover([one.model_copy(update={"filtered": True}) for one in talk(accounts=3)])
    assert "Too little data: no term is used by 8 units" in printed
    assert "There are no rates, as the records were chosen by keyword." in printed
    assert "Too little data: no two sides" in discover(talk(), "--since", "2020")
    assert json.loads(discover(talk(accounts=3), "--format", "json")) == []
