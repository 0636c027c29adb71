"""An RSS or Atom feed of web news or of a podcast, polled for its new items."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from http import HTTPStatus
from statistics import median_low
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from pydantic import BaseModel

from polarwatch.ingest.feeds import podcasts
from polarwatch.ingest.feeds.backoff import Dropped, Fault
from polarwatch.ingest.feeds.feed import Clock, Coverage, Event, Profile, Progress, Wait, now
from polarwatch.ingest.feeds.rss_document import (
    MAX_TEXT_LENGTH,
    Unreadable,
    parse_feed,
    within_limits,
)
from polarwatch.ingest.feeds.rss_items import Item, items_of
from polarwatch.ingest.feeds.web import Refused, Web
from polarwatch.listed_feeds import ListedFeed
from polarwatch.records import BadRecord, InputError, Rejected, printable
from polarwatch.study import SPEECH, Study
from polarwatch.wording import count

if TYPE_CHECKING:
    from polarwatch.ingest.speech import Transcribe

WEB_NEWS = "web_news"
PODCAST = "podcast"  # a publisher's transcript, whose habits are not those of our transcriber

POLL_S = 300
CONTACT_S = 60  # a feed that makes no contact for two minutes counts as down
PATIENCE = timedelta(minutes=30)
LONGEST_QUIET = timedelta(days=8)  # many podcasts are weekly
AUDIO_BACKLOG = timedelta(days=7)  # a feed may list years of episodes
MAX_TRIES = 12  # an hour of polls, since a file may be listed before it is ready
MAX_FEED_BYTES = 32 * 2**20

log = logging.getLogger(__name__)


class _Cursor(BaseModel):
    first_poll: datetime
    covered_until: datetime


@dataclass(repr=False)
class Rss:
    """What has been read is kept in the database, by source, as one article is in many feeds."""

    listed: ListedFeed
    study: Callable[[], Study]
    known: Callable[[list[str]], Collection[str]]  # those of these keys that were remembered
    remember: Callable[[tuple[str, ...]], None]
    set_medium: Callable[[str], None]  # of the feed's outages, once its items show it
    load_transcriber: Callable[[], "Transcribe"]  # raises InputError, which says what is missing
    clock: Clock = now
    poll_s: int = POLL_S

    _items: list[Item] = field(default_factory=list, init=False)
    _base: str = field(default="", init=False)
    _conditions: dict[str, str] = field(default_factory=dict, init=False)
    _tries: Counter[tuple[str, str]] = field(default_factory=Counter, init=False)
    _warned: set[str] = field(default_factory=set, init=False)

    @property
    def profile(self) -> Profile:
        name, source = self.listed.name, self.listed.source
        return Profile(name, WEB_NEWS, source, PATIENCE, LONGEST_QUIET, least_wait_s=CONTACT_S)

    def read(self, cursor: str | None) -> Iterator[Event]:
        web, saved = Web(self.listed.url), _Cursor.model_validate_json(cursor) if cursor else None
        while True:
            # 1. Record any gap first: once items are remembered, it could not be seen again.
            polled = self.clock()
            self._fetch(web, polled)
            known = set(self.known([key for item in self._items for key in item.keys]))
            saved = saved or _Cursor(first_poll=polled, covered_until=polled)
            since = saved.covered_until = self._whole_since(saved.covered_until, polled, known)
            yield from (Progress(Coverage(since, since), saved.model_dump_json()), Wait(0))
            # 2. Send the new items.
            if (yield from self._send_new(web, known, saved.first_poll - AUDIO_BACKLOG)):
                saved.covered_until = polled
            # 3. Stay in contact until the next poll.
            progress = Progress(Coverage(since, saved.covered_until), saved.model_dump_json())
            for waited in range(0, self.poll_s, CONTACT_S):
                yield from (progress, Wait(min(CONTACT_S, self.poll_s - waited)))

    def _fetch(self, web: Web, polled: datetime) -> None:
        response = web.get(self.listed.url, MAX_FEED_BYTES, 90, self._conditions)
        if response.status == HTTPStatus.NOT_MODIFIED:
            return
        try:
            content_type = response.headers.get("content-type", "")
            entries = within_limits(parse_feed, response.body, content_type)
        except Unreadable as error:
            raise Dropped(str(error), Fault.HTTP) from None
        self._items = items_of(entries, self.listed.url, response.url, polled)
        self._base = response.url
        self._conditions = {
            condition: response.headers[name]
            for name, condition in (
                ("etag", "If-None-Match"),
                ("last-modified", "If-Modified-Since"),
            )
            if name in response.headers
        }
        if self._items:
            self.set_medium(self._main_medium())

    def _whole_since(self, covered: datetime, polled: datetime, known: set[str]) -> datetime:
        """Items may have come and gone since `covered`, unless the feed still reaches so far back.

        A list of top stories is not in order of time, and one old story in it proves little.
        """
        if not self._items or (known and polled - covered <= PATIENCE):
            return covered
        times = [item.time for item in self._items]
        in_order = times in (sorted(times), sorted(times, reverse=True))
        return max(covered, min(times) if in_order else median_low(times))

    def _send_new(
        self, web: Web, known: set[str], oldest_audio: datetime
    ) -> Generator[Event, None, bool]:
        """Returns False while an item of the feed's main medium is still to be read."""
        study, main, is_whole, sent = self.study(), self._main_medium(), True, 0
        for item in sorted(self._items, key=lambda item: item.time, reverse=True):
            medium, link = self._medium_and_link(item)
            if known.intersection(item.keys) or self._tries[item.keys[0], link] >= MAX_TRIES:
                continue
            if reason := self._reason_to_leave(item, medium, study, oldest_audio):
                self._warn_once(reason)
                continue
            try:
                texts = yield from self._texts(web, item, medium, link)
                yield from item.records(texts, medium, self.listed.source, medium != WEB_NEWS)
            except (BadRecord, Dropped, Unreadable) as error:
                if reject := self._failed(item, link, error):
                    yield reject
                else:
                    is_whole &= medium != main
            except InputError as error:
                self._warn_once(f"episodes without a transcript are not read. {error}")
                is_whole &= medium != main
            else:
                yield from (Progress(None, None), Wait(0))  # at a Wait, Kafka confirms all so far
                self.remember(item.keys)
                known.update(item.keys)
                sent += 1
        if sent:
            log.info("%s: %s", self.listed.name, count(sent, "new item"))
        return is_whole

    def _medium_and_link(self, item: Item) -> tuple[str, str]:
        entry = item.entry
        if (kind := _transcript_type(item)) and not (self.listed.speech and entry.audio):
            return PODCAST, entry.transcripts[kind]
        return (SPEECH, entry.audio) if entry.audio else (WEB_NEWS, "")

    def _main_medium(self) -> str:
        """That of most recent items, since a podcast may have begun to publish transcripts."""
        recent = sorted(self._items, key=lambda item: item.time)[-10:]
        media = Counter(self._medium_and_link(item)[0] for item in recent)
        return max(media, key=media.__getitem__, default=WEB_NEWS)

    def _reason_to_leave(
        self, item: Item, medium: str, study: Study, oldest_audio: datetime
    ) -> str | None:
        if medium == SPEECH and item.time < oldest_audio:
            return f"episodes from before {oldest_audio:%F} that have no transcript are left out."
        if medium == SPEECH and item.entry.language[:2].lower() not in ("", "en"):
            return "the feed is not in English, so its audio is not transcribed."
        if not study.has_source(medium, self.listed.source):
            return (
                f"the study puts the source {self.listed.source!r} on no side in [sides.{medium}]. "
                "Its items in that medium are not read until it does."
            )
        return None

    def _texts(
        self, web: Web, item: Item, medium: str, link: str
    ) -> Generator[Progress, None, list[str]]:
        if medium == WEB_NEWS:
            if (body := item.entry.paragraphs) is None:
                raise BadRecord(f"an item of over {MAX_TEXT_LENGTH:,} characters")
            title = item.entry.title
            is_repeated = body and body[0].startswith(title.rstrip(".…"))
            return [title, *body] if title and not is_repeated else body
        try:
            url = urljoin(self._base, link)
        except ValueError:
            raise BadRecord("a link that is not an address") from None
        if medium == PODCAST:
            return podcasts.published_turns(web, url, _transcript_type(item))
        return (yield from podcasts.transcribed_turns(web, url, self.load_transcriber()))

    def _failed(self, item: Item, link: str, error: Exception) -> Rejected | None:
        """None if it is to be tried again. A rejected item is tried again at the next start."""
        attempt, title = (item.keys[0], link), f"{item.entry.title[:80]!r}"
        may_pass = isinstance(error, Dropped) and not isinstance(error, Refused)
        self._tries[attempt] += 1 if may_pass else MAX_TRIES
        if self._tries[attempt] >= MAX_TRIES:
            return Rejected(
                f"the feed {self.listed.name}, item {item.keys[0]}", f"{title}: {error}"
            )
        log.warning("%s: %s: %s. It will be tried again", self.listed.name, title, error)
        return None

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s: %s", self.listed.name, printable(message))


def _transcript_type(item: Item) -> str:
    return next((kind for kind in podcasts.TRANSCRIPT_TYPES if kind in item.entry.transcripts), "")
