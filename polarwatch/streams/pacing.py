"""How much work to take at once, and whose turn it is to use the processor."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from polarwatch.streams.topics import Lane

PRECEDENCE = (Lane.LIVE, Lane.REGARD, Lane.BACKFILL, Lane.REGARD_BACKFILL)
LONGEST_WAIT_S = 5  # a lane that waits holds unacked messages, and with them any rebalance


@dataclass
class Pace:
    """How many items take about `seconds`, going by the last that were done."""

    seconds: float
    size: int = 1

    def learn(self, count: int, took_s: float) -> None:
        fits = max(1, int(count * self.seconds / took_s))
        # A few items that were done in time say little against more: fixed costs weigh on them.
        self.size = max(fits, self.size) if took_s < self.seconds else fits


class Turns:
    """The lanes of one worker share its cores. The first in precedence never waits."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._wanted: Counter[Lane] = Counter()

    @contextmanager
    def take(self, lane: Lane) -> Iterator[None]:
        """Run the block once no lane ahead of this one is in its turn, or waiting for it."""
        ahead = PRECEDENCE[: PRECEDENCE.index(lane)]
        with self._changed:
            self._wanted[lane] += 1
            self._changed.wait_for(lambda: not any(map(self._wanted.get, ahead)), LONGEST_WAIT_S)
        try:
            yield
        finally:
            with self._changed:
                self._wanted[lane] -= 1
                self._changed.notify_all()
