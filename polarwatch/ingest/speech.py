"""Sound into cues and turns. The transcriber is passed in: see `inference.whisper`."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import BinaryIO

import numpy as np

from polarwatch.ingest.captions.cues import Cue
from polarwatch.ingest.captions.turns import Joiner
from polarwatch.ingest.media import SAMPLE_RATE, Samples, read_sound
from polarwatch.study import SPEECH

LONGEST_RECORDING = timedelta(hours=12)
WINDOW_S = 30  # Whisper takes as long for any shorter window
SHORTEST_WINDOW_S = 22  # the speaker will draw breath in the seconds that remain
PAUSE_S = 0.2  # longer than the silence within a word

# Takes up to WINDOW_S of sound. Returns each phrase's start and end in seconds, and its words,
# which are None for speech that could not be transcribed.
Transcribe = Callable[[Samples], Sequence[tuple[float, float, str | None]]]


class Listener:
    """Cuts unbroken sound into windows at its pauses, and transcribes them.

    The windows depend only on the sound from `start` on, and not on the pieces in which it comes.
    """

    def __init__(self, transcribe: Transcribe, start: datetime) -> None:
        self.start = start  # of the sound that has not been transcribed
        self.left_out: list[tuple[datetime, datetime]] = []  # of the speech in the last window
        self._transcribe = transcribe
        self._sound: Samples = np.zeros(0, np.float32)

    @property
    def waiting(self) -> int:
        """How many samples have not been transcribed."""
        return len(self._sound)

    def add(self, samples: Samples) -> Iterator[list[Cue]]:
        """The cues of each window that is now full."""
        self._sound = np.concatenate([self._sound, samples])
        while self.waiting >= WINDOW_S * SAMPLE_RATE:
            yield self._take(_quietest_moment(self._sound))

    def flush(self) -> list[Cue]:
        self.left_out = []
        return self._take(self.waiting) if self.waiting else []

    def _take(self, count: int) -> list[Cue]:
        zero, length_s = self.start, count / SAMPLE_RATE
        phrases = self._transcribe(self._sound[:count])
        self._sound, self.start = self._sound[count:], zero + timedelta(seconds=length_s)

        def time_at(seconds: float) -> datetime:
            return zero + timedelta(seconds=min(seconds, length_s))

        self.left_out = [
            (time_at(start), time_at(end)) for start, end, text in phrases if text is None
        ]
        return [
            Cue(time_at(start), time_at(end), text.strip())
            for start, end, text in phrases
            if text and any(map(str.isalnum, text))
        ]


def transcribe_file(file: BinaryIO, start: datetime, transcribe: Transcribe) -> Iterator[list[Cue]]:
    """The cues of an audio or video file that began at `start`. Raises BadRecord.

    There is a list for each window, even a silent one, so the caller is never kept waiting
    for more than some seconds. `speech_joiner` makes records of the cues.
    """
    listener = Listener(transcribe, start)
    for samples in read_sound(file, LONGEST_RECORDING):
        yield from listener.add(samples)
    yield listener.flush()


def speech_joiner(source: str, show: str | None = None) -> Joiner:
    """A transcript neither repeats its lines, nor has the signs that tell a commercial."""
    return Joiner(source, show, medium=SPEECH, breaks=None, rolls_up=False)


def _quietest_moment(sound: Samples) -> int:
    """The middle of the quietest PAUSE_S near the end of a window, on a whole millisecond."""
    step, first = SAMPLE_RATE // 100, SHORTEST_WINDOW_S * SAMPLE_RATE
    energy = np.square(sound[first : WINDOW_S * SAMPLE_RATE]).reshape(-1, step).sum(axis=1)
    steps = round(PAUSE_S * SAMPLE_RATE / step)
    quietest = int(np.convolve(energy, np.ones(steps), "valid").argmin())
    return first + (quietest + steps // 2) * step
