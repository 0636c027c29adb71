"""A live HLS stream on a Website, and a follower that needs neither Kafka nor a database."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from polarwatch.ingest.feeds.backoff import Dropped
from polarwatch.ingest.feeds.feed import Progress, Wait
from polarwatch.ingest.feeds.segments import Segment
from polarwatch.records import Record, Rejected

START = datetime(2020, 1, 1, tzinfo=UTC)
ROLL_OVER = 2**33


def at(seconds):
    return START + timedelta(seconds=seconds)


def stamp(seconds):
    milliseconds = round(seconds * 1000)
    minutes = milliseconds // 60_000
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds % 60_000 / 1000:06.3f}"


def webvtt_chunks(cues, length=6, style="whole", ticks=900_000):
    """Cues are (start, end, text). One that spans chunks is in each, `whole` or `cut` at the edges.

    In the style `local`, each chunk counts from zero and has a time map of its own.
    """
    chunks = []
    for since in range(0, int(max(start for start, _, _ in cues)) + 1, length):
        until, zero = since + length, since if style == "local" else 0
        mapped = (ticks + zero * 90_000) % ROLL_OVER
        text = f"WEBVTT\nX-TIMESTAMP-MAP=LOCAL:00:00:00.000,MPEGTS:{mapped}\n"
        for start, end, words in cues:
            if start < until and (start >= since or end > since):
                if style != "whole":
                    start, end = max(start, since), min(end, until)
                text += f"\n{stamp(start - zero)} --> {stamp(end - zero)}\n{words}\n"
        chunks.append(text.encode())
    return chunks


@dataclass
class Broadcast:
    """The playlist holds the last `window` of the chunks that have aired."""

    site: object
    chunks: list[bytes]
    length: float = 6
    window: int = 5
    dated: bool = True
    aired: int = 1
    first_number: int = 0
    path: str = "/live.m3u8"
    start: datetime = START
    tags: dict[int, str] = field(default_factory=dict)  # what precedes a chunk, by its index

    def __post_init__(self):
        self.air(0)

    @property
    def url(self):
        return self.site.url(self.path)

    def now(self):
        return self.start + timedelta(seconds=self.aired * self.length)

    def air(self, more=1):
        """The stream ends at the step after its last chunk."""
        has_ended = self.aired >= len(self.chunks) and more
        self.aired = min(self.aired + more, len(self.chunks))
        first = max(self.aired - self.window, 0)
        lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1"]
        lines.append(f"#EXT-X-MEDIA-SEQUENCE:{self.first_number + first}")
        for index in range(first, self.aired):
            name = f"{self.path}.{self.first_number + index}"
            self.site.pages.setdefault(name, self.chunks[index])
            if self.dated:
                date = self.start + timedelta(seconds=index * self.length)
                lines.append(f"#EXT-X-PROGRAM-DATE-TIME:{date.isoformat()}")
            lines += [self.tags.get(index, ""), f"#EXTINF:{self.length},", name.rpartition("/")[2]]
        self.site.pages[self.path] = "\n".join(
            lines + ["#EXT-X-ENDLIST"] * bool(has_ended)
        ).encode()


class Killed(Exception):
    pass


@dataclass
class Follower:
    """Keeps what was sent, and saves the cursor when `follow_feed` must."""

    cursor: str | None = None
    sent: dict = field(default_factory=dict)
    rejects: list[str] = field(default_factory=list)
    drops: list[str] = field(default_factory=list)
    outages: list = field(default_factory=list)
    covered_until: datetime | None = None

    def follow(self, stream, between_polls=lambda: None, die_after=None):
        """`die_after` is a number of events. Returns whether the stream ended."""
        count, unsaved = 0, None
        try:
            for event in self._events(stream, between_polls):
                if (count := count + 1) == die_after:
                    raise Killed
                match event:
                    case Segment() | Record():
                        self.sent.setdefault(event.id, event)
                    case Rejected():
                        self.rejects.append(event.reason)
                    case Progress():
                        unsaved = event
                    case Wait():
                        self._save(unsaved)
                        if event.seconds:
                            between_polls()
        except Killed:
            return False
        finally:
            stream.close()
        return True

    @property
    def texts(self):
        return [one.text for one in self.sent.values()]

    @property
    def seconds(self):
        return [(one.time - START).total_seconds() for one in self.sent.values()]

    def _events(self, stream, between_polls):
        while True:
            try:
                yield from stream.read(self.cursor)
                return
            except Dropped as drop:
                self.drops.append(str(drop))
                between_polls()

    def _save(self, progress):
        self.cursor = progress.cursor or self.cursor
        if covered := progress.covered:
            if self.covered_until and covered.since > self.covered_until:
                self.outages.append((self.covered_until, covered.since))
            self.covered_until = max(covered.until, self.covered_until or covered.until)
