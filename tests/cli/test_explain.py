"""`explain`, `passages`, the HTML report and the frames job, on made-up posts."""

import json
from dataclasses import asdict, replace
from datetime import timedelta
from random import Random
from types import SimpleNamespace
from zlib import crc32

import numpy as np
import pytest
from bs4 import BeautifulSoup
from harness import write_records
from keeper import OLD_SCORER, Keeper, score
from talk import WORDS, post, talk, use_stand_in
from two_sides import let_history_settle, sentence, tiny_bert
from typer.testing import CliRunner

import polarwatch
from polarwatch.analysis.summary import summary
from polarwatch.cli import app
from polarwatch.jobs.frames import FRAMES as FRAMES_JOB
from polarwatch.offline import html_report
from polarwatch.records import InputError
from polarwatch.study import load_study

pytestmark = pytest.mark.slow

STUDY = """
topics.law = ["cops"]
keywords.cops.spellings = ["cop"]
sides.social = {blue.sources = ["blue"], red.sources = ["red"]}
public.sources = ["blue"]
"""
FRAMES = "brave cops", "violent cops", "retired cops"


def embed(passages):
    """Noise, and a shift for each of `FRAMES`."""
    seeds = [crc32(f"{one.start} {one.text}".encode()) for one in passages]
    vectors = np.array([np.random.default_rng(seed).normal(0, 0.07, 64) for seed in seeds])
    for vector, one in zip(vectors, passages, strict=True):
        vector[:4] += [one.text[: one.end].endswith(x) for x in FRAMES] + [1]
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def posts(side, month, *counts):
    """So many in each frame, from twenty accounts."""
    random = Random(f"{side} {month}")
    frames = [frame for frame, n in zip(FRAMES, counts, strict=False) for _ in range(n)]
    return [
        post(side, at % 20, text, month, 1 + at % 28, url=f"https://example.org/{side}{at}")
        for at, frame in enumerate(frames)
        for words in [random.sample(WORDS, 6)]
        for text in [f"they said {', '.join(words[:3])}: {frame}, <i {', '.join(words[3:])} us"]
    ]


RECORDS = [
    *posts("blue", 5, 20, 20), *posts("red", 5, 20, 20),
    *posts("blue", 6, 10, 50), *posts("red", 6, 50, 10),
    *talk(month=5), *talk(month=6),
]  # fmt: skip


@pytest.fixture
def files(tmp_path, monkeypatch):
    """The arguments that name the records and the study."""
    monkeypatch.setattr("talk.embed", embed)
    monkeypatch.setattr("keeper.embed", embed)
    use_stand_in(monkeypatch)
    monkeypatch.setattr("polarwatch.offline.corpus.score", lambda _, x: score(OLD_SCORER, x))
    monkeypatch.setattr(
        "polarwatch.offline.models._scorer", lambda *_: SimpleNamespace(identity="s")
    )
    monkeypatch.setattr("polarwatch.ingest.filtering.looks_filtered", lambda _: False)
    (tmp_path / "study.toml").write_text(STUDY)
    return write_records(tmp_path / "posts.jsonl", RECORDS), "--study", tmp_path / "study.toml"


@pytest.fixture
def monitor(files, db, database_url):
    keeper = Keeper(db, database_url, load_study(files[2]))
    keeper.put(RECORDS)
    return keeper


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def as_json(*arguments):
    return json.loads(run(*arguments, "--format", "json"))


def rounded(text):
    return json.loads(text, parse_float=lambda number: round(float(number), 6))


def test_explanation_opens_with_plain_sentences_and_names_no_private_person(files, tmp_path):
    figure = tmp_path / "cops.svg"
    printed = run("explain", "Cop", *files, "--since", "2019-06", "--figure", figure)
    assert " ".join(printed.split()).startswith(
        "“cops” divides blue and red more than any of 26 ordinary words. The blue side speaks more "
        "of “violent cops” (83% of its mentions against 17%), and the red side of “brave cops” "
        "(83% against 17%). Shown one mention"
    )
    assert "red, a private account, 2019-06" in printed
    assert "example.org/blue" in printed
    assert not any(f"red{number}" in printed for number in range(10))
    assert "How blue and red use “cops”" in figure.read_text()
    run("explain", "cops", *files, "--no-regard", "--sample", 30, "--figure", figure)
    assert "30 and 30 mentions" in figure.read_text()


