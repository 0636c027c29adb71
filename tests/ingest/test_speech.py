"""Sound into cues, with tones for words."""

import io
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback import http_service
from tones import RATE, encoded, spoken, transcribe

from polarwatch.ingest.media import read_sound
from polarwatch.ingest.speech import Listener, speech_joiner, transcribe_file
from polarwatch.records import BadRecord, Record
from polarwatch.study import Study, load_study

START = datetime(2020, 1, 1, tzinfo=UTC)
SOUND = spoken(range(70))


def cues_of(content):
    return [cue for cues in transcribe_file(io.BytesIO(content), START, transcribe) for cue in cues]


@settings(max_examples=8)
@given(st.lists(st.integers(0, len(SOUND)), max_size=6), st.integers(0, RATE))
def test_no_word_is_cut_however_the_sound_arrives(cuts, silence):
    listener, cues = Listener(transcribe, START), []
    for piece in [np.zeros(silence, np.float32), *np.split(SOUND, sorted(cuts))]:
        cues += [cue for window in listener.add(piece) for cue in window]
    cues += listener.flush()
    assert [cue.text for cue in cues] == [f"w{n}" for n in range(70)]
    seconds = [(cue.start - START).total_seconds() - silence / RATE for cue in cues]
    assert seconds == pytest.approx(range(70), abs=0.02)


@pytest.mark.parametrize(
    ("format_", "codec"), [("mp3", "mp3"), ("mp4", "aac"), ("webm", "libopus"), ("flac", "flac")]
)
def test_recording_gives_a_turn_of_medium_speech(format_, codec):
    joiner = speech_joiner("cnn", "Wolf")
    for cue in cues_of(encoded(spoken([None, 1, 1, 2]), format_, codec)):
        assert joiner.add(cue) == []
    [turn] = joiner.flush()
    assert (turn.medium, turn.source, turn.show, turn.text) == ("speech", "cnn", "Wolf", "w1 w1 w2")
    assert abs(turn.time - START - timedelta(seconds=1)) < timedelta(seconds=0.1)


def test_sample_rate_may_change_midway():
    parts = [encoded(spoken([n], rate), "adts", "aac", rate) for n, rate in [(1, RATE), (2, 32000)]]
    assert [cue.text for cue in cues_of(b"".join(parts))] == ["w1", "w2"]


@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}/a.ts\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile a.wav\n",
        "",
        "<html>Not found</html>",
    ],
)
def test_playlist_passed_off_as_sound_opens_nothing(playlist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.wav").write_bytes(encoded(spoken([1])))
    with http_service() as service, pytest.raises(BadRecord, match="not audio or video"):
        cues_of(playlist.format(url=service.url).encode())
    assert service.queries == []


def test_sound_past_the_limit_is_refused():
    with pytest.raises(BadRecord, match="too long: the limit is 0:00:02"):
        list(read_sound(io.BytesIO(encoded(spoken([1, 2, 3]))), timedelta(seconds=2)))


def test_speech_has_the_sides_of_broadcast_unless_the_study_says_otherwise():
    record = Record(id="1", time=START, medium="speech", source="cnn", text="police")
    assert load_study().sides_of(record) == ["cnn"]
    for medium in ("speech", "*"):
        fields = load_study().to_dict()
        fields["sides"][medium] = {"a": {"sources": ["cnn"]}, "b": {"sources": ["npr"]}}
        assert Study.model_validate(fields).sides_of(record) == ["a"]
