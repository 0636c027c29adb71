"""Caption files of the kinds that were once misread, each with its right result."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from harness import polarwatch
from ttconv import model
from ttconv.scc.reader import to_model

from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.ingest.matching import Matcher
from polarwatch.records import InputError, Record, Rejected
from polarwatch.study import load_study

CASES = Path(__file__).parents[2] / "cases"
START = datetime(2020, 1, 1, tzinfo=UTC)
OPTIONS = ReadOptions(source="cnn", start=START)
MATCHER = Matcher(load_study())
BRIDGE = "The police closed the bridge."


def outline(items):
    """Each turn's second and words, and each rejection's reason."""
    return [
        item.reason
        if isinstance(item, Rejected)
        else (int((item.time - START).total_seconds()), MATCHER.clean(item).text)
        for item in items
    ]


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_text(content)
        return outline(read_files([tmp_path / name], replace(OPTIONS, **options)))

    return read


@pytest.mark.parametrize(
    ("name", "turns", "mentions"),
    [
        ("growing-lines.vtt", [(1, "The police say health care is scarce.")], 2),
        (
            "speech-after-silence.vtt",
            [
                (1, "We go now to the border."),
                (70, "The immigration court opens at nine. Police guard the door."),
                (90, "Thank you."),
            ],
            2,
        ),
        ("scc-text-without-parity.scc", [(1, BRIDGE)], 1),
        ("scc-no-parity.scc", [(1, BRIDGE)], 1),
        ("scc-two-channels.scc", [(1, "WE ASKED ABOUT HEALTH CARE TODAY.")], 1),
        (
            "scc-roll-up-then-pop-on.scc",
            [
                (1, "THE POLICE CAME TO TALK OF IMMIGRATION. Health care is next."),
                (9, "WE ARE BACK."),
            ],
            3,
        ),
        ("ttml-time-on-span.ttml", [(4, BRIDGE)], 1),
        ("whisper.tsv", [(0, f"{BRIDGE} Immigration is next.")], 2),
        ("youtube.json3", [(1, "the police came")], 1),
    ],
)
def test_case_gives_its_right_result(name, turns, mentions):
    records = list(read_files([CASES / name], OPTIONS))
    assert outline(records) == turns
    assert sum(len(MATCHER.mentions(record)) for record in records) == mentions


def test_speech_that_rolls_up_after_a_silence_is_kept_in_capitals_too(read):
    header, cues = (CASES / "speech-after-silence.vtt").read_text().split("\n\n", 1)
    turns = read("a.vtt", f"{header}\n\n{cues.upper()}")
    assert turns[1] == (70, "THE IMMIGRATION COURT OPENS AT NINE. POLICE GUARD THE DOOR.")


def vtt(*texts, settings=""):
    cues = (f"00:{n:02}.000 --> 00:{n + 1:02}.000{settings}\n{x}\n\n" for n, x in enumerate(texts))
    return f"WEBVTT\n\n{''.join(cues)}"


@pytest.mark.slow
def test_summary_says_how_much_was_dropped_as_commercials(tmp_path):
    path = tmp_path / "CNNW_20200101_000000_Wolf.vtt"
    path.write_text(vtt(">> WE WILL BE RIGHT BACK.", "Ask your doctor today.", ">> WELCOME BACK."))
    assert "4 words were left out as commercials" in polarwatch("read", path).stderr


@pytest.mark.parametrize(
    "settings", [" align: start", " line:", " middle", " A:middle, L:50%", "align:start", " a=1"]
)
def test_bad_cue_settings_are_ignored(read, settings):
    assert read("a.vtt", vtt("health", "care", settings=settings)) == [(0, "health care")]


def test_speech_on_the_timing_line_of_srt_is_not_lost_in_silence(read):
    [reason] = read("a.srt", "1\n00:00:01,000 --> 00:00:02,000 The police\ncame.")
    assert reason.startswith("no cue times")


@pytest.mark.parametrize(
    "label",
    ["<v {}>", "<v.loud {}>", "[{}]: ", "{}: ", ">> {}: ", "{} Lee: ", "Speaker {}: ", "{}:\n"],
)
def test_speaker_named_on_every_cue_has_one_turn(read, label):
    said = [("Ann", "on climate"), ("Ann", "change and\nso on"), ("Bo", "health"), ("Bo", "care")]
    turns = read("a.vtt", vtt(*(label.format(name) + words for name, words in said)))
    assert turns == [(0, "on climate change and so on"), (2, "health care")]


def test_lines_roll_up_under_a_voice_tag(read):
    screens = ["on climate", "on climate\nchange and", "change and\nso on"]
    assert read("a.vtt", vtt(*(f"<v Ann>{one}" for one in screens))) == [
        (0, "on climate change and so on")
    ]


def test_words_that_open_two_cues_with_a_colon_are_speech(read):
    said = "Remember: They came.", "Remember: They left."
    assert read("a.vtt", vtt(*said)) == list(enumerate(said))


def scc(*lines, hour=0):
    """Each line is a second, then codes, and words that are given in a list."""

    def codes(part):
        if isinstance(part, str):
            return part
        return (part[0] + "\0" * (len(part[0]) % 2)).encode().hex(" ", 2)

    return "Scenarist_SCC V1.0\n\n" + "".join(
        f"{hour:02}:{second // 60:02}:{second % 60:02};00\t{' '.join(map(codes, parts))}\n\n"
        for second, *parts in lines
    )


ROLL, LOAD, SHOW, PAINT = "9425 94ad 9470", "94ae 9420 9470", "942f", "9429"


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([(1, LOAD, ["HEALTH"], SHOW), (2, "9425 9470", ["CARE"])], "HEALTH CARE"),
        ([(1, "9420 9470", ["CARE"], "94d0", ["HEALTH"], SHOW)], "HEALTH CARE"),
        ([(1, LOAD, ["UNSEEN"], LOAD, ["SEEN"], SHOW)], "SEEN"),
        ([(1, PAINT, "94d0", ["HEALTH"], "9470", ["CARE"], "94d0", ["NOW"])], "HEALTH CARE NOW"),
        ([(1, PAINT, "9470", ["THE POLICE"], "9470", ["THE MAYOR"])], "THE POLICE THE MAYOR"),
        ([(1, ROLL, ["THE POL"], "9470", ["THE POLICE"])], "THE POLICE"),
        ([(1, ROLL, ["POLIS"], "94a1 94a1", ["CE"])], "POLICE"),
        ([(1, ROLL, ["POL"], "1c25 1c70", ["SALUD"], "9425", ["ICE"])], "POLICE"),
        ([(1, ROLL, ["HEALTH"], "942a", ["TEXT SERVICE"], ROLL, ["CARE"])], "HEALTH CARE"),
        ([(1, ROLL, ["HEALTH"], "0183", ["A TITLE"], "8f9d", ROLL, ["CARE"])], "HEALTH CARE"),
        ([(1, ["HEALTH"]), (2, ROLL, ["CARE"]), (3, ROLL, ["CARE"])], "HEALTH CARE CARE"),
    ],
)
def test_scc_gives_each_row_that_channel_1_showed_once(read, lines, words):
    assert read("a.scc", scc(*lines)) == [(1, words)]


def test_scc_without_channel_1_says_so(read):
    assert read("a.scc", scc((1, "1c25 1cad 1c70", ["SALUD"]))) == [
        "only channel 1 is read, and this file has none"
    ]


@pytest.mark.parametrize(("hour", "second"), [(0, 5), (1, 5), (2, 7205)])
def test_scc_that_counts_from_one_hour_starts_there(read, caplog, hour, second):
    assert read("a.scc", scc((5, ROLL, ["POLICE"]), hour=hour)) == [(second, "POLICE")]
    assert ("01:00:00 is taken as its start" in caplog.text) == (hour == 1)


def test_scc_that_passes_one_hour_keeps_its_clock(read):
    content = scc((5, ROLL, [">> A"])) + scc((5, ROLL, [">> B"]), hour=1)
    assert read("a.scc", content) == [(5, "A"), (3605, "B")]


@pytest.mark.parametrize("name", ["pop-on", "spanish_pop_on"])
def test_pop_on_samples_have_the_words_that_ttconv_shows(data, name):
    path = data / f"formats/scc/{name}.scc"
    shown = "".join(
        one.get_text() if isinstance(one, model.Text) else " " * isinstance(one, model.Br | model.P)
        for one in to_model(path.read_text()).get_body().dfs_iterator()
    )
    assert " ".join(turn.text for turn in read_files([path], OPTIONS)).split() == shown.split()


@pytest.mark.parametrize(
    ("body", "turns"),
    [
        (
            '<div timeContainer="seq"><p dur="30s">>> a</p><p begin="2s" dur="1s">>> b</p>'
            '<p end="4s">>> c</p><p dur="1s">>> d</p></div>',
            [(0, "a"), (32, "b"), (33, "c"), (37, "d")],
        ),
        (
            '<div timeContainer="seq" begin="5s"><div><p begin="1s" end="9s">>> a</p></div>'
            '<div><p begin="1s" end="2s">>> b</p></div></div>',
            [(6, "a"), (15, "b")],
        ),
        (
            '<p timeContainer="seq"><span dur="3s">>> a</span><span dur="3s">>> b</span></p>',
            [(0, "a"), (3, "b")],
        ),
        (
            '<p begin="10s" end="99s"><span begin="1s" end="2s">a.</span>'
            '<span begin="60s" end="62s">b</span></p>',
            [(11, "a."), (70, "b")],
        ),
        (
            '<p>- <span begin="4s" end="5s">very</span><span begin="5s" end="6s">very</span> '
            '<span begin="6s" end="7s">g<span>oo</span>d</span>.</p>',
            [(4, "- very very good.")],
        ),
        (  # the spans count from zero, against the standard
            '<p begin="60s" end="64s"><span begin="60s" end="61s">health</span> '
            '<span begin="61s" end="64s">care</span></p>',
            [(60, "health care")],
        ),
        ('<p end="2s">a</p><p>b</p>', ["no cue times: no begin", (0, "a")]),
        ('<p><span begin="soon">a</span></p>', ["no cue times: 'soon'"]),
    ],
)
def test_ttml_is_timed_on_spans_and_in_sequence(read, body, turns):
    assert read("a.ttml", f"<tt><body>{body}</body></tt>") == turns


SEGMENTS = [
    {"id": 0, "start": 1.0, "end": 2.4, "text": ' "Health" care.'},
    {"id": 1, "start": 40.0, "end": 42.5, "text": " The police, too."},
]
EVENTS = [
    {"tStartMs": 0, "dDurationMs": 50_000, "id": 1},
    {"tStartMs": 1000, "segs": [{"utf8": '"Health"'}, {"utf8": " care."}]},
    {"tStartMs": 2000, "aAppend": 1, "segs": [{"utf8": "\n"}]},
    {"tStartMs": 40_000, "dDurationMs": 2500, "segs": [{"utf8": "The police,\ntoo."}]},
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", 'start\tend\ttext\n1000\t2400\t"Health" care.\n40000\t42500\tThe police, too.'),
        ("a.tsv", 'start\tend\ttext\n1\t2.4\t"Health" care.\n\n40\t42.5\tThe police, too.\n'),
        ("a.csv", 'start,end,text\n1000,2400,"""Health"" care."\n40000,42500,"The police, too."'),
        (
            "a.csv",
            'Talk\nText ;End;Start;x\n"Health" care.;2e3;1e3;\nThe police, too.;42500;40000;',
        ),
        ("a.json", json.dumps({"text": "…", "segments": SEGMENTS, "language": "en"})),
        ("a.json", json.dumps({"segments": SEGMENTS}, indent=2)),
        ("a.json", json.dumps({"wireMagic": "pb3", "events": EVENTS})),
        ("a.json3", json.dumps({"events": EVENTS})),
    ],
)
def test_transcripts_give_their_cues(read, name, content):
    assert read(name, content) == [(1, '"Health" care.'), (40, "The police, too.")]


