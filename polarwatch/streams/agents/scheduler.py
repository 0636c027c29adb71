"""Batch sizes, and the sharing of a worker's cores between its lanes."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from polarwatch.streams.kafka.topics import Lane

PRIORITY = (Lane.LIVE, Lane.REGARD, Lane.BACKFILL, Lane.REGARD_BACKFILL)
MAX_WAIT_S = 5  # for each batch: a waiting lane holds unacked messages, which block a rebalance

# A long time slice fills the model's batches, but leaves a lane of higher priority half of the
# cores at best. So slices are short if such a lane has run in the last RECENT_S.
LONG_SLICE_S, SHORT_SLICE_S, RECENT_S = 3, 0.25, 5
# Each live batch is followed by a slice of its regard, which the next live records wait for.
REGARD_SLICE_S = 0.1

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class BatchSizer:
    """Estimates how many items take about `seconds`, from the time of the last batch."""

    seconds: float
    size: int = 1

    def learn(self, count: int, took_s: float) -> None:
        fits = max(1, int(count * self.seconds / took_s))
        # Never shrink after a batch that was on time: fixed costs make a small one look slow.
        self.size = max(fits, self.size) if took_s < self.seconds else fits


class CpuScheduler:
    """Shares one worker's cores between its lanes by PRIORITY. The first never waits."""

    def __init__(self, cores: int = 1) -> None:
        self._cores = cores  # a slice of fewer items would leave some idle, and end no sooner
        self._changed = threading.Condition()
        self._requests: Counter[Lane] = Counter()
        self._last_ran: dict[Lane, float] = {}
        self._sizers: dict[tuple[Lane, float], BatchSizer] = {}

    def map(
        self, lane: Lane, work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item]
    ) -> list[Result]:
        """Process the items in time slices. `work` returns a result for each item it is given."""
        results: list[Result] = []
        timeout_s: float = MAX_WAIT_S
        while len(results) < len(items):
            asked = time.perf_counter()
            with self.take(lane, timeout_s):
                started, sizer = time.perf_counter(), self._sizer(lane)
                part = items[len(results) : len(results) + max(sizer.size, self._cores)]
                results.extend(work(part))
                sizer.learn(len(part), time.perf_counter() - started)
            timeout_s -= started - asked
        return results

    @contextmanager
    def take(self, lane: Lane, timeout_s: float) -> Iterator[None]:
        """Run the block once no lane of higher priority runs or waits, or after the timeout."""
        with self._changed:
            self._requests[lane] += 1
            self._changed.wait_for(
                lambda: not any(map(self._requests.get, _higher_priority(lane))), timeout_s
            )
        try:
            yield
        finally:
            with self._changed:
                self._requests[lane] -= 1
                self._last_ran[lane] = time.monotonic()
                self._changed.notify_all()

    def slice_s(self, lane: Lane) -> float:
        """How long the lane may keep the cores at a time, just now."""
        recent = time.monotonic() - RECENT_S
        contended = any(
            self._last_ran.get(other, recent) > recent for other in _higher_priority(lane)
        )
        if not contended:
            return LONG_SLICE_S
        return REGARD_SLICE_S if lane is Lane.REGARD else SHORT_SLICE_S

    def _sizer(self, lane: Lane) -> BatchSizer:
        seconds = self.slice_s(lane)
        return self._sizers.setdefault((lane, seconds), BatchSizer(seconds))


def _higher_priority(lane: Lane) -> Sequence[Lane]:
    return PRIORITY[: PRIORITY.index(lane)]
