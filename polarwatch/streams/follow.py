"""Sending a live feed to Kafka, across dropped connections and restarts."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext

from polarwatch.ingest.feeds.backoff import Dropped, Fault
from polarwatch.ingest.feeds.feed import Closable, Event, Feed, Profile, Progress, Wait
from polarwatch.ingest.feeds.segments import Segment
from polarwatch.records import MAX_RECORD_BYTES, InputError, Record, Rejected, printable
from polarwatch.storage.database import Session
from polarwatch.storage.feeds import register_feed, save_progress
from polarwatch.storage.rejects import insert_rejects
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Broker, Lane

SAVE_EVERY_S = 1
STABLE_CONNECTION_S = 60  # a connection that lasts this long resets the backoff
SHOWN_REJECTS = 20  # the rest are only stored

log = logging.getLogger(__name__)


def follow_feed(
    feed: Feed,
    broker: Broker,
    database_url: str,
    *,
    sleep: Callable[[float], None] = time.sleep,
    monotonic: Callable[[], float] = time.monotonic,
) -> None:
    """Return when the feed ends, as a pipe or a stream may. Raises InputError."""
    faults: Counter[Fault] = Counter()
    with (
        closing(feed) if isinstance(feed, Closable) else nullcontext(),
        closing(Session(database_url)) as database,
        Producer(broker, Lane.LIVE) as producer,
    ):
        sender = _FeedSender(feed.profile, broker, producer, database, monotonic)
        while True:
            started = monotonic()
            try:
                for event in _events(feed, sender):
                    if isinstance(event, Wait):
                        sender.save()
                        faults.clear()
                        sleep(event.seconds)
                    elif isinstance(event, Progress):
                        sender.advance(event)
                        if monotonic() - started >= STABLE_CONNECTION_S:
                            faults.clear()
                    else:
                        sender.send(event)
            except Dropped as drop:
                sender.save()
                faults[drop.fault] += 1
                wait_s = max(drop.wait_s(faults[drop.fault]), feed.profile.least_wait_s)
                log.warning("%s: %s. Trying again in %g s", feed.profile.name, drop, wait_s)
                sleep(wait_s)
            else:
                sender.save()
                return


def _events(feed: Feed, sender: "_FeedSender") -> Iterator[Event]:
    """If the feed gives up, save how far it got, so that the next start resumes right there."""
    try:
        yield from feed.read(sender.cursor)
    except InputError:
        sender.save()
        raise


class _FeedSender:
    """Sends what a feed yields, and saves a cursor once Kafka confirms all before it."""

    def __init__(
        self,
        profile: Profile,
        broker: Broker,
        producer: Producer,
        database: Session,
        monotonic: Callable[[], float],
    ) -> None:
        self._name, self._producer, self._database = profile.name, producer, database
        [self._segment_topic] = broker.topics(Lane.SEGMENTS)
        self._monotonic, self._save_at = monotonic, monotonic()
        self._unsaved: Progress | None = None
        self._had_messages, self._rejected = False, 0
        self.cursor: str | None = database.run(
            register_feed,
            *(profile.name, profile.medium, profile.source),
            *(profile.patience, profile.longest_quiet),
        )

    def send(self, item: Record | Segment | Rejected) -> None:
        if isinstance(item, Rejected):
            self._reject(item)
            return
        if isinstance(item, Segment):
            self._producer.send_bytes(self._segment_topic, item.source, item.encode())
        else:
            self._producer.send(item)
        self._had_messages = True

    def advance(self, progress: Progress) -> None:
        before, after = self._unsaved and self._unsaved.covered, progress.covered
        if before and after and before.since != after.since:
            self.save()  # the time between the two intervals is an outage
        earlier = self._unsaved.cursor if self._unsaved else None
        self._unsaved = Progress(progress.covered, progress.cursor or earlier)
        if self._monotonic() >= self._save_at:
            self.save()

    def save(self) -> None:
        self._producer.confirm()
        if progress := self._unsaved:
            covered = progress.covered and (progress.covered.since, progress.covered.until)
            if not self._database.run(
                save_progress, self._name, progress.cursor, covered, self._had_messages
            ):
                raise InputError(f"The feed {self._name} has been retired.")
            self.cursor = progress.cursor or self.cursor
            self._unsaved, self._had_messages = None, False
            self._save_at = self._monotonic() + SAVE_EVERY_S

    def _reject(self, reject: Rejected) -> None:
        reason = printable(reject.reason)  # it may quote the message
        kept = Rejected(reject.origin, reason, reject.content[:MAX_RECORD_BYTES])
        self._database.run(insert_rejects, [kept])
        self._rejected += 1
        if self._rejected <= SHOWN_REJECTS:
            log.warning("%s: rejected: %s", self._name, reason)
