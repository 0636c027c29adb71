import os
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import takewhile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.ingest.captions.turns import Joiner
from polarwatch.ingest.cleaning import clean
from polarwatch.ingest.feeds.captions import CaptionFile, CaptionPipe, Station
from polarwatch.ingest.feeds.feed import Progress, Wait
from polarwatch.ingest.feeds.lines import Lines
from polarwatch.ingest.feeds.segments import (
    BREAK_PATIENCE,
    Pause,
    Segment,
    decode_segment,
    end_turn,
    join,
    patience,
)
from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.records import MAX_RECORD_BYTES, BadRecord, InputError, Rejected

START = datetime(2020, 1, 1, tzinfo=UTC)
CNN = Station("cnn", start=START)


def cue(second, text, number=1):
    return f"{number}\n{timedelta(0, second)},000 --> {timedelta(0, second + 1)},000\n{text}\n\n"


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def piped(path, station=CNN, **options):
    with path.open("rb") as file:
        return list(CaptionPipe(station, file.fileno(), **options).read(None))


def live_turns(events):
    """The turns, had each segment come at its own time."""
    segments, joiner, turns = only(Segment, events), Joiner("cnn"), []
    for segment, following in zip(segments, [*segments[1:], None], strict=True):
        turns += join(joiner, decode_segment(segment.encode()))
        idle = following.time - segment.time if following else timedelta.max
        if idle > patience(joiner):
            pause = Pause(source="cnn", pause_after=0, outlasts_breaks=idle > BREAK_PATIENCE)
            turns += end_turn(joiner, pause)
    return turns


def words(turns):
    return " ".join(turn.text for turn in turns).replace("’", "'").split()


@pytest.mark.parametrize("pattern", ["srt/*.cc[15].srt", "vtt/*"])
@pytest.mark.slow
def test_live_captions_give_the_words_of_their_file_and_no_more_commercials(data, pattern):
    paths = sorted((data / "formats").glob(pattern))
    assert len(paths) > 1
    for path in paths:
        events = piped(path)
        assert only(Rejected, events) == []
        options = ReadOptions(source="cnn", start=START)
        assert words(live_turns(events)) == words(read_files([path], options))


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize("form", ["srt", "webvtt"])
@pytest.mark.parametrize("settings", [[], ["-real_time", "1"]])
@pytest.mark.slow
def test_ffmpegs_pipe_gives_each_spoken_line_once(data, form, settings):
    episode = data / "formats/scc/roll_up_full_episode.scc"
    command = ["ffmpeg", "-nostdin", "-v", "error", *settings, "-i", episode, "-f", form, "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as ffmpeg:
        events = list(CaptionPipe(Station("cnn"), ffmpeg.stdout.fileno()).read(None))
    from_file = read_files([episode], ReadOptions(source="cnn", start=START))
    # Cleaned, as with -real_time ffmpeg never writes the episode's last two sound cues.
    assert words(map(clean, live_turns(events))) == words(map(clean, from_file))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff\n\n" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n\n", "\n"),
        lambda text: text.replace("\n\n", "\n \n"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.strip(),
    ],
)
def test_resaved_captions_give_the_same_turn(tmp_path, resave):
    path = tmp_path / "captions"
    path.write_text(resave(cue(0, ">> CLIMATE\nCHANGE") + cue(1, "A --> B", 2) + cue(2, "END", 3)))
    events = piped(path)
    assert only(Rejected, events) == []
    assert [turn.text for turn in live_turns(events)] == [">> CLIMATE CHANGE A --> B END"]


def test_bad_cues_are_rejected_and_the_rest_kept(tmp_path):
    path = tmp_path / "captions"
    text = cue(0, "ONE") + "2\n0:xx,000 --> 0:02,000\nBAD\n\n" + cue(2, "x" * 300_000)
    path.write_bytes(text.encode() + cue(3, "É").encode("cp1252") + cue(4, "TWO").encode())
    events = piped(path)
    assert [segment.text for segment in only(Segment, events)] == ["ONE", "TWO"]
    reasons = [reject.reason.partition(":")[0] for reject in only(Rejected, events)]
    assert reasons == ["no cue times", "too large", "not UTF-8"]


def test_numbered_cue_without_times_is_rejected_and_not_taken_for_speech(tmp_path):
    path = tmp_path / "captions"
    path.write_text(cue(0, "ONE") + "2\nno times\nLOST\n\n" + cue(2, "TWO", 3))
    events = piped(path)
    assert [segment.text for segment in only(Segment, events)] == ["ONE", "TWO"]
    assert len(only(Rejected, events)) == 1


