import json
import textwrap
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


SPEECH = ">> The police say that the theory of health care is a very thin one. >> Is it? We ask."


def typed(width, rows, step):
    """The screens of roll-up captions that arrive `step` letters at a time, or word by word."""
    lines = [x for turn in SPEECH.split(" >") for x in textwrap.wrap(turn, width)]
    lines = [f">{line}" if line.startswith("> ") else line for line in lines]
    for number, line in enumerate(lines):
        spaces = [at for at, letter in enumerate(line) if letter == " "]
        for cut in (*(range(step + 1, len(line), step) if step else spaces), len(line)):
            yield [*lines[max(0, number - rows + 1) : number], line[:cut]]


@given(st.integers(14, 40), st.integers(1, 4), st.integers(0, 5), st.booleans())
def test_growing_lines_count_once_with_a_cue_for_each_screen_or_row(width, rows, step, by_row):
    joiner, joined = Joiner("cnn"), []
    for number, screen in enumerate(typed(width, rows, step)):
        start = ZERO + timedelta(seconds=0.3 * number)
        for text in screen if by_row else ["\n".join(screen)]:
            joined += joiner.add(Cue(start, start + timedelta(seconds=0.3), text))
            joiner = Joiner.load(joiner.dump())
    assert [turn.text for turn in joined + joiner.flush()] == SPEECH.replace(" >>", "|>>").split(
        "|"
    )


@pytest.mark.parametrize("rows", [2, 3, 4])
def test_rows_that_roll_up_as_separate_cues_count_once(rows):
    lines = cues("ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX")
    shown = [
        Cue(now.start, now.end, row.text)
        for number, now in enumerate(lines)
        for row in lines[max(0, number - rows + 1) : number + 1]
    ]
    assert [turn.text for turn in turns(shown)] == ["ONE TWO THREE FOUR FIVE SIX"]


@pytest.mark.parametrize(
    "screens",
    [
        "we|we need|we need health|need health care|health care now",
        "we|we need|we need wealth|we need health|we need health care now",
        "we|we need|we need wealth|we need|we need health care now",
        "we|we need|we need health|we need health car now|we need health care now",
        "we need|we need health|we need\nhealth care|health care now",
    ],
)
def test_growing_line_may_scroll_be_corrected_or_wrap_anew(screens):
    assert texts(*screens.split("|")) == ["we need health care now"]


@pytest.mark.parametrize(
    "screens",
    [
        "so|on|the|theory|in|India|a|an",
        "Police.|Police. Open up!",
        "he said I do not know|I do not know why",
        "we want more police|we want more teachers",
    ],
)
def test_speech_that_only_resembles_the_last_cue_is_kept(screens):
    assert texts(*screens.split("|")) == [screens.replace("|", " ")]


def test_line_that_grows_after_its_turn_has_ended_gives_only_its_new_words():
    joiner = Joiner("cnn")
    ended = [
        t.text for cue in cues("WE ASK", "WE ASK WHY") for t in joiner.add(cue) + joiner.flush()
    ]
    assert ended == ["WE ASK", "WHY"]


def test_commercial_is_dropped_from_captions_that_grow():
    def grown(line):
        return [line.rsplit(" ", n)[0] for n in range(line.count(" "), -1, -1)]

    script = [*grown(">> WE WILL BE RIGHT BACK."), "Ask your doctor now.", *grown(BACK)]
    assert texts(*script) == [">> WE WILL BE RIGHT BACK.", BACK]


def test_equal_turns_in_one_cue_get_different_ids():
    assert len({turn.id for turn in turns(cues(">> YES.\n>> YES."))}) == 2


def test_cue_from_the_future_is_refused_and_blocks_no_later_one():
    joiner = Joiner("cnn")
    with pytest.raises(BadRecord, match="future"):
        joiner.add(Cue(ZERO.replace(year=2999), ZERO.replace(year=2999), "NEVER"))
    joiner.add(*cues("NOW"))
    assert [turn.text for turn in joiner.flush()] == ["NOW"]


LINES = [">> THE POLICE SAID", "NOTHING AT ALL.", "Ask your doctor.", ">> Yes indeed", "♪", "A\nB"]
LINES += [">> THE POLICE SAID NO", "Ann Lee: A", "Ann Lee: B", ">> [Bo]: A"]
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
        [">> We go to the border.", 70, "The court opens at nine.", 20, ">> Thank you."],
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
        (
            "01:01.250 --> 01:02.000 align:start\n<v Ann>A<00:01:01.500> &amp;",
            61.25,
            ">> [Ann]: A &",
        ),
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
