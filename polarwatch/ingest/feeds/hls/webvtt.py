"""The cues of a WebVTT rendition, dated by the chunks that hold them."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from polarwatch.ingest.captions.cues import Cue, parse_cue
from polarwatch.ingest.captions.cutter import Cutter
from polarwatch.records import EARLIEST_TIME, BadRecord, Rejected

MAX_WEBVTT_BYTES = 4 * 2**20  # over twelve hours of captions
MPEG_HZ = 90_000
ROLL_OVER_S = 2**33 / MPEG_HZ  # 26.5 hours
REMEMBERED_CUES = 100
ROUNDING_S = 0.05

_MAP = re.compile(r"^X-TIMESTAMP-MAP=(.*)", re.MULTILINE)
_MPEGTS = re.compile(r"MPEGTS:(\d{1,20})")
_LOCAL = re.compile(r"LOCAL:(?:(\d{1,4}):)?(\d\d):(\d\d\.\d{1,6})")
_MANY_HOURS = re.compile(r"\b\d{1,6}(?=\d{4}:\d\d:\d\d\.)")  # some packagers count from 1970


def is_webvtt(content: bytes) -> bool:
    return content[:20].removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"WEBVTT")


@dataclass
class WebVtt:
    """Cues are timed on the video's clock, which only the video ties to the playlist.

    But a cue begins within the first chunk that has it. So the clock is carried from chunk to
    chunk, and moved by the least amount that keeps this true. That finds it within a few chunks,
    and finds it again after a jump. The fields are saved in cursors.
    """

    clock_s: float | None = None  # at the start of the next chunk
    # The start, end and checksum of the last cues, as a cue is in every chunk that it spans.
    recent: list[tuple[float, float, int]] = field(default_factory=list)

    def read(
        self, content: bytes, start: datetime, duration: timedelta, origin: str
    ) -> list[Cue | Rejected]:
        """The cues that begin in this chunk. Raises BadRecord, and then changes nothing."""
        text = _decoded(content)
        items = list(_parsed(text, origin))
        mapped_s, local_s = _time_map(text)
        timed = [
            (_seconds(cue.start) + mapped_s - local_s, _seconds(cue.end) + mapped_s - local_s, cue)
            for cue in items
            if isinstance(cue, Cue)
        ]
        new = [(at, cue) for at, _, cue in timed if not self._has_seen(at, cue.text)]
        seen = [(at, until, _checksum(cue.text)) for at, until, cue in timed]
        self.recent = seen[-REMEMBERED_CUES:] or self.recent

        clock_s, length_s = (
            mapped_s if self.clock_s is None else self.clock_s,
            duration.total_seconds(),
        )
        if offsets := [_since(clock_s, at) for at, _ in new]:
            clock_s += max(min(0, *offsets), max(offsets) - length_s)
        self.clock_s = (clock_s + length_s) % ROLL_OVER_S

        dated: list[Cue | Rejected] = [item for item in items if isinstance(item, Rejected)]
        for at, cue in new:
            time = start + timedelta(seconds=round(min(max(_since(clock_s, at), 0), length_s), 3))
            dated.append(Cue(time, time + (cue.end - cue.start), cue.text))
        return dated

    def _has_seen(self, at: float, text: str) -> bool:
        """A cue that spans two chunks is repeated whole, or cut in two."""
        checksum = _checksum(text)
        return any(
            seen == checksum and -ROUNDING_S <= _since(start, at) <= end - start + ROUNDING_S
            for start, end, seen in self.recent
        )


def _decoded(content: bytes) -> str:
    if len(content) > MAX_WEBVTT_BYTES:
        raise BadRecord(f"too large: WebVTT of over {MAX_WEBVTT_BYTES:,} bytes")
    try:
        return _MANY_HOURS.sub("", content.decode("utf-8-sig"))
    except UnicodeError:
        raise BadRecord("WebVTT that is not UTF-8") from None


def _parsed(text: str, origin: str) -> Iterator[Cue | Rejected]:
    cutter = Cutter()
    blocks = [*filter(None, map(cutter.add, text.splitlines())), cutter.end()]
    for block in blocks[1:]:  # the first is the header
        try:
            if (cue := parse_cue(block.text, EARLIEST_TIME)) and cue.text.strip():
                yield cue
        except BadRecord as error:
            yield Rejected(origin, str(error), block.text.encode())


def _time_map(text: str) -> tuple[float, float]:
    """One moment in seconds, on the video's clock and on that of the cues."""
    line = found[1] if (found := _MAP.search(text)) else ""
    ticks, local = _MPEGTS.search(line), _LOCAL.search(line)
    hours, minutes, seconds = map(float, local.groups("0")) if local else (0, 0, 0)
    return int(ticks[1]) / MPEG_HZ if ticks else 0, hours * 3600 + minutes * 60 + seconds


def _since(earlier_s: float, later_s: float) -> float:
    """The difference on a clock that rolls over."""
    return (later_s - earlier_s + ROLL_OVER_S / 2) % ROLL_OVER_S - ROLL_OVER_S / 2


def _seconds(time: datetime) -> float:
    return (time - EARLIEST_TIME).total_seconds()


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())
