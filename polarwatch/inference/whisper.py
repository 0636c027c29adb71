"""English speech to text, by faster-whisper behind its voice detector."""

import logging
import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.folders import cached
from polarwatch.inference.backends.network import threads
from polarwatch.inference.hub import Pretrained
from polarwatch.records import InputError

WHISPER = Pretrained("openai/whisper-base.en", "911407f4214e0e1d82085af863093ec0b66f9cd6")
MAX_THREADS = 2  # a stream needs less than one core, and the workers need the others
LOOP_COMPRESSION = 2.4  # Whisper's own sign of a text that repeats itself without end
FASTEST_SPEECH = 5  # words a second; a loop has more, and a chant or a refrain fewer
SAMPLE_RATE = 16_000

_PHRASE = re.compile(r"(?:\S+(?<![.?!]) ){0,14}\S+")  # a sentence, or fifteen words of one

Samples = NDArray[np.float32]

log = logging.getLogger(__name__)


def transcribe(samples: Samples) -> list[tuple[float, float, str]]:
    """Each phrase's start and end in seconds, and its words, for up to 30 s of sound at 16 kHz.

    Nothing is drawn at random, so sound that is heard again gives the same records. Raises
    InputError if the model cannot be had.
    """
    load_whisper()
    from faster_whisper.vad import SpeechTimestampsMap, get_speech_timestamps

    # Without the voice detector, Whisper invents words over silence and music.
    if not (spans := get_speech_timestamps(samples)):
        return []
    voice = np.concatenate([samples[span["start"] : span["end"]] for span in spans])
    text = " ".join(_words(voice))
    # Times assume an even pace while the voice is heard.
    time_at = SpeechTimestampsMap(spans, SAMPLE_RATE).get_original_time
    pace_s = len(voice) / SAMPLE_RATE / max(len(text), 1)
    return [
        (time_at(one.start() * pace_s), time_at(one.end() * pace_s, is_end=True), one[0])
        for one in _PHRASE.finditer(text)
    ]


@cache
def load_whisper() -> Any:
    """Load the model, and on first use download and convert it. Raises InputError."""
    try:
        from faster_whisper import WhisperModel
    except ImportError:
        raise InputError(
            "Transcribing speech needs an extra: pip install 'polarwatch[speech]'"
        ) from None
    folder = cached(f"whisper-{WHISPER.revision[:8]}-int8", _convert)
    cores = min(threads(), MAX_THREADS)
    return WhisperModel(str(folder / "model"), "cpu", compute_type="int8", cpu_threads=cores)


def _words(voice: Samples, *, may_split: bool = True) -> list[str]:
    """A text that loops is invented. Each half of its sound is given one more try."""
    passes, _ = load_whisper().transcribe(
        voice,
        language="en",
        beam_size=1,
        temperature=0,
        # With timestamps, it decodes the last fraction of a second again, and invents more there.
        without_timestamps=True,
    )
    first = next(iter(passes), None)
    words = [word for word in first.text.split() if word.strip("•♪")] if first else []
    is_repetitive = first and first.compression_ratio > LOOP_COMPRESSION
    if not (is_repetitive and len(words) > FASTEST_SPEECH * len(voice) / SAMPLE_RATE):
        return words
    if may_split:
        return [word for half in np.array_split(voice, 2) for word in _words(half, may_split=False)]
    log.warning(
        "Left out %d s of speech: its transcript only repeats itself.", len(voice) / SAMPLE_RATE
    )
    return []


def _convert(folder: Path) -> None:
    """In a process of its own, so that a feed never holds torch, which only converting needs."""
    log.info("Fetching %s and converting it to int8 (first start only)", WHISPER.name)
    for name in ("generation_config.json", "tokenizer.json", "tokenizer_config.json"):
        WHISPER.file(name)
    command = [
        *(sys.executable, "-m", "ctranslate2.converters.transformers"),
        *("--model", str(WHISPER.folder()), "--output_dir", str(folder / "model")),
        *("--quantization", "int8", "--copy_files", "tokenizer.json"),
    ]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise InputError(f"Could not convert {WHISPER.name}:\n{done.stderr[-2000:]}")
