"""One channel's SRT or WebVTT, from a pipe or a growing file, as raw segments."""

import os
import select
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from polarwatch.ingest.captions.cue_clock import CueClock
from polarwatch.ingest.captions.cues import TIMING, Cue, parse_cue
from polarwatch.ingest.captions.cutter import Block, Cutter
from polarwatch.ingest.feeds.caption_cursor import CaptionCursor, FileCursor, PipeCursor
from polarwatch.ingest.feeds.dating import LONGEST_PAUSE, ByArrival, ByStart
from polarwatch.ingest.feeds.feed import (
    Clock,
    Coverage,
    Event,
    Profile,
    Progress,
    Wait,
    extended,
    now,
)
from polarwatch.ingest.feeds.lines import Lines
from polarwatch.ingest.feeds.segments import Segment
from polarwatch.ingest.feeds.tail import CHUNK_BYTES, Tail
from polarwatch.records import EARLIEST_TIME, BadRecord, InputError, Rejected

IDLE_S = 1

_IF_START_HOLDS = "If the old start is right, run the same command once with --retire first."


@dataclass(frozen=True)
class Station:
    source: str
    show: str | None = None
    start: datetime | None = None  # when the cues' clock read zero; None dates them by arrival

    @property
    def profile(self) -> Profile:
        name = f"captions:{self.source}"
        return Profile(name, "broadcast", self.source, LONGEST_PAUSE, LONGEST_PAUSE)

    def segment(self, cue: Cue, origin: str) -> Segment | Rejected:
        fields = {"source": self.source, "show": self.show, "text": cue.text}
        try:
            return Segment.from_fields(fields | {"time": cue.start, "end": cue.end})
        except BadRecord as error:
            return Rejected(origin, str(error), cue.text.encode())


@dataclass(frozen=True)
class CaptionPipe:
    """A pipe cannot be resumed, so any time in which nobody reads it is an outage."""

    station: Station
    descriptor: int
    clock: Clock = now

    @property
    def profile(self) -> Profile:
        return self.station.profile

    def read(self, cursor: str | None) -> Iterator[Event]:
        saved = CaptionCursor.decode(cursor)
        dating = ByStart(self.station.start, self.clock) if self.station.start else None
        if dating and (earlier := saved.pipe) and earlier.start == dating.start:
            dating.earlier_until, dating.earlier_opening = earlier.until, earlier.opening
            dating.live = earlier.live
        reader = _Reader(self.station, dating or ByArrival(self.clock))
        ended = False
        while not ended:
            if idle := not select.select([self.descriptor], [], [], IDLE_S)[0]:
                events = reader.idle()
            elif chunk := os.read(self.descriptor, CHUNK_BYTES):
                events = reader.add(chunk)
            else:
                events, ended = reader.end(), True
            if dating and reader.covered:
                saved.pipe = PipeCursor(
                    start=dating.start,
                    until=reader.covered.until,
                    opening=dating.opening,
                    live=dating.live,
                )
                cursor = saved.model_dump_json()
            if events or idle:
                yield from (*events, Progress(reader.covered, cursor))
            if dating and dating.stopped:
                yield from self._stop(reader, dating)

    def _stop(self, reader: "_Reader", dating: ByStart) -> Iterator[Rejected]:
        """Keep the undated cues as a reject, as a pipe cannot be reread. Then raise."""
        yield from (event for event in reader.end() if isinstance(event, Rejected))
        text = "".join(f"{cue.start - EARLIEST_TIME} {cue.text}\n" for cue in dating.held)
        yield Rejected(reader.origin, "no date: the clock is not that of --start", text.encode())
        if dating.earlier_until:
            raise InputError(
                f"Other captions were followed with --start {dating.start.isoformat()}. Pass the "
                f"start of these, or none if they are live. {_IF_START_HOLDS}"
            )
        raise InputError(
            f"{_reset_message(dating)} Pipe the rest again with its own --start, or with none if "
            "it is live."
        )


