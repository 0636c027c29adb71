"""Remove repeated mentions in memory. The database applies the same rule as they arrive."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby

from polarwatch.records import REPEAT_WINDOW, Mention
from polarwatch.study import precedence


def without_repeats(mentions: Iterable[Mention]) -> Iterator[Mention]:
    """Leave out each mention whose words were counted for an earlier record within the window."""
    ordered = sorted(mentions, key=lambda m: (m.series, m.fingerprint, _order(m)))
    for _, copies in groupby(ordered, lambda m: (m.series, m.fingerprint)):
        counted = None
        for (time, _), together in groupby(copies, _order):
            if counted is None or time - counted > REPEAT_WINDOW:
                yield from together
                counted = time


def _order(mention: Mention) -> tuple[datetime, str]:
    return mention.record.time, precedence(mention.record)
