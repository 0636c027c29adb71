"""Faust's consumer, changed for an agent that takes messages in batches and acks them in order.

This overrides private methods of Faust 0.15, so check it before any upgrade.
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

from polarwatch.streams.agents.scheduler import BatchSizer

# A run is a list of one partition's messages that travels through Faust as a single event.
RUNS_PER_BATCH = 64  # in a batch of the maximum size; the smallest batch is one run
SPACING_S = 0.1  # between the starts of batches that are not full: each costs a commit
RETRY_MS = 500  # aiokafka's default of 100, in five lanes, would overload a restarting broker
FETCH_WAIT_MS = 500  # kept short: a fetch that waits on idle partitions delays the busy ones

_FAUST_LOG = logging.getLogger("faust")  # or the subclasses would log as polarwatch, at INFO


class _Thread(aiokafka.AIOKafkaConsumerThread):
    logger = _FAUST_LOG

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._retry_backoff_ms, consumer._fetch_max_wait_ms = RETRY_MS, FETCH_WAIT_MS
        return consumer


class _Consumer(aiokafka.Consumer):
    logger = _FAUST_LOG

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        """Make one event of each run, as Faust's cost per event exceeds ours per message.

        The event's offset is that of the last message, and its value is the list of messages.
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
        """Disabled: Faust would list every skipped offset, which can take gigabytes."""

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Also rewind partitions with no commit, or messages dropped in a rebalance are lost."""
        committed = await super().seek_to_committed()
        if unread := {tp: 0 for tp, offset in committed.items() if not offset or offset < 0}:
            await self.seek_wait(unread)
        return committed

    def close(self) -> None:
        """Disabled: a rebalance during a stop would close the connection before the last commit."""

    def on_buffer_full(self, tp: TP) -> None:
        """Disabled: block on the full queue, as a paused partition resumes up to a second late."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Disabled: Faust cannot see `batches` take events, and would report stuck partitions."""


def use_batches(app: faust.App) -> None:
    """Call this before adding an agent to the app or starting it."""
    app.transport.Consumer = _Consumer  # type: ignore[misc]


async def batches(stream: Any, sizer: BatchSizer) -> AsyncIterator[list[Any]]:
    """Yield waiting events, about `sizer.size` messages at a time. Ack them before taking more."""
    app, queue, earliest = stream.app, stream.channel.queue, 0.0
    while True:
        try:
            events = [await queue.get()]
        except StopAsyncIteration:  # thrown into the queue when the app stops
            return
        room = min(sizer.size, app.conf.broker_max_poll_records) - len(events[0].value)
        while queue.qsize() < min(room, RUNS_PER_BATCH) and time.monotonic() < earliest:
            await asyncio.sleep(SPACING_S / 10)
        earliest = time.monotonic() + SPACING_S
        while room > 0 and not queue.empty():
            events.append(queue.get_nowait())
            room -= len(events[-1].value)
        # A rebalance drops queued events and fetches them again. Acking an event from before it
        # would commit past those, so skip it. Tracking the rest makes a rebalance wait for them.
        current = app.consumer_generation_id if app.flow_control.is_active() else None
        if events := [event for event in events if event.message.generation_id == current]:
            for event in events:
                app.consumer.track_message(event.message)
            yield events