def test_json_has_the_score_of_analyze_and_the_change(files):
    found = as_json("explain", "cops", *files, "--split", "2019-06")
    [row] = as_json("analyze", *files, "--period", "all")
    assert {name: found[name] for name in row} == row
    assert found["mix_share"] > 0.9
    assert {"side", "time", "text"} <= found["frames"][0]["examples"][0].keys()
    assert found["regard"]["n_a"] == sum(frame["regard"]["n_a"] for frame in found["frames"]) == 100
    assert {one["side"] for one in found["drivers"]} == {"blue"}
    change = found["change"]
    assert change["before"]["low"] < 0 < change["low"] < change["difference"] < change["high"]
    assert (change["date"], change["percentile"]) == ("2019-06-01", 100)
    assert abs(change["ordinary_difference"]) < 0.002
    assert "the gap widened" in found["summary"][2]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--until", "2019-05"], "There is no clear gap in how blue and red use “cops”."),
        (["--until", "2019-05-01"], "There is too little data to say whether blue and red use"),
        (
            ["--until", "2019-05", "--split", "2019-05-02"],
            "too little data on one side of 2019-05-02",
        ),
    ],
)
def test_it_claims_no_more_than_the_data_show(files, options, said):
    assert said in " ".join(run("explain", "cops", *files, *options).split())


def test_nobody_is_named_as_driving_a_gap_that_is_not_there(files):
    found = as_json("explain", "cops", *files, "--until", "2019-05")
    assert (found["drivers"], found["without_largest"]) == ([], None)


def summary_of(records, **options):
    study = load_study(keywords="cops", sides="blue,red")
    return polarwatch.explain("cops", records, study, regard=False, **options).summary


def test_summary_warns_of_pasted_texts(files):
    records = [
        post(side, at, f"we all say that the {frame} are here", 1 + at)
        for side, frame in zip(["blue", "red"], FRAMES, strict=False)
        for at in range(12)
    ]
    assert summary_of(records)[-1] == "This rests on little data: 1 and 1 different texts."


def test_summary_says_when_one_show_makes_the_gap(files):
    def aired(records, show):
        changed = {"medium": "broadcast", "account": None, "show": show}
        return [one.model_copy(update=changed) for one in records]

    records = aired(posts("blue", 5, 40) + posts("red", 5, 40), "News")
    records += aired(posts("red", 6, 0, 40), "Rant")
    assert summary_of(records)[-1] == "Without Rant, there is no clear gap."


def test_summary_hedges_where_the_figures_do(files):
    found = polarwatch.explain("cops", RECORDS, sides="blue,red", split="2019-06", regard=False)

    def said(**changed):
        return " ".join(summary(replace(found, **changed)))

    assert "typical word" not in said()
    assert "do, though its interval reaches down" in said(percentile=90, percentile_low=40)
    assert "but 69% of ordinary words" in said(percentile=30.5)
    assert "most ordinary" not in said()
    assert "most ordinary words widened as much" in said(
        change=replace(found.change, percentile=20)
    )

    violent, brave = sorted(found.frames, key=lambda frame: frame.share_b)
    assert (violent.phrase_a, violent.phrase_b) == (0.7, 0.3)
    frames = [replace(violent, share_b=0.002), replace(brave, phrase_b=0)]
    assert "(70% of its mentions against under 1%)" in said(frames=frames)
    assert "brave cops" in said()
    assert "brave cops" not in said(frames=frames)  # red is in that frame, but never says this


def test_keyword_with_a_slash_is_no_path(files, tmp_path):
    path = write_records(tmp_path / "one.jsonl", [post("blue", 1, "We remember 9/11 today.")])
    [found] = as_json("passages", "9/11", path, "--sides", "blue,red")
    assert found["text"][found["start"] : found["end"]] == "9/11"


def test_html_report_names_no_handle_in_its_tables():
    pair = {
        "side": "a",
        "relation": "harms",
        "recipient": "us",
        "records": 9,
        "units": 5,
        "rank": 1,
    }
    target = {"median_a": 0.5, "median_b": -0.5, "p_adjusted": 0.01}
    tables = {
        "pairs": [pair | {"actor": name} for name in ["@jane", "thugs"]],
        "targets": [target | {"target": name} for name in ["jane_doe", "nurses"]],
        "patterns": [],
    }
    targets, pairs, _ = html_report._regard(tables, SimpleNamespace(sides=("a", "b")))
    assert [row[0] for row in targets.table[1:]] == ["nurses"]
    assert [row[1] for row in pairs.table[1:]] == ["thugs"]


