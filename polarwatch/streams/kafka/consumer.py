"""Faust's consumer, changed for an agent that takes messages in batches and acks them in order.

This reaches into Faust 0.15, so check it against any other release.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from typing import Any

import faust
from faust.transport.drivers import aiokafka
from faust.types import TP

from polarwatch.streams.agents.scheduler import Pace

RUNS_PER_BATCH = 64  # in the largest; so a batch can be as small as a sixty-fourth of that
SPACING_S = 0.1  # between the starts of batches that are not full: each costs a commit
RETRY_MS = 500  # aiokafka's own 100, in five lanes, would starve a broker that is restarting
FETCH_WAIT_MS = 500  # while a fetch waits on idle partitions, a busy one gets none

_FAUSTS_LOG = logging.getLogger("faust")  # or its chatter would pass for ours


class _Thread(aiokafka.AIOKafkaConsumerThread):
    logger = _FAUSTS_LOG

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._retry_backoff_ms, consumer._fetch_max_wait_ms = RETRY_MS, FETCH_WAIT_MS
        return consumer


class _Consumer(aiokafka.Consumer):
    logger = _FAUSTS_LOG

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        """Make one event of each run of messages: Faust spends more on an event than we do on text.

        The event has the offset of its last message, and for a value all of them.
        """
        length = max(1, self.app.conf.broker_max_poll_records // RUNS_PER_BATCH)
        events: dict[TP, list[Any]] = {}
        for partition, fetched in (await super()._getmany(active_partitions, timeout)).items():
            runs = (fetched[start : start + length] for start in range(0, len(fetched), length))
            events[partition] = [replace(run[-1], value=run) for run in runs]
        return events

    def _new_offset(self, tp: TP) -> int | None:
        """Acks come in order, so the last one stands for all before it."""
        acked, self._acked[tp] = self._acked[tp], []
        self._acked_index[tp].clear()
        return max(acked) + 1 if acked else None

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """Faust would list every skipped offset: gigabytes, after a day's loss of a firehose."""

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Rewind partitions with no commit too, or what Faust drops in a rebalance is lost."""
        committed = await super().seek_to_committed()
        if unread := {tp: 0 for tp, offset in committed.items() if not offset or offset < 0}:
            await self.seek_wait(unread)
        return committed

    def close(self) -> None:
        """A rebalance during a stop would cut the connection that the last commit needs."""

    def on_buffer_full(self, tp: TP) -> None:
        """Wait at the full queue. A paused partition would resume up to a second late."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust does not see `batches` take events, and would call every partition stuck."""


def use_batches(app: faust.App) -> None:
    """Call it before the app starts, or has an agent."""
    app.transport.Consumer = _Consumer  # type: ignore[misc]


async def batches(stream: Any, pace: Pace) -> AsyncIterator[list[Any]]:
    """The events that are waiting, up to the pace's size. Ack them all before taking more."""
    app, queue, earliest = stream.app, stream.channel.queue, 0.0
    while True:
        try:
            events = [await queue.get()]
        except StopAsyncIteration:  # thrown into the queue when the app stops
            return
        room = min(pace.size, app.conf.broker_max_poll_records) - len(events[0].value)
        while queue.qsize() < min(room, RUNS_PER_BATCH) and time.monotonic() < earliest:
            await asyncio.sleep(SPACING_S / 10)
        earliest = time.monotonic() + SPACING_S
        while room > 0 and not queue.empty():
            events.append(queue.get_nowait())
            room -= len(events[-1].value)
        # A rebalance drops events and reads them again, so to ack one that outlived it would
        # commit past the others. Once tracked, an event holds up the next rebalance instead.
        current = app.consumer_generation_id if app.flow_control.is_active() else None
        if events := [event for event in events if event.message.generation_id == current]:
            for event in events:
                app.consumer.track_message(event.message)
            yield events