@dataclass(frozen=True)
class CaptionFile:
    """A file is recognised by its content, so it may be renamed, or rewritten with more cues."""

    station: Station
    path: Path

    @property
    def profile(self) -> Profile:
        return self.station.profile

    def read(self, cursor: str | None) -> Iterator[Event]:
        saved = CaptionCursor.decode(cursor)
        try:
            while True:
                with self.path.open("rb", buffering=0) as file:
                    yield from self._follow(file, saved)
        except OSError as error:
            raise InputError(f"{self.path}: cannot be read: {error.strerror}.") from None

    def _follow(self, file: BinaryIO, saved: CaptionCursor) -> Iterator[Event]:
        """Keep `saved` up to date. Returns when the file has been replaced or overwritten."""
        if not self.station.start:
            raise InputError("A file's cues have no date. Pass --start, as 2019-06-03T21:00Z.")
        dating, tail = ByStart(self.station.start), Tail(file, self.path)
        reader = _Reader(self.station, dating)
        if last := saved.file:
            same_start = last.matches_start(dating.start)
            if tail.resume(last):
                reader.covered = Coverage(last.until, last.until)
                if same_start:
                    dating.cue_clock = last.cue_clock or CueClock(latest=last.until - dating.start)
            elif same_start:
                dating.earlier_until = last.until

        offset = tail.length  # the last boundary between cues
        for line in tail.lines():
            events = reader.add(line) if line else reader.idle()
            if line is None:
                events += reader.add(tail.unfinished) + reader.end()
            if reader.covered and not dating.held:
                if line in (b"\n", b"\r\n"):
                    offset = tail.length
                elif line and TIMING.match(line.decode(errors="replace")):
                    offset = tail.length - len(line)
                saved.file = FileCursor(
                    offset=offset,
                    length=tail.length,
                    checksum=tail.checksum,
                    until=reader.covered.until,
                    start=dating.start,
                    cue_clock=dating.cue_clock,
                )
            yield from (*events, Progress(reader.covered, saved.model_dump_json()))
            if dating.stopped:
                raise self._undated_error(dating)
            if line == b"":
                yield Wait(IDLE_S)
                if not tail.length:  # it may have been truncated for a rewrite: reopen it
                    return

    def _undated_error(self, dating: ByStart) -> InputError:
        rename = "If the file's name gives a start, change that instead."
        if dating.earlier_until:
            return InputError(
                f"{self.path} was replaced or cut short, and {dating.start.isoformat()} was the "
                f"start of the file before it. Follow it again with its own --start. {rename} "
                f"{_IF_START_HOLDS}"
            )
        return InputError(
            f"{self.path}: {_reset_message(dating)} Follow it again with --start set to when the "
            f"new clock read zero, and it will resume at that cue. {rename}"
        )


def _reset_message(dating: ByStart) -> str:
    before, after = dating.cue_clock.latest, dating.held[0].start - EARLIEST_TIME
    return f"The cues' clock goes back from {before} to {after}, so the start no longer holds."


class _Reader:
    """Bytes in, and dated segments out. Each is followed by a Progress without a cursor."""

    def __init__(self, station: Station, dating: ByArrival | ByStart) -> None:
        self.covered: Coverage | None = None
        self.origin = f"the {station.profile.name} feed"
        self._station, self._dating = station, dating
        self._lines, self._cutter = Lines(), Cutter(live=True)
        self._last_block = ""

    def add(self, chunk: bytes) -> list[Event]:
        """Not lazy, so that a recording passed off as live is refused before any cue is sent."""
        events: list[Event] = []
        for line in self._lines.add(chunk):
            try:
                block = self._cutter.add(line.decode())
            except UnicodeError:
                events.append(Rejected(self.origin, "not UTF-8", line))
            else:
                events += self._read(block if line else self._cutter.so_far())
        return events

    def idle(self) -> list[Event]:
        """Send the open cue now: ffmpeg writes WebVTT's blank line only before the next one."""
        return list(self._read(self._cutter.so_far()))

    def end(self) -> list[Event]:
        return [*self.add(b"\n\n"), *self._segments(self._dating.flush())]

    def _read(self, block: Block | None) -> Iterator[Event]:
        """A cue that has grown is sent again. That reads as a roll-up, so each line counts once."""
        if not block or block.text == self._last_block:
            return
        self._last_block = block.text
        try:
            if (cue := parse_cue(block.text, EARLIEST_TIME)) and cue.text.strip():
                yield from self._segments(self._dating.add(cue))
        except BadRecord as error:
            yield Rejected(self.origin, str(error), block.text.encode())

    def _segments(self, cues: Iterable[Cue]) -> Iterator[Event]:
        for cue in cues:
            yield (segment := self._station.segment(cue, self.origin))
            if isinstance(segment, Segment):
                self.covered = extended(self.covered, segment.time, LONGEST_PAUSE)
                yield Progress(self.covered, None)