def test_whisper_is_speech_unless_a_medium_is_given():
    for medium, right in (None, "speech"), ("broadcast", "broadcast"):
        [turn] = read_files([CASES / "whisper.tsv"], replace(OPTIONS, medium=medium))
        assert turn.medium == right


def test_bad_cue_of_a_transcript_is_reported_and_the_rest_kept(read):
    rows = "start\tend\ttext\n1000\t2000\ta\nsoon\t1\tb\n1e99\t1e99\tb\n-1\t2\tb\n5\n"
    *rejected, turn = read("a.tsv", rows)
    assert (len(rejected), turn) == (4, (1, "a"))
    events = [7, {"segs": [{"utf8": "a"}]}, {"tStartMs": 1, "segs": [{"utf8": 7}]}, EVENTS[1]]
    *rejected, turn = read("a.json3", json.dumps({"events": events}))
    assert (len(rejected), turn) == (3, (1, '"Health" care.'))


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"events": [', "not JSON"), ("[]", 'no list of "events"'), ("[" * 10**5, "too deeply")],
    ids=["cut off", "no events", "nested"],
)
def test_unreadable_transcript_gets_a_message(read, content, message):
    with pytest.raises(InputError, match=message):
        read("a.json3", content)


def test_two_transcripts_in_one_table_are_not_shuffled_together(read):
    one = "start,end,text\n" + "".join(f"{n}0000,{n}5000,a\n" for n in range(1, 9))
    with pytest.raises(InputError, match="cue 9: the clock goes back"):
        read("a.csv", one + one)


