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


def test_window_that_loops_is_transcribed_again_without_repeats(monkeypatch):
    def phrases(samples, no_repeat_ngram_size=0):
        text, ratio = ("police", 1) if no_repeat_ngram_size else ("police " * 99, 30)
        return [SimpleNamespace(start=0, end=1, text=text, compression_ratio=ratio)]

    monkeypatch.setattr(whisper, "_phrases", phrases)
    assert whisper.transcribe(np.zeros(1, np.float32)) == [(0, 1, "police")]


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    with pytest.raises(InputError, match=r"polarwatch\[speech\]"):
        whisper.load_whisper.__wrapped__()
