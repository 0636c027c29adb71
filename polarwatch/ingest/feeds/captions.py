"""One channel's SRT or WebVTT, from a pipe or a growing file, as raw segments."""

import os
import select
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO

from polarwatch.ingest.cues import parse_cue
from polarwatch.ingest.feeds.cutting import Cutter
from polarwatch.ingest.feeds.feed import (
    Clock,
    Event,
    Profile,
    Progress,
    Stretch,
    Wait,
    extended,
    now,
)
from polarwatch.ingest.feeds.lines import Lines
from polarwatch.ingest.feeds.segments import Segment
from polarwatch.ingest.turns import PAUSE
from polarwatch.records import CLOCK_SKEW, EARLIEST_TIME, BadRecord, InputError, Rejected

IDLE_S = 1
CHUNK_BYTES = 2**16
LONGEST_GAP = timedelta(minutes=10)  # with no cue; a commercial break is shorter
MAX_DRIFT = CLOCK_SKEW - timedelta(minutes=1)  # of cue times from the clock


@dataclass(frozen=True)
class Station:
    source: str
    show: str | None = None
    start: datetime | None = None  # when the cues' clock read zero; None dates them by arrival

    @property
    def profile(self) -> Profile:
        name = f"captions:{self.source}"
        return Profile(name, "broadcast", self.source, LONGEST_GAP, LONGEST_GAP)


@dataclass(frozen=True)
class CaptionPipe:
    """It has no cursor: what is said while nobody reads the pipe is an outage."""

    station: Station
    descriptor: int
    clock: Clock = now

    @property
    def profile(self) -> Profile:
        return self.station.profile

    def read(self, cursor: str | None) -> Iterator[Event]:
        reader = _Reader(self.station, self.clock)
        while True:
            if not select.select([self.descriptor], [], [], IDLE_S)[0]:
                yield from reader.idle(None)
            elif chunk := os.read(self.descriptor, CHUNK_BYTES):
                yield from reader.add(chunk, None)
            else:
                yield from reader.add(b"\n\n", None)
                return


@dataclass(frozen=True)
class CaptionFile:
    """The cursor is a place between cues, a checksum of all before it, and the last cue's time."""

    station: Station
    path: Path
    clock: Clock = now

    @property
    def profile(self) -> Profile:
        return self.station.profile

    def read(self, cursor: str | None) -> Iterator[Event]:
        try:
            with self.path.open("rb") as file:
                yield from self._follow(file, cursor)
        except OSError as error:
            raise InputError(f"{self.path}: cannot be read: {error.strerror}.") from None

    def _follow(self, file: BinaryIO, cursor: str | None) -> Iterator[Event]:
        reader = _Reader(self.station, self.clock)
        checksum, reader.covered = _resume(file, cursor)
        last = b""
        while True:
            while line := file.readline(CHUNK_BYTES):
                checksum = zlib.crc32(line, checksum)
                yield from reader.add(line, cursor)
                if last.endswith(b"\n") and line in (b"\n", b"\r\n") and reader.covered:
                    cursor = f"{file.tell()} {checksum} {reader.covered.until.isoformat()}"
                last = line
            found = self.path.stat()
            if found.st_size < file.tell() or not os.path.samestat(found, os.fstat(file.fileno())):
                raise InputError(
                    f"{self.path} was replaced or cut short. Follow it again, with its new --start."
                )
            yield from reader.idle(cursor)
            yield Wait(IDLE_S)


def _resume(file: BinaryIO, cursor: str | None) -> tuple[int, Stretch | None]:
    """Move to the cursor, if this is the file that it came from."""
    if cursor:
        offset, expected, time = cursor.split()
        checksum = 0
        while chunk := file.read(min(CHUNK_BYTES, int(offset) - file.tell())):
            checksum = zlib.crc32(chunk, checksum)
        if checksum == int(expected):
            last = datetime.fromisoformat(time)
            return checksum, Stretch(last, last)
        file.seek(0)
    return 0, None


class _Reader:
    """Bytes in, and dated segments out."""

    def __init__(self, station: Station, clock: Clock) -> None:
        self.covered: Stretch | None = None
        self._station, self._clock = station, clock
        self._origin = f"the {station.profile.name} feed"
        self._lines, self._cutter = Lines(), Cutter()
        self._zero: datetime | None = None
        self._offset = timedelta()

    def add(self, chunk: bytes, cursor: str | None) -> list[Event]:
        """A list, so that a recording is refused before any of the chunk is sent."""
        events: list[Event] = []
        for line in self._lines.add(chunk):
            try:
                events += self._events(self._cutter.add(line.decode()), cursor)
            except UnicodeError:
                events.append(Rejected(self._origin, "not UTF-8", line))
        return events

    def idle(self, cursor: str | None) -> list[Event]:
        return [*self._events(self._cutter.idle(), cursor), Progress(self.covered, cursor)]

    def _events(self, blocks: Iterable[str], cursor: str | None) -> Iterator[Event]:
        for block in blocks:
            try:
                if segment := self._segment(block):
                    self.covered = extended(self.covered, segment.time, LONGEST_GAP)
                    yield from (segment, Progress(self.covered, cursor))
            except BadRecord as error:
                yield Rejected(self._origin, str(error), block.encode())

    def _segment(self, block: str) -> Segment | None:
        if not (cue := parse_cue(block, EARLIEST_TIME)) or not cue.text.strip():
            return None
        offset = cue.start - EARLIEST_TIME
        time = (self._station.start or self._zero_by_arrival(offset)) + offset
        fields = {"time": time, "end": time + (cue.end - cue.start), "text": cue.text}
        return Segment.from_fields(
            fields | {"source": self._station.source, "show": self._station.show}
        )

    def _zero_by_arrival(self, offset: timedelta) -> datetime:
        """Cues keep their spacing, until the decoder's clock jumps or has fallen behind."""
        arrival, step, self._offset = self._clock(), offset - self._offset, offset
        jumped = not -PAUSE < step < MAX_DRIFT
        if self._zero is None or jumped or self._zero + offset < arrival - MAX_DRIFT:
            self._zero = arrival - offset
        if self._zero + offset > arrival + MAX_DRIFT:
            raise InputError(
                "The cues come faster than they are spoken, so this is a recording. Pass --start, "
                "to say when it began."
            )
        return self._zero
