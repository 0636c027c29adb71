"""A stream's chunks into caption segments, which the segment agent joins."""

import logging
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from pydantic import BaseModel, Field

from polarwatch.ingest.captions.cues import Cue
from polarwatch.ingest.feeds.captions import Station
from polarwatch.ingest.feeds.dating import LONGEST_PAUSE
from polarwatch.ingest.feeds.feed import Coverage, Event, Profile, Progress, Wait
from polarwatch.ingest.feeds.hls.cea608 import Cea608, caption_pairs
from polarwatch.ingest.feeds.hls.timeline import Aired, Position
from polarwatch.ingest.feeds.hls.webvtt import WebVtt, is_webvtt
from polarwatch.records import InputError, Rejected

FIRST_CUE_WITHIN = timedelta(minutes=1)  # or the user is told that there may be no captions
_TRY_SPEECH = "Pass --speech to transcribe its sound."

log = logging.getLogger(__name__)


class _Cursor(BaseModel):
    start: datetime | None = None  # as the user gave it
    position: Position | None = None
    covered: Coverage | None = None
    quiet: timedelta = timedelta()  # how much of the stream has been read since the last cue
    has_cues: bool = False
    webvtt: WebVtt = Field(default_factory=WebVtt)
    cea608: Cea608 = Field(default_factory=Cea608)


class CaptionTrack:
    """The cursor holds the decoders' state, so a chunk that is read again gives the same cues."""

    def __init__(self, station: Station) -> None:
        name = f"stream:{station.source}"
        self.profile = Profile(name, "broadcast", station.source, LONGEST_PAUSE, LONGEST_PAUSE)
        self.station, self.channel = station, "CC1"
        self._origin, self._saved = f"the {name} feed", _Cursor(start=station.start)

    def resume(self, cursor: str | None) -> Position | None:
        if cursor and (saved := _Cursor.model_validate_json(cursor)).start == self.station.start:
            self._saved = saved
        return self._saved.position

    def add(self, aired: Aired, content: bytes) -> Iterator[Event]:
        saved = self._saved
        if not aired.follows(saved.position):
            yield from self._start_afresh()
            saved.position, saved.covered = aired.before, None
            yield from self._save()  # first, since the date may have come from the clock
        elif aired.chunk.discontinuity:
            yield from self._start_afresh()
        cues = self._cues(aired, content)
        yield from self._segments(cues)
        self._cover(aired, any(isinstance(cue, Cue) for cue in cues))
        saved.position = aired.after
        yield from self._save()

    def poll(self) -> Iterable[Event]:
        return ()

    def end(self) -> Iterator[Event]:
        yield from self._start_afresh()
        yield from self._save()
        if not self._saved.has_cues:
            raise InputError(f"The stream has ended, and had no captions. {_TRY_SPEECH}")

    def close(self) -> None:
        """Nothing runs in the background."""

    def _cues(self, aired: Aired, content: bytes) -> list[Cue | Rejected]:
        saved = self._saved
        if is_webvtt(content) or not content.strip():  # a chunk without cues may be empty
            return saved.webvtt.read(content, aired.start, aired.chunk.duration, self._origin)
        if (pairs := caption_pairs(content, self.channel)) is None and not saved.has_cues:
            raise InputError(f"The stream has neither video nor subtitles. {_TRY_SPEECH}")
        return list(saved.cea608.read(pairs or [], self.channel, aired.start, aired.end))

    def _cover(self, aired: Aired, has_cues: bool) -> None:
        """A long time without captions is an outage, since people have surely gone on speaking."""
        saved, before = self._saved, self._saved.quiet
        saved.quiet = timedelta() if has_cues else before + aired.chunk.duration
        if before <= (LONGEST_PAUSE if saved.has_cues else FIRST_CUE_WITHIN) < saved.quiet:
            advice = "" if saved.has_cues else f" It may have none. {_TRY_SPEECH}"
            seconds = saved.quiet.total_seconds()
            log.warning("%s: no captions in %d s.%s", self.profile.name, seconds, advice)
        if saved.quiet > LONGEST_PAUSE:
            saved.covered = None
        else:
            since = saved.covered.since if saved.covered else aired.start
            saved.covered = Coverage(since, aired.end)

    def _start_afresh(self) -> Iterator[Event]:
        saved = self._saved
        if saved.position:
            yield from self._segments(saved.cea608.flush(saved.position.until))
        saved.cea608, saved.webvtt.clock_s = Cea608(), None

    def _segments(self, cues: Iterable[Cue | Rejected]) -> Iterator[Event]:
        for cue in cues:
            if isinstance(cue, Rejected):
                yield cue
                continue
            self._saved.has_cues = True
            yield self.station.segment(cue, self._origin)

    def _save(self) -> Iterator[Event]:
        yield Progress(self._saved.covered, self._saved.model_dump_json())
        yield Wait(0)
