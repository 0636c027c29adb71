"""Small files of the kinds that were once misread, each with its right result."""

from datetime import UTC, datetime
from pathlib import Path

from harness import record

from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.ingest.matching import Matcher
from polarwatch.ingest.tally import Tally
from polarwatch.study import load_study

CASES = Path(__file__).parents[1] / "cases"
CAPTIONS = ReadOptions(source="cnn", start=datetime(2020, 1, 1, tzinfo=UTC))
MATCHER = Matcher(load_study())


def read(name, options=CAPTIONS):
    return list(read_files([CASES / name], options))


def summary(records, matcher=MATCHER):
    tally = Tally()
    list(tally.match("here", records, matcher))
    return "\n".join(tally.summary())


def test_word_before_a_colon_is_speech():
    assert [MATCHER.clean(turn).text for turn in read("word-before-colon.srt")] == [
        "The governor has one worry: the police budget. And the forecast is not good: more heat."
    ]


def test_bracketed_speaker_eats_no_word_and_starts_a_turn():
    turns = read("bracketed-speaker.srt")
    assert [len(MATCHER.mentions(turn)) for turn in turns] == [3, 0]
    assert MATCHER.clean(turns[1]).text == "What did they say?"


def test_summary_names_common_forms_that_a_keyword_misses():
    texts = ["a tariff", "new tariffs", "Tariffs and policies", "on healthcare", "a riot, riots"]
    matcher = Matcher(load_study(keywords=["tariff", "policy", "health care", "riot", "riots"]))
    said = summary(map(record, texts), matcher)
    assert '"tariffs" (2) does not count as "tariff"' in said
    assert '"policies" (1) does not count as "policy"' in said
    assert '"healthcare" (1) does not count as "health care"' in said
    assert "riot" not in said


def test_summary_counts_what_is_not_english():
    said = summary([record("la police", lang="fr"), record("il pleut", lang="fr"), record()])
    assert "1 matched" in said
    assert "1 had a keyword but were left out as not English" in said
