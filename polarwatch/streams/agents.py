"""The Faust app of one lane.

Faust's usual patterns ack a message even when its agent fails. Here a batch is acked only after
its handler returns, and a failure crashes the worker, so that Kafka delivers the batch again.
"""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import faust
import mode

from polarwatch.storage.database import Session
from polarwatch.streams.topics import Broker, Lane

BATCH_WAIT_S = 0.1  # for a batch to fill, when the stream is quiet
SESSION_TIMEOUT_S = 12  # before a dead worker's partitions go to the others


@dataclass(frozen=True)
class Message:
    origin: str  # Kafka topic, partition and offset
    content: bytes


# It runs off the event loop, must be idempotent, and returns once its work is committed.
Handler = Callable[[Session, Sequence[Message]], None]


def lane_app(
    broker: Broker, database_url: str, lane: Lane, handle: Handler, batch: int, scratch: str
) -> faust.App:
    """Call it inside the running event loop."""
    app = faust.App(
        broker.group(lane),
        broker=[f"kafka://{server}" for server in broker.servers.split(",")],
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
        broker_max_poll_records=batch,
        stream_buffer_maxsize=4 * batch,
    )
    thread, database = ThreadPoolExecutor(1), Session(database_url)

    async def agent(stream: Any) -> None:
        async for events in stream.noack_take(batch, within=BATCH_WAIT_S):
            messages = [_message(event.message) for event in events]
            await asyncio.wrap_future(thread.submit(handle, database, messages))
            for event in events:
                event.ack()

    app.agent(app.topic(*broker.topics(lane)), name=lane.value)(agent)
    return app


def _message(message: Any) -> Message:
    origin = f"{message.topic}, partition {message.partition}, offset {message.offset}"
    return Message(origin, message.value or b"")