def test_mistakes_get_a_message(files, tmp_path):
    (tmp_path / "photo.png").write_bytes(b"\x89PNG my own")
    for arguments, message in [
        (["explain", "robbers", *files], "No record on a side has “robbers”"),
        (["explain", "cops", *files, "--sides", "blue,green"], "--medium social --sides blue,red"),
        (["explain", "cops", *files, "--since", "2020", "--split", "2019"], "leaves no days"),
        (["explain", "cops", *files, "--split", "2021"], "run from 2019-05-01 to 2019-06-28"),
        (["passages", "cops", *files, "--medium", "tv"], "Choose from social"),
        (["explain", "cops", *files, "--figure", tmp_path / "photo.png"], "it exists, and is not"),
        (["passages", "cops", *files, "--frame", "cops"], r"no single frame.*\(brave cops\)"),
        (["passages", "cops", *files, "--side", "green"], "Choose from blue, red"),
        (["analyze", *files, "--period", "rolling30", "--sample", 5], "overlap"),
    ]:
        with pytest.raises(InputError, match=message):
            run(*arguments)


def test_passages_are_verbatim_and_filtered(files):
    june = "--since", "2019-06"
    found = as_json("passages", "cops", *files, *june, "--side", "Red", "--frame", "violent")
    assert [one["text"] for one in found] == [
        one.text for one in sorted(posts("red", 6, 50, 10)[50:], key=lambda one: one.time)
    ]
    assert {(x["speaker"], x["url"], x["text"][x["start"] : x["end"]]) for x in found} == {
        ("a private account", None, "cops")
    }
    assert len(as_json("passages", "cops", *files, "--account", "@Blue3")) == 5
    assert as_json("passages", "cops", *files, "--account", "red3") == []
    whole = as_json("passages", *files, "--search", "Violent  COPS")
    assert [x["text"][x["start"] : x["end"]] for x in whole] == ["violent cops"] * 100
    assert run("passages", *files, "--search", "violen") == "No passage fits.\n"


def test_monitor_and_files_give_the_same_answers(files, monitor):
    for command, *options in [
        ["explain", "cops", "--split", "2019-06-01"],
        ["explain", "cops", "--since", "2019-05-20", "--sample", 45],
        ["passages", "cops", "--frame", 1, "--until", "2019-06-10"],
    ]:
        asked = command, options[0], "--format", "json", *options[1:]
        assert rounded(monitor.run(*asked)) == rounded(run(*asked[:2], *files, *asked[2:]))
    search = "--search", "brave cops", "--format", "csv"
    assert sorted(monitor.run("passages", *search).splitlines()) == sorted(
        run("passages", *files, *search).splitlines()
    )
    june = "--since", "2019-06-01", "--until", "2019-06"
    assert rounded(monitor.run("export", *june, "--format", "json")) == rounded(
        run("analyze", *files, *june, "--format", "json")
    )
    with pytest.raises(InputError, match="does not watch “robbers”"):
        monitor.run("explain", "robbers")


def test_stored_frames_keep_their_ids_and_a_new_one_appears(monitor):
    def stored(period):
        rows = monitor.export("--table", "frames", "--since", period, "--until", period)
        return {(x["label"], x["frame_id"]): x["share"] for x in rows if x["side"] == "blue"}

    with pytest.raises(InputError, match="by month only"):
        monitor.export("--table", "frames", "--period", "week")
    before = stored("2019-06")
    assert {label: share for (label, _), share in before.items()} == {
        "brave cops": pytest.approx(1 / 6),
        "violent cops": pytest.approx(5 / 6),
    }
    monitor.put(posts("blue", 7, 0, 30, 170))
    assert stored("2019-06") == before | {("retired cops", 3): 0}
    assert stored("2019-07")["retired cops", 3] == 0.85
    assert "blue: “retired cops”, 85%" in monitor.run("report", "frames")

    monitor.run("retain", "--months", 12, "--yes", "--now")
    monitor.put([])
    assert stored("2019-07")["retired cops", 3] == 0.85


