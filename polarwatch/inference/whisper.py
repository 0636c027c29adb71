"""English speech to text, by faster-whisper behind its voice detector."""

import logging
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
LONGEST_REPEAT = 3  # tokens, once it has been caught in such a loop

log = logging.getLogger(__name__)


def transcribe(samples: NDArray[np.float32]) -> list[tuple[float, float, str]]:
    """Each phrase's start and end in seconds, and its words, for one channel of sound at 16 kHz.

    Nothing is drawn at random, so sound that is heard again gives the same records. Raises
    InputError if the model cannot be had.
    """
    phrases = _phrases(samples)
    if any(phrase.compression_ratio > LOOP_COMPRESSION for phrase in phrases):
        phrases = _phrases(samples, no_repeat_ngram_size=LONGEST_REPEAT + 1)
    return [(phrase.start, phrase.end, phrase.text) for phrase in phrases]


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


def _phrases(samples: NDArray[np.float32], **options: int) -> list[Any]:
    phrases, _ = load_whisper().transcribe(
        samples,
        language="en",
        vad_filter=True,  # without it, Whisper invents words over silence and music
        beam_size=1,
        temperature=0,
        condition_on_previous_text=False,
        **options,
    )
    return list(phrases)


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
