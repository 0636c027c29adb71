import json
import os
import pty
import subprocess
import sys

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from polarwatch.cli.read import read
from polarwatch.ingest.matching import Matcher
from polarwatch.ingest.repeats import without_repeats
from polarwatch.ingest.tally import Tally
from polarwatch.records import Record
from polarwatch.study import load_study

POSTS = """time,source,text
2020-03-25,twitter,@CNN the police &amp; us https://t.co/x
2020-03-26,twitter,@CNN the police &amp; us
2020-03-26,twitter,@CNN @FoxNews police
2020-03-26,twitter,police
2020-03-26,twitter,https://t.co/x
never,twitter,police
"""


def run(*arguments):
    app = typer.Typer()
    app.command()(read)
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def posts(tmp_path):
    (path := tmp_path / "posts.csv").write_text(POSTS)
    return path


@pytest.mark.slow
def test_read_prints_cleaned_records_then_a_summary(posts):
    result = run(posts)
    texts = [json.loads(line)["text"] for line in result.stdout.splitlines()]
    assert (result.exit_code, texts) == (0, ["the police & us"] * 2 + ["police"] * 2)
    assert result.stderr.splitlines() == [
        f"{posts}, line 7: time: 'never' is not a full, valid date",
        "Records: 5 read, 2 matched, 2 on no side, 1 on both sides, 1 rejected. "
        "Mentions: 2, of which 1 repeats.",
        "  From twitter (social) 5.",
        "  1 rejected: bad time",
    ]


def test_file_with_no_record_on_a_side_gets_a_hint(posts):
    assert "None is on a side" in run(posts, "--sides", "left,right").stderr


def test_ambiguous_file_fails_the_run_but_not_the_other_files(posts):
    posts.with_name("a.csv").write_text("time,source,text\n03/04/2020,cnn,a")
    result = run(posts.parent)
    assert (result.exit_code, len(result.stdout.splitlines())) == (1, 4)
    assert "--day-first or --month-first" in result.stderr
    assert '"time":"2020-04-03' in run(posts.parent, "--day-first").stdout


def test_empty_file_gives_a_notice_with_its_name_made_harmless(tmp_path):
    (tmp_path / "\x1b[2J.csv").write_text("\ufeff")
    result = run(tmp_path)
    assert result.exit_code == 0
    assert "\\x1b[2J.csv: holds no records." in result.stderr


def test_file_of_nothing_but_bad_rows_fails_without_a_flood(tmp_path):
    (tmp_path / "a.jsonl").write_text("junk\n" * 500)
    result = run(tmp_path)
    assert (result.exit_code, result.stderr.count("line ")) == (1, 20)
    assert "500 rejected: not JSON" in result.stderr


@pytest.mark.parametrize("option", ["--timezone", "--encoding", "--start"])
def test_bad_option_is_named(posts, option):
    assert str(run(posts, option, "nonsense").exception).startswith(option)


@pytest.mark.slow
def test_progress_goes_to_a_terminal_and_records_to_the_pipe(posts):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "polarwatch", "read", posts]
    environment = os.environ | {"TERM": "xterm"}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, env=environment)
    shown = os.read(ours, 2**16)
    os.close(ours)
    os.close(theirs)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 4)
    assert b"Reading" in shown


MATCHER = Matcher(load_study())


@pytest.mark.slow
@given(st.lists(st.tuples(*(st.integers(1, top) for top in (5, 9, 2)))))
def test_summary_counts_the_repeats_that_the_rule_drops(rows):
    tally, read_, distinct = Tally(), 0, set()
    for id_, day, source in rows:
        fields = {"id": id_, "time": f"2020-03-0{day}", "text": "police " * (1 + day % 3 * 7)}
        record = Record(**fields, medium="broadcast", source=["cnn", "foxnews"][source - 1])
        [(_, match)] = tally.match("", [record], MATCHER)
        found = match.mentions
        read_, distinct = read_ + len(found), distinct | set(found)
    assert tally.repeats() == read_ - len(list(without_repeats(distinct)))
