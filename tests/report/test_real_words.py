"""Word lists from real tweets bring no handle into a file that is made with `--no-quotes`."""

import gzip
import re
from functools import partial
from urllib.parse import unquote
from zlib import crc32

import numpy as np
from keeper import OLD_ENCODER, OLD_SCORER, Keeper
from playwright.sync_api import expect

from polarwatch.analysis.regard_spans import target_of
from polarwatch.inference.attribution import gradients, sides
from polarwatch.inference.attribution.effort import Effort
from polarwatch.jobs import vocabulary
from polarwatch.jobs.words import differs, refresh_words
from polarwatch.records import Record, Span
from polarwatch.storage.regard import Regard
from polarwatch.study import Study

PARTIES = ["democrat", "republican"]
STUDY = Study.model_validate({
    "topics": {"policing": ["police"]},
    "sides": {"social": {party: {"sources": [party]} for party in PARTIES}},
    "public": {"sources": PARTIES},
})  # fmt: skip


def embed(passages):
    """A stand-in for which handles matter most, so that frames gather around them."""
    seeds = [crc32(f"{one.start} {one.text}".encode()) for one in passages]
    vectors = np.array([np.random.default_rng(seed).normal(0, 0.1, 16) for seed in seeds])
    for vector, one in zip(vectors, passages, strict=True):
        vector[2 if "@" in one.text else int("brutality" in one.text)] += 1
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def score(model, mentions):
    """The police harm every handle, of which a span holds only the letters."""

    def spans(text):
        found = re.finditer(r"(?<=@)[A-Za-z]+|\b[Pp]olice\b|\bAmericans\b", text)
        own = [Span(*word.span(), word[0], "character", -0.5, -0.5, -0.5) for word in found]
        return [(span, target_of(span, text)) for span in own]

    itself = Span(0, 0, "", "topic", 0, 0, 0)
    return [Regard(x, itself, spans(x.passage.text), spans(x.record.text)) for x in mentions]


def test_no_handle_of_real_tweets_reaches_a_file_without_quotes(
    studio, data, tab, tmp_path, monkeypatch
):
    with gzip.open(data / "corpora/congress_all_2020.jsonl.gz") as lines:
        chosen = [x for x in lines if b'"2020-06-1' in x and b"police" in x.lower()]
    records = list(map(Record.decode, chosen))
    monkeypatch.setattr("keeper.embed", embed)
    monkeypatch.setattr("keeper.score", score)
    monkeypatch.setattr(sides, "adapt", lambda *_: None)  # it would take minutes
    monkeypatch.setattr(gradients, "MAX_UNITS", 3)
    keeper, effort = Keeper(studio.db, studio.url, STUDY), Effort(epochs=0, layers=1)
    keeper.put(records)
    refresh_words(keeper.db, effort, partial(differs, effort))
    keeper.run_jobs()
    monkeypatch.setattr(vocabulary, "MIN_WORDS", 500)
    terms = vocabulary.VocabularyKeeper(OLD_ENCODER, lambda groups: list(map(embed, groups)))
    terms.refresh_one(keeper.db)

    texts = " ".join(one.text for one in records).lower()
    handles = {*re.findall(r"@(\w+)", texts), *(one.account.lower() for one in records)}
    handles -= set(re.findall(r"(?<![@\w])\w+", texts))  # some are also words or hashtags
    handles -= {"medium"}  # a site, and a word of the page's own

    def handles_in(*options):
        keeper.run("report", "frames", "--html", file := tmp_path / "report.html", *options)
        tab.goto(file.as_uri())
        shown = unquote(file.read_text())
        return handles & set(re.findall(r"\w+", shown.lower()))

    assert len(handles_in()) > 20
    assert handles_in("--no-quotes") == set()
    tab.click("#watched h4 a")
    for listed in (
        "#latest .chips a, #latest .chips bdi",
        "#topic-words .note bdi",
        "#frames td bdi",
    ):
        expect(tab.locator(listed).nth(1)).to_be_visible()
    expect(tab.locator("#words")).to_contain_text("brutality")
    expect(tab.locator("footer")).to_contain_text(OLD_SCORER)
