"""A stand-in for speech and its transcriber: each word is a tone whose pitch gives its number."""

import io

import av
import numpy as np

RATE = 16_000
WORD_S, STEP_S = 0.7, 1  # a word, and a word with its pause


def spoken(numbers, rate=RATE):
    """One second for each number below 150. None is a second of silence."""
    time = np.arange(STEP_S * rate) / rate
    tones = [np.sin(2 * np.pi * (300 + 40 * (n or 0)) * time) * (n is not None) for n in numbers]
    return np.concatenate([0.5 * tone * (time < WORD_S) for tone in tones]).astype(np.float32)


def transcribe(samples):
    """A word that a window's edge cuts short is misheard."""
    loudness = np.abs(samples[: len(samples) // 160 * 160]).reshape(-1, 160).max(axis=1, initial=0)
    edges = np.flatnonzero(np.diff([0, *(loudness > 0.1), 0])).reshape(-1, 2) * 160
    phrases = []
    for start, end in edges:
        pitch = np.abs(np.fft.rfft(samples[start:end], RATE)).argmax()
        is_whole = end - start > 0.8 * WORD_S * RATE
        phrases += [
            (start / RATE, end / RATE, f"w{round((pitch - 300) / 40)}" if is_whole else "uh")
        ]
    return phrases


def encoded(samples, format_="wav", codec="pcm_s16le", rate=RATE):
    file = io.BytesIO()
    with av.open(file, "w", format_) as media:
        stream = media.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate, frame.pts = rate, 0
        media.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()
