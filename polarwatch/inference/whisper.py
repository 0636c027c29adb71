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


def transcribe(samples: Samples) -> list[tuple[float, float, str | None]]:
    """Each phrase's start and end in seconds, and its words, for up to 30 s of sound at 16 kHz.

    Speech that had to be left out has None for its words. Nothing is drawn at random, so sound
    that is heard again gives the same records. Raises InputError if the model cannot be had.
    """
    load_whisper()
    from faster_whisper.vad import SpeechTimestampsMap, get_speech_timestamps

    # Without the voice detector, Whisper invents words over silence and music.
    if not (spans := get_speech_timestamps(samples)):
        return []
    voice = np.concatenate([samples[span["start"] : span["end"]] for span in spans])
    if (parts := [_words(voice)]) == [None]:  # each half is given one more try
        parts = [_words(half) for half in np.array_split(voice, 2)]
    text = " ".join(word for words in parts for word in words or ())
    # Times assume an even pace while the voice is heard.
    time_at = SpeechTimestampsMap(spans, SAMPLE_RATE).get_original_time
    part_s, lost = len(voice) / SAMPLE_RATE / len(parts), parts.count(None)
    start_s = part_s * (parts[0] is None)
    pace_s = part_s * (len(parts) - lost) / max(len(text), 1)
    phrases: list[tuple[float, float, str | None]] = [
        (start_s + one.start() * pace_s, start_s + one.end() * pace_s, one[0])
        for one in _PHRASE.finditer(text)
    ]
    if lost:
        log.warning("Left out %d s of speech: its transcript only repeats itself.", lost * part_s)
        first = parts.index(None)
        phrases.append((first * part_s, (first + lost) * part_s, None))
    return [(time_at(start), time_at(end, is_end=True), words) for start, end, words in phrases]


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


def _words(voice: Samples) -> list[str] | None:
    """None if the text loops, as it is then invented."""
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
    is_loop = is_repetitive and len(words) > FASTEST_SPEECH * len(voice) / SAMPLE_RATE
    return None if is_loop else words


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