def test_table_with_a_date_is_no_transcript(read):
    assert read("a.csv", "date,start,end,text\n2020-01-01T00:00:07Z,1,2,a") == [(7, "a")]


def test_record_that_holds_whispers_segments_is_still_a_record(read):
    fields = {"id": "1", "time": "2020-01-01T00:00:07Z", "medium": "web", "source": "cnn"}
    content = json.dumps({"text": "a", "segments": SEGMENTS} | fields)
    assert read("a.jsonl", content) == [(7, "a")]


@pytest.mark.parametrize("step", ["word", "letter"])
@pytest.mark.slow
def test_real_programme_typed_out_gives_the_same_turns(data, tmp_path, step):
    """Its first 400 cues, with a commercial break, as a live decoder would show them."""
    [path] = (data / "formats/srt").glob("*State_of_the_Union*")
    blocks = path.read_text(encoding="utf-8-sig").split("\n\n")[:400]
    whole, typed, above = [], [], ""
    for _, times, *lines in map(str.splitlines, blocks):
        start, end = (time[:8] for time in times.split(" --> "))
        whole.append("\n".join([times, *lines]))
        screens = []
        for line in map(str.strip, lines):
            cuts = [n for n, c in enumerate(line) if (c == " " if step == "word" else n % 2 == 0)]
            screens += [f"{above}\n{line[:cut]}" for cut in (*filter(None, cuts), len(line))]
            above = line
        typed += (f"{start},{n:03} --> {end},000\n{x.strip()}" for n, x in enumerate(screens))
    turns = []
    for cues in whole, typed:
        (copy := tmp_path / path.name).write_text("\n\n".join(cues))
        items = read_files([copy], replace(OPTIONS, keep_commercials=True))
        turns.append([item.text for item in items if isinstance(item, Record)])
    assert turns[0] == turns[1]
