"""A stream's chunks into transcribed turns."""

import io
import logging
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
from pydantic import BaseModel

from polarwatch.ingest.captions.cues import Cue
from polarwatch.ingest.captions.turns import Joiner
from polarwatch.ingest.feeds.captions import Station
from polarwatch.ingest.feeds.dating import LONGEST_PAUSE
from polarwatch.ingest.feeds.feed import Clock, Coverage, Event, Profile, Progress, Wait, now
from polarwatch.ingest.feeds.hls.timeline import JITTER, Aired, Position
from polarwatch.ingest.media import SAMPLE_RATE, Samples, read_sound
from polarwatch.ingest.speech import Listener, Transcribe, speech_joiner
from polarwatch.records import BadRecord, Rejected
from polarwatch.study import SPEECH

MAX_BACKLOG = timedelta(minutes=5)  # of sound that has been fetched and not transcribed
LONGEST_SOUND = timedelta(minutes=10)  # in one chunk
STALL = timedelta(minutes=1)  # with no new chunk, after which an unfilled window is transcribed

log = logging.getLogger(__name__)


class _Cursor(BaseModel):
    """Sound is not saved. It is fetched again from the first chunk that was not wholly heard."""

    start: datetime | None = None  # as the user gave it
    position: Position | None = None  # before that chunk
    heard: int = 0  # of its samples
    covered: Coverage | None = None  # ends where the sound that has not been heard begins
    joiner: str | None = None


class SpeechTrack:
    """Transcribes on a thread, as a playlist may slide on by its whole length during one window."""

    def __init__(self, station: Station, transcribe: Transcribe, clock: Clock = now) -> None:
        name = f"speech:{station.source}"
        self.profile = Profile(name, SPEECH, station.source, LONGEST_PAUSE, LONGEST_PAUSE)
        self.station, self._clock = station, clock
        self._turns = _Turns(station, transcribe, f"the {name} feed")
        self._thread = ThreadPoolExecutor(1)
        self._jobs: deque[tuple[timedelta, Future[list[Event]]]] = deque()
        self._backlog = timedelta()
        self._last_added: datetime | None = None

    def resume(self, cursor: str | None) -> Position | None:
        return self._turns.resume(cursor)

    def add(self, aired: Aired, content: bytes) -> Iterator[Event]:
        samples = np.concatenate(list(read_sound(io.BytesIO(content), LONGEST_SOUND)))
        length = timedelta(seconds=max(len(samples) / SAMPLE_RATE, 1))
        self._submit(lambda: self._turns.add(aired, samples), length)
        self._last_added = self._clock()
        if (is_full := self._backlog >= MAX_BACKLOG) and aired.chunk.is_live:
            log.warning(
                "%s: transcribing is %d minutes behind, so fetching waits. What leaves the "
                "playlist meanwhile is skipped.",
                *(self.profile.name, self._backlog // timedelta(minutes=1)),
            )
        yield from self._results(wait=is_full)  # for all, so that a gap is one and not many

    def poll(self) -> Iterator[Event]:
        if self._last_added and self._clock() - self._last_added > STALL:
            yield from self.end()
        yield from self._results(wait=False)

    def end(self) -> Iterator[Event]:
        self._last_added = None
        self._submit(self._turns.end, timedelta())
        yield from self._results(wait=True)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _submit(self, work: Callable[[], Iterator[Event]], length: timedelta) -> None:
        self._jobs.append((length, self._thread.submit(lambda: list(work()))))
        self._backlog += length

    def _results(self, *, wait: bool) -> Iterator[Event]:
        while self._jobs and (wait or self._jobs[0][1].done()):
            length, job = self._jobs.popleft()
            self._backlog -= length
            yield from job.result()


class _Turns:
    """The open turn is in the cursor, and sound that is heard again gives the same turns."""

    def __init__(self, station: Station, transcribe: Transcribe, origin: str) -> None:
        self._station, self._transcribe, self._origin = station, transcribe, origin
        self._saved = _Cursor(start=station.start)
        self._joiner = speech_joiner(station.source, station.show)
        self._listener: Listener | None = None
        self._last: Position | None = None  # after the newest chunk
        self._unheard: deque[tuple[Position, int]] = deque()  # before each chunk, and its samples

    def resume(self, cursor: str | None) -> Position | None:
        saved = _Cursor.model_validate_json(cursor or "{}")
        if saved.joiner:
            self._joiner = Joiner.load(saved.joiner)
            self._joiner.show = self._station.show
        if saved.start == self._station.start:
            self._saved, self._last = saved, saved.position
        return self._last

    def add(self, aired: Aired, samples: Samples) -> Iterator[Event]:
        saved, follows = self._saved, aired.follows(self._last)
        if not follows or (self._listener and not self._is_continued(self._listener, aired)):
            yield from self.end()
            since = saved.covered.since if follows and saved.covered else aired.start
            saved.position, saved.heard = aired.before, 0
            saved.covered = Coverage(since, aired.start)
            yield from self._save()  # first, since the date may have come from the clock
        self._unheard.append((aired.before, len(samples)))
        if not self._listener:
            start = saved.covered.until if saved.heard and saved.covered else aired.start
            self._listener, samples = Listener(self._transcribe, start), samples[saved.heard :]
        self._last = aired.after
        for cues in self._listener.add(samples):
            yield from self._join(cues)
            if not cues:
                yield from self._joiner.flush()
            yield from self._advance(self._listener)

    def end(self) -> Iterator[Event]:
        if listener := self._listener:
            yield from self._join(listener.flush())
        yield from self._joiner.flush()
        yield from self._advance(listener) if listener else self._save()
        self._listener = None

    def _is_continued(self, listener: Listener, aired: Aired) -> bool:
        """Samples are counted to date the words, which must stay close to the playlist's dates."""
        end = listener.start + timedelta(seconds=listener.waiting / SAMPLE_RATE)
        return abs(aired.start - end) < JITTER

    def _join(self, cues: list[Cue]) -> Iterator[Event]:
        for cue in cues:
            try:
                yield from self._joiner.add_new(cue)
            except BadRecord as error:
                yield Rejected(self._origin, str(error), cue.text.encode())

    def _advance(self, listener: Listener) -> Iterator[Event]:
        saved = self._saved
        saved.heard = sum(count for _, count in self._unheard) - listener.waiting
        while self._unheard and saved.heard >= self._unheard[0][1]:
            saved.heard -= self._unheard.popleft()[1]
        saved.position = self._unheard[0][0] if self._unheard else self._last
        since = saved.covered.since if saved.covered else listener.start
        for start, end in listener.left_out:  # an outage
            yield from (Progress(Coverage(since, start), None), Wait(0))
            since = end
        saved.covered = Coverage(since, listener.start)
        yield from self._save()

    def _save(self) -> Iterator[Event]:
        self._saved.joiner = self._joiner.dump()
        yield Progress(self._saved.covered, self._saved.model_dump_json())
        yield Wait(0)
