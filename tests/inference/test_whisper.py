import sys
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from polarwatch.inference import whisper
from polarwatch.ingest.speech import transcribe_file
from polarwatch.records import InputError

# Two seconds of silence, then a sentence in Piper's voice en_US-ljspeech-medium.
SENTENCE = Path(__file__).with_name("sentence.opus")
START = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.mark.slow
def test_sentence_is_heard_at_its_time_and_a_chord_gives_nothing():
    with SENTENCE.open("rb") as file:
        [cues] = transcribe_file(file, START, whisper.transcribe)
    words = " ".join(cue.text for cue in cues).lower().rstrip(".")
    assert words == "the police spoke about immigration and climate change"
    assert (cues[0].start - START).total_seconds() == pytest.approx(2, abs=0.6)
    chord = np.sin(np.outer(np.arange(160_000) * 2 * np.pi / 16_000, [262, 330, 392])).mean(axis=1)
    assert whisper.transcribe(chord.astype(np.float32)) == []


def hearing(monkeypatch, spans, *answers):
    """Stand-ins for the voice detector and for the model. A text with "loop" repeats itself."""
    texts = iter(answers)

    def transcribe(voice, **options):
        text = next(texts)
        return [SimpleNamespace(text=text, compression_ratio=9 if "loop" in text else 1)], None

    found = [{"start": start * 16_000, "end": end * 16_000} for start, end in spans]
    monkeypatch.setattr("faster_whisper.vad.get_speech_timestamps", lambda _: found)
    monkeypatch.setattr(whisper, "load_whisper", lambda: SimpleNamespace(transcribe=transcribe))
    return whisper.transcribe(np.zeros(30 * 16_000, np.float32))


def test_sentences_are_timed_around_a_silence(monkeypatch):
    phrases = hearing(monkeypatch, [(2, 4), (20, 22)], " • Police came. Nobody left?")
    assert phrases == [(2, 3.92, "Police came."), (20.08, 22, "Nobody left?")]


def test_text_that_loops_is_tried_in_halves_and_never_kept(monkeypatch, caplog):
    phrases = hearing(monkeypatch, [(0, 20)], "police loop " * 99, "Police came.", "loop " * 99)
    assert phrases == [(0, 10, "Police came."), (10, 20, None)]
    assert "Left out 10 s of speech" in caplog.text
    phrases = hearing(monkeypatch, [(2, 22)], "loop " * 200, "loop " * 99, "Police came.")
    assert phrases == [(12, 22, "Police came."), (2, 12, None)]
    assert hearing(monkeypatch, [(2, 22)], *["loop " * 200] * 3) == [(2, 22, None)]


def test_words_that_were_really_repeated_are_kept(monkeypatch):
    assert len(hearing(monkeypatch, [(0, 20)], "No loop! " * 20)) == 20


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    with pytest.raises(InputError, match=r"polarwatch\[speech\]"):
        whisper.load_whisper.__wrapped__()
