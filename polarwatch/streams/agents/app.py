"""The Faust app of one lane.

Faust's usual patterns ack a message even when its agent fails. Here a batch is acked only after
its handler returns, and a failure crashes the worker, so that Kafka delivers the batch again.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import faust
import mode

from polarwatch.records import BadRecord, Rejected
from polarwatch.storage.database import Session
from polarwatch.storage.offsets import OffsetRange, record_missed, record_read
from polarwatch.storage.rejects import count_rejects, insert_rejects
from polarwatch.streams.agents.scheduler import BatchSizer
from polarwatch.streams.kafka.consumer import RUNS_PER_BATCH, batches, use_batches
from polarwatch.streams.kafka.security import Security
from polarwatch.streams.kafka.topics import Broker, Lane
from polarwatch.streams.metrics import BATCH_SECONDS, MESSAGES, REJECTS

BATCH_S = 3  # long enough to amortize fixed costs, short enough not to delay a stop or a rebalance
SESSION_TIMEOUT_S = 12  # before a dead worker's partitions go to the others

# A cap on batch size, in case cheap messages are followed by many that all need a model.
MAX_BATCH = dict.fromkeys(Lane, 1024) | {Lane.REGARD: 64, Lane.REGARD_BACKFILL: 64}


@dataclass(slots=True)
class Message:
    origin: str  # Kafka topic, partition and offset
    content: bytes
    is_rejected: bool = False

    def rejected(self, fault: BadRecord) -> Rejected:
        """Mark it, so that it counts toward the lane's limit on rejects."""
        self.is_rejected = True
        return Rejected(self.origin, str(fault), self.content)


# It runs off the event loop, must be idempotent, and returns once its work is committed.
Handler = Callable[[Session, Sequence[Message]], None]


def store_rejects(database: Session, rejects: Sequence[Rejected]) -> None:
    if rejects:
        database.run(insert_rejects, rejects)
        REJECTS.inc(len(rejects))


def lane_app(
    broker: Broker, database_url: str, lane: Lane, handle: Handler, scratch: str
) -> faust.App:
    """Call it inside the running event loop."""
    app = faust.App(
        broker.group(lane),
        broker=[f"kafka://{server}" for server in broker.servers.split(",")],
        broker_credentials=_credentials(broker.security),
        key_serializer="raw",
        value_serializer="raw",
        agent_supervisor=mode.CrashingSupervisor,
        web_enabled=False,
        datadir=scratch,
        topic_disable_leader=True,
        topic_allow_declare=False,
        consumer_auto_offset_reset="earliest",
        broker_commit_interval=1,
        broker_session_timeout=SESSION_TIMEOUT_S,
        broker_heartbeat_interval=2,
        broker_max_poll_records=MAX_BATCH[lane],
        stream_buffer_maxsize=2 * RUNS_PER_BATCH,
    )
    use_batches(app)
    thread, database, sizer = ThreadPoolExecutor(1), Session(database_url), BatchSizer(BATCH_S)

    def work(runs: list[list[Any]]) -> None:
        messages = [_message(fetched) for run in runs for fetched in run]
        started, waited_s = time.perf_counter(), database.spent_s
        handle(database, messages)
        took_s = time.perf_counter() - started
        BATCH_SECONDS.labels(lane).observe(took_s)
        # Leave out database time: smaller batches would only lengthen the queue for its lock.
        sizer.learn(len(messages), took_s - (database.spent_s - waited_s))
        database.run(count_rejects, lane, len(messages), sum(one.is_rejected for one in messages))
        stretches = _stretches(runs)
        if not database.run(record_read, stretches):
            # Offsets were skipped: Kafka dropped them, or they held only transaction markers.
            database.run(record_missed, broker.partitions_by_lane())
            database.run(lambda db: record_read(db, stretches, skip=True))
        MESSAGES.labels(lane).inc(len(messages))

    async def agent(stream: Any) -> None:
        async for events in batches(stream, sizer):
            await asyncio.wrap_future(thread.submit(work, [event.value for event in events]))
            for event in events:
                event.ack()

    app.agent(app.topic(*broker.topics(lane)), name=lane.value)(agent)
    return app


def _credentials(security: Security) -> Any:
    if not security.user:
        return security.tls and faust.SSLCredentials(security.tls)
    return faust.SASLCredentials(
        username=security.user,
        password=security.password,
        ssl_context=security.tls,
        mechanism=security.mechanism,
    )


def _message(fetched: Any) -> Message:
    origin = f"{fetched.topic}, partition {fetched.partition}, offset {fetched.offset}"
    return Message(origin, fetched.value or b"")


def _stretches(runs: list[list[Any]]) -> list[OffsetRange]:
    """Merge the runs of messages into ranges of consecutive offsets."""
    by_end: dict[tuple[str, int, int], OffsetRange] = {}
    for first, last in ((run[0], run[-1]) for run in runs):
        place = first.topic, first.partition
        stretch = by_end.pop((*place, first.offset), None)
        stretch = stretch or OffsetRange(*place, first.offset, 0, _sent(first), None)
        by_end[*place, last.offset + 1] = replace(
            stretch, end=last.offset + 1, last_sent=_sent(last)
        )
    return list(by_end.values())


def _sent(fetched: Any) -> datetime | None:
    """A message's timestamp is set by its producer, so it may be missing or in the future."""
    seconds, now = fetched.timestamp / 1000, datetime.now(UTC)
    return datetime.fromtimestamp(min(seconds, now.timestamp()), UTC) if seconds > 0 else None
