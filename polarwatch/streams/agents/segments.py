"""What the segment agent does with a batch of messages: decode, join, store, send."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from polarwatch.ingest.captions.turns import Joiner
from polarwatch.ingest.feeds.segments import (
    BREAK_PATIENCE,
    Pause,
    Segment,
    decode_segment,
    end_turn,
    join,
    patience,
)
from polarwatch.records import BadRecord, Record
from polarwatch.storage import feeds
from polarwatch.storage.database import Connection, Session
from polarwatch.streams.agents.app import Message, store_rejects
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Broker, Lane

PAUSE_RETRY = timedelta(seconds=30)  # in case the worker that claimed a pause died with it


class SegmentHandler:
    def __init__(self, broker: Broker) -> None:
        self._producer = Producer(broker, Lane.LIVE)

    def __call__(self, database: Session, messages: Sequence[Message]) -> None:
        """Return once the open turns are committed and Kafka has the finished ones."""
        channels: dict[str, list[Segment | Pause]] = defaultdict(list)
        rejects = []
        for message in messages:
            try:
                item = decode_segment(message.content)
                channels[item.source].append(item)
            except BadRecord as fault:
                rejects.append(message.rejected(fault))
        for source, items in channels.items():
            database.run(advance, source, items)
        store_rejects(database, rejects)
        if turns := database.run(feeds.unsent_turns):  # including any that a crash left unsent
            for turn in turns.values():
                self._producer.send(Record.decode(turn))
            self._producer.confirm()
            database.run(feeds.mark_sent, list(turns))


def advance(db: Connection, source: str, items: Sequence[Segment | Pause]) -> None:
    """Apply one channel's messages atomically. A segment that was seen before is ignored."""
    with db.transaction():
        state, version = feeds.lock_channel(db, source)
        joiner = Joiner.load(state) if state else Joiner(source)
        ids = [item.id for item in items if isinstance(item, Segment)]
        new, turns, wait = feeds.take_new_segments(db, source, ids), [], None
        changed = False
        for item in items:
            if isinstance(item, Pause):
                if item.pause_after == version:
                    turns += end_turn(joiner, item)
                    changed = True
                    wait = BREAK_PATIENCE if joiner.breaks and joiner.breaks.held else None
            elif item.id in new and item.text.strip():
                new.remove(item.id)
                turns += join(joiner, item)
                changed, version, wait = True, version + 1, patience(joiner)
        if changed:
            feeds.save_channel(db, source, joiner.dump(), version, wait)
            feeds.queue_turns(db, [turn.encode() for turn in turns])


class PauseTimer:
    """Tells the segment agent, through its Kafka topic, which channels have gone quiet."""

    def __init__(self, broker: Broker) -> None:
        self._broker, self._producer = broker, Producer(broker, Lane.SEGMENTS)

    def __call__(self, database: Session) -> None:
        [topic] = self._broker.topics(Lane.SEGMENTS)
        for source, version, idle in database.run(feeds.claim_idle_channels, PAUSE_RETRY):
            pause = Pause(
                source=source, pause_after=version, outlasts_breaks=idle >= BREAK_PATIENCE
            )
            self._producer.send_bytes(topic, source, pause.encode())
        self._producer.confirm()
