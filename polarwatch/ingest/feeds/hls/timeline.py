"""Which chunks of a playlist are new, and when each was on the air."""

import zlib
from dataclasses import dataclass
from datetime import datetime, timedelta

from polarwatch.ingest.feeds.dating import MAX_DRIFT
from polarwatch.ingest.feeds.hls.playlist import Chunk, Playlist
from polarwatch.records import InputError

JITTER = timedelta(seconds=5)  # between a chunk's date and the end of the chunk before
STALE_CHUNKS = 5  # a cache may serve a playlist this far behind; any further is a restart
LONGEST_DELAY = timedelta(minutes=1)  # of a live playlist's end, beyond the length of a chunk
DRIFT_CORRECTION = 0.01  # of a chunk's length; lengths that were rounded up err by less

_LATE_START = "By --start, the stream would end in the future. Pass the time at which it began."
_NO_DATES = (
    "The stream is a recording, and its playlist has no usable dates. Pass --start, to say when "
    "it began."
)
_OTHER_STREAM = (
    "Another stream was followed with this --start. Pass the start of this one. If it is right, "
    "run the same command once with --retire first."
)


@dataclass(frozen=True)
class Position:
    """The end of the last chunk that was read. Saved in cursors."""

    sequence: int
    until: datetime
    name: int | None = None  # a checksum of the chunk's file name


@dataclass(frozen=True)
class Aired:
    chunk: Chunk
    start: datetime

    @property
    def end(self) -> datetime:
        return self.start + self.chunk.duration

    @property
    def before(self) -> Position:
        return Position(self.chunk.sequence - 1, self.start)

    @property
    def after(self) -> Position:
        return Position(self.chunk.sequence, self.end, _name(self.chunk))

    def follows(self, last: Position | None) -> bool:
        """Whether nothing is missing in between."""
        return last is not None and _is_same(self.before, last)


def unread(
    playlist: Playlist,
    last: Position | None,
    now: datetime,
    start: datetime | None = None,
    end: datetime | None = None,
) -> list[Aired]:
    """The chunks after `last`. Raises InputError if they cannot be dated.

    A playlist without dates takes them from its `end`, where another rendition gives that, or
    else from the user's `start`, or else from the clock.
    """
    if not playlist.chunks:
        return []
    if playlist.dates:
        return _after(_aired(playlist, playlist.dates), last, playlist.ended)
    if end:
        return _by_end(playlist, last, end) if playlist.ended else _by_clock(playlist, last, end)
    try:
        new = _by_start(playlist, last, start) if start else _by_clock(playlist, last, now)
    except OverflowError:
        raise InputError(_OTHER_STREAM if start else _NO_DATES) from None
    if new and new[-1].end > now + MAX_DRIFT:
        raise InputError(_LATE_START if start else _NO_DATES)
    return new


def _after(chunks: list[Aired], last: Position | None, ended: bool) -> list[Aired]:
    """Numbers come first, as dates may step back. Dates decide once the numbers have changed."""
    if last is None:
        return chunks
    for index, one in enumerate(chunks):
        if _is_same(one.after, last):
            return chunks[index + 1 :]
        if one.follows(last):
            return chunks[index:]
    if ended and chunks[-1].end < last.until - JITTER:  # an older recording
        return chunks
    return [one for one in chunks if one.start + one.chunk.duration / 2 > last.until]


def _by_start(playlist: Playlist, last: Position | None, start: datetime) -> list[Aired]:
    if last is None:
        return _aired(playlist, playlist.dates_from(start))
    if _is_renamed(playlist, last):
        raise InputError(_OTHER_STREAM)
    missed = max(playlist.chunks[0].sequence - last.sequence - 1, 0)
    return _continued(playlist, last, playlist.duration / len(playlist.chunks) * missed)


def _by_end(playlist: Playlist, last: Position | None, end: datetime) -> list[Aired]:
    if last and playlist.chunks[0].sequence - 1 <= last.sequence <= playlist.chunks[-1].sequence:
        new = _continued(playlist, last, timedelta())
        if abs((new[-1].end if new else last.until) - end) < LONGEST_DELAY:
            return new
    return _aired(playlist, playlist.dates_from(end - playlist.duration))


def _by_clock(playlist: Playlist, last: Position | None, now: datetime) -> list[Aired]:
    """A live playlist ends now. Later chunks keep their spacing, unless the stream has stalled."""
    first, newest = playlist.chunks[0], playlist.chunks[-1]
    if last and first.sequence - 1 <= last.sequence <= newest.sequence + STALE_CHUNKS:
        if playlist.ended and (last.sequence > newest.sequence or _is_renamed(playlist, last)):
            raise InputError(_NO_DATES)
        new = _continued(playlist, last, timedelta())
        delay = now - new[-1].end if new and not playlist.ended else timedelta()
        if delay > LONGEST_DELAY + newest.duration:
            return _continued(playlist, last, delay)
        if delay < -LONGEST_DELAY:
            return _continued(playlist, last, -newest.duration * DRIFT_CORRECTION)
        return new
    if playlist.ended:
        raise InputError(_NO_DATES)
    start = now - playlist.duration
    if last:  # something was missed, so leave room for its outage
        start = max(start, last.until + first.duration)
    return _aired(playlist, playlist.dates_from(start))


def _continued(playlist: Playlist, last: Position, gap: timedelta) -> list[Aired]:
    new, time = [], last.until + gap
    for chunk in playlist.chunks:
        if chunk.sequence > last.sequence:
            new.append(Aired(chunk, time))
            time += chunk.duration
    return new


def _aired(playlist: Playlist, dates: list[datetime]) -> list[Aired]:
    return [Aired(*pair) for pair in zip(playlist.chunks, dates, strict=True)]


def _is_same(one: Position, other: Position) -> bool:
    return one.sequence == other.sequence and abs(one.until - other.until) < JITTER


def _is_renamed(playlist: Playlist, last: Position) -> bool:
    same_number = (chunk for chunk in playlist.chunks if chunk.sequence == last.sequence)
    return any(last.name not in (None, _name(chunk)) for chunk in same_number)


def _name(chunk: Chunk) -> int:
    """Folders and queries are left out, as they hold tokens that change."""
    return zlib.crc32(chunk.link.uri.partition("?")[0].rpartition("/")[2].encode())
