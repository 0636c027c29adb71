"""How much work to take at once, and whose turn it is to use the processor."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from polarwatch.streams.kafka.topics import Lane

PRECEDENCE = (Lane.LIVE, Lane.REGARD, Lane.BACKFILL, Lane.REGARD_BACKFILL)
LONGEST_WAIT_S = 5  # in a batch: a lane that waits holds unacked messages, and so any rebalance

# A long turn fills the model's batches. But while it lasts, a lane ahead gets half of the cores at
# best, so turns are short as long as such a lane has had one lately.
LONG_TURN_S, SHORT_TURN_S, LATELY_S = 3, 0.25, 5

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class Pace:
    """How many items take about `seconds`, going by the last that were done."""

    seconds: float
    size: int = 1

    def learn(self, count: int, took_s: float) -> None:
        fits = max(1, int(count * self.seconds / took_s))
        # A few items that were done in time say little against more: fixed costs weigh on them.
        self.size = max(fits, self.size) if took_s < self.seconds else fits


class CpuScheduler:
    """The lanes of one worker share its cores. The first in precedence never waits."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._wanted: Counter[Lane] = Counter()
        self._served: dict[Lane, float] = {}
        self._paces: dict[tuple[Lane, float], Pace] = {}

    def map(
        self, lane: Lane, work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item]
    ) -> list[Result]:
        """Work through the items in turns. `work` gives a result for each item of a part."""
        results: list[Result] = []
        patience_s: float = LONGEST_WAIT_S
        while len(results) < len(items):
            asked = time.perf_counter()
            with self.take(lane, patience_s):
                started, pace = time.perf_counter(), self._pace(lane)
                part = items[len(results) : len(results) + pace.size]
                results.extend(work(part))
                pace.learn(len(part), time.perf_counter() - started)
            patience_s -= started - asked
        return results

    @contextmanager
    def take(self, lane: Lane, patience_s: float) -> Iterator[None]:
        """Run the block once no lane ahead of this one is in its turn, or waiting for it."""
        with self._changed:
            self._wanted[lane] += 1
            self._changed.wait_for(lambda: not any(map(self._wanted.get, _ahead(lane))), patience_s)
        try:
            yield
        finally:
            with self._changed:
                self._wanted[lane] -= 1
                self._served[lane] = time.monotonic()
                self._changed.notify_all()

    def _pace(self, lane: Lane) -> Pace:
        lately = time.monotonic() - LATELY_S
        hurried = any(self._served.get(other, lately) > lately for other in _ahead(lane))
        seconds = SHORT_TURN_S if hurried else LONG_TURN_S
        return self._paces.setdefault((lane, seconds), Pace(seconds))


def _ahead(lane: Lane) -> Sequence[Lane]:
    return PRECEDENCE[: PRECEDENCE.index(lane)]
