"""The feed: reload the playlist, fetch its new chunks, and pass them to a track."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from http import HTTPStatus

from polarwatch.ingest.feeds.backoff import Dropped, Fault
from polarwatch.ingest.feeds.dating import MAX_DRIFT
from polarwatch.ingest.feeds.feed import Clock, Event, Progress, Wait, now
from polarwatch.ingest.feeds.hls.captions import CaptionTrack
from polarwatch.ingest.feeds.hls.playlist import (
    MAX_PLAYLIST_BYTES,
    Chunk,
    Fields,
    Link,
    Playlist,
    Rendition,
    caption_rendition,
    media_playlist,
    parse,
    sound_rendition,
)
from polarwatch.ingest.feeds.hls.speech import SpeechTrack
from polarwatch.ingest.feeds.hls.timeline import Aired, Position, unread
from polarwatch.ingest.feeds.web import BadStatus, Refused, Web
from polarwatch.records import BadRecord, InputError, Rejected

MAX_CHUNK_BYTES = 64 * 2**20  # ten seconds at 50 Mbit/s
REQUEST_S = 30
SILENCE_S = 10  # a playlist often holds only half a minute
ATTEMPTS = 4  # at one chunk, before it is skipped
LEAST_POLL_S, LONGEST_POLL_S = 0.5, 10
RELOAD_AFTER = timedelta(seconds=30)  # while catching up, as the links of a live playlist expire

_EXPIRED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.GONE)

log = logging.getLogger(__name__)


class Stream:
    """Only the first `read` takes the cursor. Later ones carry on, with the sound that is held."""

    def __init__(self, url: str, track: CaptionTrack | SpeechTrack, clock: Clock = now) -> None:
        self.profile = replace(track.profile, least_wait_s=1)
        self._url, self._track, self._clock = url, track, clock
        self._name, self._web = self.profile.name, Web(url, SILENCE_S)
        self._rendition: Rendition | None = None
        self._header: tuple[Link, bytes] | None = None
        self._position: Position | None = None
        self._resumed = self._has_worked = self._has_read = False
        self._failures = self._skipped = 0

    def read(self, cursor: str | None) -> Iterator[Event]:
        if not self._resumed:
            self._position, self._resumed = self._track.resume(cursor), True
        while True:
            yield from self._track.poll()
            (playlist, end), loaded = self._playlist(), self._clock()
            for aired in unread(playlist, self._position, loaded, self._track.station.start, end):
                yield from self._read_chunk(aired)
                if not playlist.ended and self._clock() - loaded > RELOAD_AFTER:
                    break
            else:
                if playlist.ended:
                    yield from self._end()
                    return
                yield Progress(None, None)
                yield Wait(min(max(playlist.target_s / 2, LEAST_POLL_S), LONGEST_POLL_S))

    def close(self) -> None:
        self._track.close()

    def _end(self) -> Iterator[Event]:
        if self._skipped and not self._has_read:
            raise InputError("No chunk of the stream could be read, for the reasons above.")
        yield from self._track.end()
        news = "" if self._has_read else ", and had nothing new"
        log.info("%s: the stream has ended%s.", self._name, news)

    def _playlist(self) -> tuple[Playlist, datetime | None]:
        """An answer that makes no sense is the user's mistake at first, and later the server's."""
        try:
            playlist = self._without_future_dates(self._load())
            end = self._end_by_video(playlist)
        except (BadRecord, Refused) as error:
            self._rendition = None
            if self._has_worked:
                raise Dropped(str(error), Fault.HTTP) from None
            raise InputError(
                f"{self._web.host} gave {error}. Pass the address of an HLS playlist (.m3u8). "
                "For a web page, `yt-dlp --print manifest_url PAGE` prints it."
            ) from None
        except BadStatus:
            self._rendition = None  # its link may have expired
            raise
        self._has_worked = True
        return playlist, end

    def _load(self) -> Playlist:
        if not self._rendition:
            fields, url = self._get_playlist(self._url)
            if not fields["is_variant"]:
                return media_playlist(fields, url)
            if isinstance(self._track, SpeechTrack):
                self._rendition = sound_rendition(fields, url)
            else:
                self._rendition = caption_rendition(fields, url)
                self._track.channel = self._rendition.channel
        return media_playlist(*self._get_playlist(self._rendition.url))

    def _get_playlist(self, url: str) -> tuple[Fields, str]:
        try:
            response = self._web.get(url, MAX_PLAYLIST_BYTES, REQUEST_S)
        except BadStatus as error:
            if url == self._url and error.status in _EXPIRED:
                raise InputError(
                    f"{self._web.host} answered {error}. The address may have expired: get a new "
                    "one, and follow that with the same --source."
                ) from None
            raise
        return parse(response.body), response.url

    def _without_future_dates(self, playlist: Playlist) -> Playlist:
        if not playlist.dates or max(playlist.dates) < self._clock() + MAX_DRIFT:
            return playlist
        if not self._has_worked:
            log.warning("%s: the playlist's dates are in the future, and ignored.", self._name)
        return replace(playlist, dates=None)

    def _end_by_video(self, subtitles: Playlist) -> datetime | None:
        """When subtitles without dates end, if their video has dates."""
        if subtitles.dates or not (self._rendition and self._rendition.dated_by):
            return None
        video = media_playlist(*self._get_playlist(self._rendition.dated_by))
        if not (dates := self._without_future_dates(video).dates):
            if video.chunks:
                self._rendition = replace(self._rendition, dated_by=None)
            return None
        if subtitles.ended and subtitles.chunks and subtitles.chunks[0].sequence <= 1:
            return dates[0] + subtitles.duration  # they begin together, but may not end so
        return dates[-1] + video.chunks[-1].duration

    def _read_chunk(self, aired: Aired) -> Iterator[Event]:
        last = self._position
        try:
            content = self._fetch(aired.chunk)
            if last and not aired.follows(last) and aired.start > last.until:
                log.warning(
                    "%s: skipped %s to %s UTC, which the playlist lacks. That is an outage.",
                    *(self._name, f"{last.until:%F %T}", f"{aired.start:%F %T}"),
                )
            yield from self._track.add(aired, content)
            self._has_read = True
        except BadRecord as error:
            self._skipped += 1
            reason = f"skipped the chunk at {aired.start:%F %T} UTC: {error}"
            yield Rejected(f"the {self._name} feed", reason)
        self._position, self._failures = aired.after, 0

    def _fetch(self, chunk: Chunk) -> bytes:
        """Raises BadRecord to give the chunk up, and Dropped to try it again."""
        if chunk.encrypted:
            raise InputError("The stream is encrypted, and polarwatch reads only open streams.")
        if chunk.absent:
            raise BadRecord("the playlist marks it as a gap")
        try:
            if chunk.header and not (self._header and self._header[0] == chunk.header):
                self._header = chunk.header, self._get(chunk.header)
            header = self._header[1] if chunk.header and self._header else b""
            return header + self._get(chunk.link)
        except Dropped as error:
            self._failures += error.fault is not Fault.RATE_LIMIT
            if isinstance(error, Refused) or self._failures >= ATTEMPTS:
                raise BadRecord(str(error)) from None
            if isinstance(error, BadStatus) and error.status == HTTPStatus.NOT_FOUND:
                raise Dropped(f"{error} for a chunk") from None  # it may be there in a second
            raise

    def _get(self, link: Link) -> bytes:
        if not link.span:
            return self._web.get(link.url, MAX_CHUNK_BYTES, REQUEST_S).body
        first, length = link.span
        asked = {"Range": f"bytes={first}-{first + length - 1}", "Accept-Encoding": "identity"}
        response = self._web.get(link.url, MAX_CHUNK_BYTES, REQUEST_S, asked)
        is_part = response.status == HTTPStatus.PARTIAL_CONTENT
        return response.body if is_part else response.body[first : first + length]
