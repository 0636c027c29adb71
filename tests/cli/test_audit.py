"""`audit`, with a stand-in model that misreads one side's support."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean
from types import SimpleNamespace

import keeper as stand_ins
import pytest
from harness import write_records
from talk import WORDS, post
from typer.testing import CliRunner

import polarwatch
from polarwatch.analysis.audit import Interval
from polarwatch.analysis.audit_sheet import blind_passage, draw
from polarwatch.analysis.corpus import Stance
from polarwatch.cli import app
from polarwatch.records import InputError
from polarwatch.results import Quote
from polarwatch.study import load_study

CODES = {"bad": -1, "odd": -0.5, "good": 1, "not bad": 1}
SCORES = CODES | {"not bad": -0.5}
SIDES = "--sides", "blue,red"
SHEET, KEY = Path("police-audit.csv"), Path("police-audit.key.json")


def posts(side, month, verdicts):
    random = Random(f"{side} {month}")
    return [
        post(side, at % 30, text, month, 1 + at % 28)
        for at in range(150)
        for words in [", ".join(random.sample(WORDS[:20], 5))]
        for text in [f"= the {random.choice(verdicts)} police and @jane_doe, {words}"]
    ]


BLUE, RED = posts("blue", 6, ["bad", "odd", "good"]), posts("red", 6, ["good", "not bad", "odd"])


def verdict(text):
    return re.search("|".join(CODES), text)[0]


def gap_by(values):
    blue, red = (fmean(values[verdict(one.text)] for one in own) for own in (BLUE, RED))
    return blue - red


def score(model, mentions, score=stand_ins.score):
    return [
        replace(one, keyword=replace(one.keyword, oppose_advocate=SCORES[verdict(passage.text)]))
        for one in score("", mentions)
        for passage in [one.mention.passage]
    ]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("polarwatch.offline.corpus.score", score)
    monkeypatch.setattr("keeper.score", score)
    scorer = SimpleNamespace(identity=stand_ins.OLD_SCORER)
    monkeypatch.setattr("polarwatch.offline.models.Models.scorer", scorer)
    write_records(Path("posts.jsonl"), BLUE + RED)


def run(*arguments, keyword="police"):
    result = CliRunner().invoke(
        app, ["audit", keyword, *map(str, arguments)], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.stdout


def coded(sheet=SHEET):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        return [[x["id"], x["passage"], CODES[verdict(x["passage"])]] for x in csv.DictReader(file)]


def save(rows, header=("id", "passage", "regard"), *, above=(), **dialect):
    with SHEET.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows([*above, header, *rows])


def result(*options):
    return json.loads(run("--coded", SHEET, "--format", "json", *options))


@pytest.fixture
def rows():
    run("posts.jsonl", *SIDES)
    save(rows := coded())
    return rows


def test_sheet_is_blind_balanced_and_safe_in_a_spreadsheet():
    assert "Wrote 200 passages to police-audit.csv" in run("posts.jsonl", *SIDES)
    assert SHEET.read_bytes().startswith(b"\xef\xbb\xbfid,passage,regard\r\n")
    assert not re.search(r"\bblue|\bred|jane|anon|2019", SHEET.read_text())
    assert not re.search(r"blue\d|red\d|jane|post|good", KEY.read_text())
    rows = coded()
    assert all(re.match(r"'= the [a-z ]+ \[\[police]] and @…, ", row[1]) for row in rows)
    blue, red = (side["drawn"] for side in json.loads(KEY.read_text())["sides"])
    assert (len(blue), len(red), len({row[1] for row in rows})) == (100, 100, 200)
    assert 35 < sum(row[0] in blue for row in rows[:100]) < 65


def test_corrected_gap_is_the_coders_where_the_models_is_not(rows, caplog):
    found = result()
    assert found["uncorrected"]["gap"] == pytest.approx(gap_by(SCORES))
    gap, error = found["corrected"]["gap"], found["corrected"]["model_error"]
    assert gap["low"] < gap_by(CODES) < gap["high"] < gap_by(SCORES)
    assert 0 < error["low"] < gap_by(SCORES) - gap_by(CODES) < error["high"]
    blue, red = found["agreement"].values()
    misread = sum("not bad" in row[1] for row in rows)
    assert (blue["same_label"], red["same_label"]) == (1, pytest.approx(1 - misread / 100))
    assert (found["uncoded"], found["warnings"]) == (0, [])
    assert f"This audit is of '{stand_ins.OLD_SCORER}', and says nothing" in caplog.text
    printed = " ".join(run("posts.jsonl", *SIDES, "--coded", SHEET).split())
    assert printed.startswith("By the coder's judgement, red regards “police” more favourably.")
    assert "The model understates it" in printed


def test_python_gives_the_same_sheet_and_result(rows):
    key = polarwatch.draw_audit("Police", "again.csv", BLUE + RED, sides=["blue", "red"])
    assert coded(Path("again.csv")) == rows
    found = polarwatch.read_audit("police", SHEET, key).to_dict()
    assert json.loads(json.dumps(found, default=str)) == result()


def test_sheet_is_read_as_a_spreadsheet_saves_it(rows):
    expected = result()
    spelt = {-1: "−1", -0.5: "-0,50", 1: "'+1"}
    changed = [
        ["3.1.2027", spelt[code], text, name.upper(), "a\nnote"] for name, text, code in rows
    ]
    changed = [*sorted(changed), changed[0], [], ["", "0,2", "", "Mean"]]
    header = ["date", "Regard ", "text", "ID", "notes"]
    save(changed, header, above=[["Coded by me"], []], delimiter=";")
    assert result() == expected


@pytest.mark.slow
def test_sheet_may_come_back_as_parquet_under_another_name(rows):
    import pandas as pd

    pd.DataFrame(rows, columns=["id", "passage", "regard"]).to_parquet("back.parquet")
    assert json.loads(run("--coded", "back.parquet", "--key", KEY, "--format=json")) == result()


def test_stopping_early_is_harmless_and_skipping_rows_is_flagged(rows):
    save(rows[:120] + [[*row[:2], ""] for row in rows[120:]])
    found = result()
    assert (found["uncoded"], found["skipped"], found["warnings"]) == (80, 0, [])
    assert sum(side["coded"] for side in found["agreement"].values()) == 120
    save([[*rows[0][:2], "NA"], *rows[3:120]])
    assert result()["warnings"][0].startswith("The coder passed over 3 rows.")


def test_model_has_the_other_sign_only_if_the_coders_gap_has_a_clear_one(rows):
    found = polarwatch.read_audit("police", SHEET)

    def said(*gap):
        by_coder = replace(found.corrected, gap=Interval(*gap))
        audit = replace(found, uncorrected=replace(found.uncorrected, gap=-0.5), corrected=by_coder)
        return " ".join(str(audit).split())

    assert "has the other sign" in said(0.2, 0.1, 0.3)
    assert "The model overstates it" in said(0.2, -0.2, 0.6)


def test_reversed_scale_is_flagged(rows):
    save([[name, text, -code] for name, text, code in rows])
    assert "For blue the codes run against the model" in result()["warnings"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[:30], r"needs 20 passages a side.* has \d+ passages coded"),
        (lambda rows: [], "'blue' has 0 passages coded"),
        (lambda rows: [[*rows[0][:2], 4]], "line 2: '4' is not a number from -1"),
        (lambda rows: [[*rows[0][:2], "for"]], "line 2: 'for' is not a number from -1"),
        (lambda rows: [*rows, [*rows[0][:2], 0]], "line 202: a second code"),
        (lambda rows: [["", "", 1]], "line 2: a code has no id"),
    ],
)
def test_bad_sheet_is_refused_with_its_line(rows, change, message):
    save(change(rows))
    with pytest.raises(InputError, match=message):
        result()


def test_sheet_of_another_keyword_dates_or_draw_is_refused(rows):
    with pytest.raises(InputError, match="is the key of 'police', and not of 'taxes'"):
        run("--coded", SHEET, keyword="taxes")
    for other in ["--since", "2019-06-10"], ["--sides", "blue,green"], ["--medium", "text"]:
        with pytest.raises(
            InputError, match="drawn for police in social, blue and red, 2019-06-01"
        ):
            result(*other)
    run("posts.jsonl", *SIDES, "--sheet", "late.csv", "--since", "2019-06-10")
    with pytest.raises(InputError, match=r"line 2: the id '\w+' is not in the key"):
        result("--key", "late.key.json")
    with pytest.raises(InputError, match="is not the key of an audit"):
        result("--key", SHEET)
    with pytest.raises(InputError, match=r"No such file.*Pass --key"):
        result("--key", "lost.json")
    save(rows, ["id", "passage", "my code"])
    with pytest.raises(InputError, match=r"no column 'regard' among .* Give it that name again"):
        result()


def test_nothing_is_overwritten_and_a_thin_side_gets_no_sheet(rows):
    with pytest.raises(InputError, match="exists, and is never overwritten"):
        run("posts.jsonl", *SIDES)
    with pytest.raises(InputError, match="'blue' has 12 passages scored"):
        run("posts.jsonl", *SIDES, "--sheet", "thin.csv", "--until", "2019-06-02")
    assert not list(Path().glob("thin*"))


@pytest.mark.slow
def test_monitor_draws_as_files_do_and_later_records_change_nothing(rows, db, database_url):
    keeper = stand_ins.Keeper(db, database_url, load_study(keywords="police", sides="blue,red"))
    keeper.put(BLUE + RED)
    keeper.put(posts("red", 6, ["bad", "good"])[:3], regard=False)
    keeper.run("audit", "police", "--sheet", "live.csv")
    assert coded(Path("live.csv")) == rows
    keeper.put([stand_ins.deleted(BLUE[0]), *posts("red", 7, ["bad"])[:5]])
    assert result("--key", "live.key.json", "--database", database_url) == result()


def stances(side, count, regard=0.0):
    return [Stance(Quote(side, None, "", None, f"x {n}", 0, 1), "", regard) for n in range(count)]


def test_every_mention_is_as_likely_to_be_drawn():
    drawn = [
        index
        for salt in range(400)
        for index in draw([stances(str(salt), 10)], 3)[0][0].drawn.values()
    ]
    assert all(90 < drawn.count(index) < 150 for index in range(10))


def test_a_larger_sheet_holds_a_smaller_one_under_any_model():
    _, small = draw([stances("a", 50), stances("b", 50)], 10)
    _, large = draw([stances("a", 50, 0.5), stances("b", 50, 0.5)], 30)
    assert small.items() < large.items()


def test_passage_has_one_mark_and_no_handle_link_or_hidden_character():
    text = "@CNN [[a]]\n\u202epolice: https://t.co/x police"
    quote = Quote("a", None, "", None, text, 12, 18)
    assert blind_passage(quote) == "@… ((a)) [[police]]: (link) police"
