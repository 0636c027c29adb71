import json
from datetime import UTC, datetime

import pytest
import tones
from typer.testing import CliRunner

from polarwatch.cli import app
from polarwatch.ingest.files import FileFormat, ReadOptions, find_files, read_files
from polarwatch.records import InputError

SOUND = tones.encoded(tones.spoken([1, 2]))


def test_read_transcribes_a_recording_and_takes_its_programme_from_its_name(tmp_path, monkeypatch):
    monkeypatch.setattr("polarwatch.inference.whisper.transcribe", tones.transcribe)
    (path := tmp_path / "CNNW_20160101_180000_Wolf.WAV").write_bytes(SOUND)
    record = json.loads(CliRunner().invoke(app, ["read", str(path)], catch_exceptions=False).stdout)
    assert record.pop("id")
    assert record == {
        **{"time": "2016-01-01T18:00:00Z", "medium": "speech", "source": "cnn"},
        **{"show": "Wolf", "text": "w1 w2"},
    }


def test_recordings_in_a_folder_are_read_only_when_asked_for(tmp_path):
    (recording := tmp_path / "a.mp4").touch()
    with pytest.raises(InputError, match="pass --read-as audio"):
        find_files([tmp_path], ReadOptions())
    (captions := tmp_path / "a.srt").touch()
    assert find_files([tmp_path], ReadOptions()) == [captions]
    assert find_files([tmp_path], ReadOptions(read_as=FileFormat.AUDIO)) == [recording, captions]


@pytest.mark.parametrize(
    ("content", "start", "message"),
    [
        (SOUND, None, "Pass --start"),
        (b"<html>", datetime(2020, 1, 1, tzinfo=UTC), "a.mp3: not audio or video"),
        (SOUND, datetime(2999, 1, 1, tzinfo=UTC), "a.mp3: time: .* future"),
    ],
    ids=["no start", "not sound", "future"],
)
def test_recording_that_cannot_be_read_says_why(tmp_path, content, start, message):
    (path := tmp_path / "a.mp3").write_bytes(content)
    options = ReadOptions(source="npr", start=start)
    with pytest.raises(InputError, match=message):
        list(read_files([path], options, transcribe=tones.transcribe))
