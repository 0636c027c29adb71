import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.ingest.captions.cues import Cue, parse_cue
from polarwatch.ingest.captions.turns import MAX_TURN, Joiner
from polarwatch.records import BadRecord

ZERO = datetime(2020, 6, 1, 21, tzinfo=UTC)


def cues(*script):
    """Each text lasts two seconds, and a number is so many seconds of silence."""
    made, time = [], ZERO
    for part in script:
        end = time + timedelta(seconds=2 if isinstance(part, str) else part)
        if isinstance(part, str):
            made.append(Cue(time, end, part))
        time = end
    return made


def turns(some, **settings):
    joiner = Joiner("cnn", **settings)
    return [turn for cue in some for turn in joiner.add(cue)] + joiner.flush()


def texts(*script, **settings):
    return [turn.text for turn in turns(cues(*script), **settings)]


def test_phrase_split_over_two_cues_is_joined():
    [turn] = turns(cues(">> ON CLIMATE", "CHANGE."), show="Wolf")
    assert (turn.text, turn.time, turn.show) == (">> ON CLIMATE CHANGE.", ZERO, "Wolf")
    assert (turn.medium, turn.source) == ("broadcast", "cnn")


def test_marks_start_turns_wherever_they_stand():
    assert texts("A.\n>> B. >>> C", "D.") == ["A.", ">> B.", ">>> C D."]


def test_label_starts_a_turn_only_after_a_full_sentence():
    assert texts("Yes.", "MAN 2: No, he said", "This: go.") == [
        "Yes.",
        "MAN 2: No, he said This: go.",
    ]


def test_pause_ends_a_turn_after_a_sentence_and_silence_ends_any():
    assert texts("ON CLIMATE", 8, "CHANGE.", 8, "AND", 30, "SO") == [
        "ON CLIMATE CHANGE.",
        "AND",
        "SO",
    ]


def test_speech_without_full_stops_is_capped_and_none_is_lost():
    lines = [f"and so on number {n}" for n in range(600)]
    joined = texts(*lines)
    assert " ".join(joined) == " ".join(lines)
    assert max(map(len, joined)) < MAX_TURN + 30


def test_rolled_up_lines_count_once_and_lines_said_twice_count_twice():
    assert texts("A", "A\nB", "A\nB\nB", "B\nB\nC", "C", "C\nD") == ["A B B C D"]


def test_equal_turns_in_one_cue_get_different_ids():
    assert len({turn.id for turn in turns(cues(">> YES.\n>> YES."))}) == 2


def test_cue_from_the_future_is_refused_and_blocks_no_later_one():
    joiner = Joiner("cnn")
    with pytest.raises(BadRecord, match="future"):
        joiner.add(Cue(ZERO.replace(year=2999), ZERO.replace(year=2999), "NEVER"))
    joiner.add(*cues("NOW"))
    assert [turn.text for turn in joiner.flush()] == ["NOW"]


LINES = [">> THE POLICE SAID", "NOTHING AT ALL.", "Ask your doctor.", ">> Yes indeed", "♪", "A\nB"]
SCRIPTS = st.lists(st.sampled_from([*LINES, "B\nC", -2, 6, 25, 70]), max_size=30)


@given(SCRIPTS, st.data())
def test_restarts_and_replays_change_no_turn(script, data):
    some = sorted(cues(*script), key=lambda cue: cue.start)
    joiner, joined = Joiner("cnn"), []
    for index, cue in enumerate(some):
        joined += joiner.add(cue)
        joiner = Joiner.load(json.dumps(json.loads(joiner.dump())))
        for replayed in some[data.draw(st.integers(0, index)) : index + 1]:
            joined += joiner.add(replayed)
    assert joined + joiner.flush() == turns(some)


PROGRAMME = [">> GOOD EVENING FROM NEW YORK.", "WE WILL BE RIGHT BACK."]
BACK = ">>> WELCOME BACK TO THE SHOW."


@pytest.mark.parametrize(
    "commercials",
    [
        ["Our trucks are tough.", 40],
        ["Ask your doctor about it."],
        [30, "A perfect record.", ">>Perfect.", "BRANDNAME PLUS.", "Drive safely."],
        [60, "FASTER INTERNET FOR BUSINESS.", 30],
        [6, "GO TO EXAMPLE.COM TODAY.", 20],
    ],
)
def test_commercial_break_is_dropped_unless_kept(commercials):
    assert texts(*PROGRAMME, *commercials, BACK) == [" ".join(PROGRAMME), BACK]
    kept = " ".join(texts(*PROGRAMME, *commercials, BACK, breaks=None))
    assert all(line in kept for line in commercials if isinstance(line, str))


def test_recording_that_starts_or_ends_in_a_break_loses_it():
    script = ["Our trucks are tough.", 30, *PROGRAMME, 30, "Our trucks are fast."]
    assert texts(*script) == [" ".join(PROGRAMME)]


@pytest.mark.parametrize(
    "script",
    [
        [*PROGRAMME, ">> Reporter: The police arrived", "late at night.", 120, BACK],
        [*PROGRAMME, "The police arrived late.", BACK],
        [*PROGRAMME, 150, "AND WE ARE BACK WITH MORE.", BACK],
        [">> Good evening to you.", ">> THE CNN NEWSROOM.", "We will be back.", 150, ">> Hello."],
        ["The police arrived.", 90, "Nobody was there.", 90, "They left."],
        [*PROGRAMME, 60, *(f"A film in part number {n}" for n in range(200)), 60, BACK],
        [*PROGRAMME, 150, *(f"A SPEECH IN PART NUMBER {n}" for n in range(60)), 60, BACK],
    ],
)
def test_programme_speech_survives_in_either_case(script):
    assert " ".join(texts(*script)) == " ".join(part for part in script if isinstance(part, str))


@pytest.mark.parametrize(
    ("block", "start", "text"),
    [
        ("7\r\n01:00:01,5 --> 01:00:02,000\r\n{\\an7}<i>A</i>\\hB\r\nC", 3601.5, "A B\nC"),
        ("01:01.250 --> 01:02.000 align:start\n<v Ann>A<00:01:01.500> &amp;", 61.25, ">> A &"),
        ("00:00:01,000 --> 00:00:02,000\nup --> down\n2016", 1, "up --> down\n2016"),
    ],
)
def test_cue_block_is_parsed_to_plain_text(block, start, text):
    cue = parse_cue(block, ZERO)
    assert ((cue.start - ZERO).total_seconds(), cue.text) == (start, text)


def test_header_is_no_cue_and_a_block_without_times_is_refused():
    assert parse_cue("\ufeffWEBVTT\nKind: captions", ZERO) is None
    with pytest.raises(BadRecord, match="no cue times"):
        parse_cue("7\n00:00:xx,000 --> 00:00:02,000\nA", ZERO)