def test_webvtt_joined_after_its_header_loses_its_comments_and_cue_names(tmp_path):
    path = tmp_path / "captions"
    path.write_text("stray\n\n" + cue(0, "ONE", "a") + "NOTE b\n\n" + cue(2, "TWO", "c"))
    events = piped(path)
    assert [segment.text for segment in only(Segment, events)] == ["ONE", "TWO"]
    assert [reject.content for reject in only(Rejected, events)] == [b"stray"]


def test_cue_with_no_blank_line_after_it_comes_out_when_the_pipe_is_idle(monkeypatch):
    monkeypatch.setattr("polarwatch.ingest.feeds.captions.IDLE_S", 0)
    reading, writing = os.pipe()
    events = CaptionPipe(CNN, reading).read(None)
    os.write(writing, b"WEBVTT\n\n00:01.000 --> 00:02.000\n>> CLIMATE\nCHA")
    first = next(events)
    assert first.text == ">> CLIMATE"
    os.write(writing, b"NGE\n")
    os.close(writing)
    assert [turn.text for turn in live_turns([first, *events])] == [">> CLIMATE CHANGE"]
    os.close(reading)


def test_live_cues_are_dated_by_arrival_across_jumps_and_drift(tmp_path):
    path = tmp_path / "captions"
    offsets, arrivals = [5000, 5002, 0, 3, 80_000, 80_001], [0, 7, 9, 10, 20, 900]
    path.write_text("".join(cue(offset, "A") for offset in offsets))
    clock = (START + timedelta(seconds=second) for second in arrivals)
    segments = only(Segment, piped(path, Station("cnn"), clock=clock.__next__))
    assert [(one.time - START).seconds for one in segments] == [0, 2, 9, 12, 20, 900]


def test_recording_is_not_taken_for_live(tmp_path):
    path = tmp_path / "captions"
    path.write_text("".join(cue(second, "A") for second in range(0, 3600, 10)))
    with path.open("rb") as file, pytest.raises(InputError, match="Pass --start"):
        next(CaptionPipe(Station("cnn"), file.fileno()).read(None))


def test_growing_file_resumes_at_its_cursor_and_another_file_does_not(tmp_path):
    def until_idle(events):
        burst = list(takewhile(lambda event: not isinstance(event, Wait), events))
        return [segment.text for segment in only(Segment, burst)], only(Progress, burst)[-1]

    path = tmp_path / "growing.srt"
    whole = cue(0, "ONE") + cue(1, "TWO") + cue(2, "THREE")
    path.write_text(whole[: whole.index("WO")])
    feed = CaptionFile(CNN, path)
    texts, progress = until_idle(events := feed.read(None))
    assert texts == ["ONE"]
    with path.open("a") as file:
        file.write(whole[whole.index("WO") :])
    assert until_idle(events)[0] == ["TWO", "THREE"]
    texts, resumed = until_idle(feed.read(progress.cursor))
    assert (texts, resumed.covered.since) == (["TWO", "THREE"], START)

    path.write_text(cue(0, "NEW") + cue(1, "FILE"))
    with pytest.raises(InputError, match="replaced or cut short"):
        until_idle(events)
    next_day = CaptionFile(Station("cnn", start=START + timedelta(days=1)), path)
    assert until_idle(next_day.read(progress.cursor))[0] == ["NEW", "FILE"]


@given(st.lists(st.text("ab\r\n").map(str.encode)))
def test_lines_do_not_depend_on_how_the_bytes_are_cut(chunks):
    lines = Lines()
    expected = b"".join(chunks).replace(b"\r\n", b"\n").split(b"\n")[:-1]
    assert [line for chunk in chunks for line in lines.add(chunk)] == expected


def test_endless_line_is_cut_past_the_limit():
    lines = Lines()
    assert not any(lines.add(b"x" * 100_000) for _ in range(30))
    assert [len(line) for line in lines.add(b"\nab\n")] == [MAX_RECORD_BYTES + 1, 2]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"[]", "not a JSON object"),
        (b'{"time": "2020-01-01T00:00Z", "text": "a"}', "no source"),
        (b'{"source": "a", "time": 1577836800.5, "text": "a"}', "not ISO 8601"),
        (b'{"source": "a", "time": "2020-01-01", "text": "%s"}' % (b"a" * 20_001), "at most"),
        (b'{"source": "%s", "time": "2020-01-01", "text": "a"}' % ("ﬃ" * 99).encode(), "source: "),
    ],
    ids=range(5),
)
def test_bad_segment_names_its_fault(message, reason):
    with pytest.raises(BadRecord, match=reason):
        decode_segment(message)
