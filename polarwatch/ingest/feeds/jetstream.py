"""Bluesky's Jetstream, version 1: every post and deletion on the network, over a WebSocket."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import httpx
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from polarwatch.ingest.feeds.backoff import Dropped, refused
from polarwatch.ingest.feeds.feed import Coverage, Event, Profile, Progress, extended, now
from polarwatch.ingest.feeds.handles import Handles, is_handle
from polarwatch.ingest.posts import EPOCH, bluesky_records
from polarwatch.records import CLOCK_SKEW, BadRecord, Rejected, decode_json
from polarwatch.study import Study

URL = "wss://jetstream1.us-east.bsky.network/subscribe"
SILENCE = timedelta(seconds=30)  # the network has dozens of posts a second
REWIND = timedelta(seconds=5)  # servers stamp the same event at slightly different times
MAX_FRAME_BYTES = 16 * 2**20  # generous: a refused frame would be replayed on reconnecting

_MICROSECOND = timedelta(microseconds=1)
_ORIGIN = "the bluesky feed"


@dataclass(frozen=True)
class Jetstream:
    """The cursor is the server's time of the last event.

    A server silently skips events that it no longer has, so outages are found from event times.
    """

    url: str = URL
    silence_s: float = SILENCE.total_seconds()
    handles: Handles | None = None
    profile = Profile("bluesky", "social", "bluesky", 4 * SILENCE, 4 * SILENCE, least_wait_s=1)

    def read(self, cursor: str | None) -> Iterator[Event]:
        url = httpx.URL(self.url).copy_set_param("wantedCollections", "app.bsky.feed.post")
        covered = None
        if self.handles:
            self.handles.refresh()
        if cursor:
            last = datetime.fromisoformat(cursor)
            covered = Coverage(last, last)
            url = url.copy_set_param("cursor", (last - REWIND - EPOCH) // _MICROSECOND)
        try:
            with connect(
                str(url), max_size=MAX_FRAME_BYTES, open_timeout=self.silence_s, close_timeout=1
            ) as socket:
                yield from self._events(socket, covered)
        except InvalidStatus as error:
            raise refused(error.response.status_code, error.response.headers) from None
        except TimeoutError:
            raise Dropped(f"silent for {self.silence_s:g} s") from None
        except (OSError, WebSocketException) as error:
            raise Dropped(type(error).__name__) from None

    def _events(self, socket: ClientConnection, covered: Coverage | None) -> Iterator[Event]:
        while True:
            frame = socket.recv(self.silence_s, decode=False)
            if self.handles:
                self.handles.refresh()
            try:
                message = decode_json(frame)
            except BadRecord as error:
                yield Rejected(_ORIGIN, str(error), frame)
                continue
            for item in bluesky_records(message, _ORIGIN):
                if isinstance(item, Rejected):
                    yield Rejected(_ORIGIN, item.reason, frame)
                else:
                    yield self.handles.named(item) if self.handles else item
            if time := _server_time(message):
                covered = extended(covered, time, SILENCE)
                yield Progress(covered, covered.until.isoformat())


def can_take_sides(study: Study) -> bool:
    """Whether a Bluesky post could be on a side."""
    return any(
        "bluesky" in side.sources
        or any(
            name.startswith("did:") or is_handle(name) for name in side.accounts | side.audience_of
        )
        for side in study.sides_in("social").values()
    )


def _server_time(message: object) -> datetime | None:
    stamp = message.get("time_us") if isinstance(message, dict) else None
    latest = (now() + CLOCK_SKEW - EPOCH) // _MICROSECOND
    return EPOCH + stamp * _MICROSECOND if isinstance(stamp, int) and 0 < stamp < latest else None