def test_frames_wait_an_hour_unless_half_of_the_days_are_unread(monitor):
    def is_due():
        monitor.db.execute("UPDATE job_runs SET finished = now() - interval '1 minute'")
        return FRAMES_JOB.is_due(monitor.db)

    let_history_settle(monitor.db, timedelta(seconds=20))
    assert is_due()
    FRAMES_JOB.run(monitor.db)
    monitor.put(posts("blue", 7, 1))
    assert FRAMES_JOB.has_work(monitor.db)
    assert not is_due()
    monitor.put([one for month in (7, 8, 9) for one in posts("red", month, 28)])
    assert is_due()


def test_html_report_has_every_part_and_text_stays_text(files, tmp_path):
    rows = as_json("analyze", *files, "--html", tmp_path / "report.html", "--period", "quarter")
    assert [(row["period"], row["n_a"]) for row in rows] == [("2019-Q2", 100)]
    page = BeautifulSoup((tmp_path / "report.html").read_text(), "lxml")
    assert "“violent cops” (70% of its mentions against 30%)" in page.select_one(".answer").text
    assert [one.text.split()[0] for one in page.select("h3")] == [
        *("The", "Frames", "Drivers", "Words", "Regard", "Targets", "Who", "Patterns", "By"),
        "Passages",
    ]
    targets = page.find("h3", string="Targets on which the sides differ most").parent.text
    assert all(name in targets for name in ("they", "cops"))
    assert len(page.select("blockquote")) == 8
    assert all("<i " in one.text for one in page.select("blockquote"))
    assert not page.select("i, script")
    run("analyze", *files, "--html", tmp_path / "report.html", "--no-regard", "--since", "2020")
    assert "No record on a side mentions" in (tmp_path / "report.html").read_text()


def test_python_gives_the_same_as_data_frames_and_figures(files, monitor, monkeypatch):
    study = load_study(files[2])
    found = polarwatch.explain("cops", RECORDS, study, since="2019-06")
    assert f"{found}\n" == run("explain", "cops", *files, "--since", "2019-06")
    assert found.plot().get_suptitle() == "How blue and red use “cops”"

    scores = polarwatch.analyze(RECORDS, study)
    assert scores.to_frame().to_dict("records") == list(map(asdict, scores))
    assert len(scores.plot().axes) == 1
    terms = polarwatch.discover(RECORDS, study, since="2019-06").to_frame()
    assert terms.to_dict("records") == as_json("discover", *files, "--since", "2019-06")

    table = polarwatch.mentions("cops", RECORDS, study, since="2019-06", vectors=True)
    blue, red = (np.stack(own.vector).mean(0) for _, own in table.groupby("side"))
    assert (1 - blue @ red, table.unit.nunique()) == (pytest.approx(scores[1].sp, abs=1e-6), 40)
    monkeypatch.setenv("POLARWATCH_DATABASE", monitor.url)
    assert list(polarwatch.mentions("cops", since="2019-06").text) == list(table.text)


def test_integrated_gradients_lists_the_words_of_the_chosen_year(files, tmp_path, monkeypatch):
    def said(year, side, word):
        texts = (sentence(Random(f"{year} {side} {n}"), word, "cops") for n in range(100))
        posted = (post(side, n, text) for n, text in enumerate(texts))
        return [one.model_copy(update={"time": one.time.replace(year=year)}) for one in posted]

    monkeypatch.setattr("polarwatch.inference.attribution.sides.masked_word_bert", tiny_bert)
    monkeypatch.setattr("polarwatch.inference.attribution.gradients.MAX_UNITS", 3)
    monkeypatch.setenv("POLARWATCH_WORDS_EPOCHS", "0")
    favoured = {2018: ("violin", "trumpet"), 2019: ("trumpet", "violin")}
    records = [
        one
        for year, words in favoured.items()
        for side, word in zip(("blue", "red"), words, strict=True)
        for one in said(year, side, word)
    ]
    write_records(files[0], records)
    found = as_json("explain", "cops", *files, "--since", 2019, "--gradients", "--no-regard")
    for lists in found["gradients"]["words"], found["words"]:
        assert (lists["blue"][0], lists["red"][0]) == ("trumpet", "violin")
