"""What holds for any text, of the turn joiner, the cleaner and the matcher."""

from datetime import UTC, datetime, timedelta

import pytest
from harness import record
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.ingest.captions.cues import Cue
from polarwatch.ingest.captions.turns import Joiner
from polarwatch.ingest.cleaning import clean
from polarwatch.ingest.matching import Matcher
from polarwatch.study import load_study

MATCHER = Matcher(load_study())
ZERO = datetime(2020, 6, 1, 21, tzinfo=UTC)

# Each keyword's parts, and words that only resemble them.
WORDS = ["police", "policemen", "climate", "change", "changes", "health", "care", "é", "1", "the"]
SPEECH = st.lists(st.sampled_from(WORDS), min_size=1, max_size=25)
CASES = st.sampled_from([str.lower, str.upper, str.title])
NOT_SPEECH = st.sampled_from([
    *("", "\n", "\t", "\u00a0", "\x1b", "&nbsp;", "\u200b", "<i>", "</i>", "<br/>", "{\\an8}"),
    *("[ applause ]", "(sighs)", "♪", ">>", ">> Reporter:", "https://t.co/police"),
])  # fmt: skip


def counted_by_hand(words):
    pairs = [" ".join(pair) for pair in zip(words, [*words[1:], ""], strict=True)]
    phrases = [pair for pair in pairs if pair in ("climate change", "health care")]
    return sorted(phrases + ["police"] * words.count("police"))


def with_noise(words, data):
    return " ".join(f"{data.draw(NOT_SPEECH)} {word}" for word in words)


def found_in(one, matcher=MATCHER):
    return [(m.series.keyword, m.ordinal, m.passage, m.fingerprint) for m in matcher.mentions(one)]


@given(SPEECH, CASES, st.data())
def test_cleaner_leaves_exactly_the_speech_and_then_changes_nothing(words, case, data):
    words = list(map(case, words))
    cleaned = clean(record(with_noise(words, data)))
    assert cleaned == record(" ".join(words))
    assert clean(cleaned) == cleaned


@given(SPEECH, CASES, st.sampled_from([" ", "  ", "-", "\n"]))
def test_matcher_finds_what_a_count_of_words_finds(words, case, gap):
    mentions = MATCHER.mentions(record(case(gap.join(words))))
    assert sorted(mention.series.keyword for mention in mentions) == counted_by_hand(words)


@given(SPEECH, st.data())
def test_captioning_habits_change_no_passage_or_fingerprint(words, data):
    assert found_in(record(with_noise(words, data))) == found_in(record(" ".join(words)))


@given(st.integers(1, 5), st.sampled_from(["\u00ad", "\u200b", "&shy;", "<i>", "{\\b1}"]))
def test_keyword_is_found_through_anything_invisible(at, mark):
    assert found_in(record(f"the {'police'[:at]}{mark}{'police'[at:]}")) == found_in(
        record("the police")
    )


@given(SPEECH)
@pytest.mark.slow
def test_other_keywords_change_no_mention_of_one(words):
    alone, among = (Matcher(load_study(keywords=some)) for some in (["police"], WORDS))
    one = record(" ".join(words))
    assert found_in(one, alone) == [m for m in found_in(one, among) if m[0] == "police"]


@given(st.lists(st.tuples(SPEECH, st.sampled_from(["", ".", " >>"]), st.integers(0, 30))))
@pytest.mark.slow
def test_joiner_keeps_every_word_in_order_in_turns_with_distinct_ids(script):
    joiner, turns, time = Joiner("cnn", breaks=None, rolls_up=False), [], ZERO
    for words, ending, pause in script:
        turns += joiner.add(Cue(time, time + timedelta(seconds=1), " ".join(words) + ending))
        time += timedelta(seconds=1 + pause)
    turns += joiner.flush()
    said = [word.rstrip(".") for turn in turns for word in turn.text.split() if word != ">>"]
    assert said == [word for words, _, _ in script for word in words]
    assert len({turn.id for turn in turns}) == len(turns)
    assert [turn.time for turn in turns] == sorted(turn.time for turn in turns)


@given(SPEECH, st.data())
@pytest.mark.slow
def test_where_cues_are_cut_changes_no_mention(words, data):
    text = "".join(word + data.draw(st.sampled_from(" \n")) for word in words)
    joiner = Joiner("cnn", rolls_up=False)
    for second, part in enumerate(text.splitlines()):
        time = ZERO + timedelta(seconds=second)
        assert not joiner.add(Cue(time, time, part))
    [turn] = joiner.flush()
    assert found_in(turn) == found_in(record(" ".join(words)))
