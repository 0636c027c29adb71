"""The repeat rule, for mentions that are all at hand. The database applies it one at a time."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby

from polarwatch.records import REPEAT_WINDOW, Mention
from polarwatch.study import precedence


def without_repeats(mentions: Iterable[Mention]) -> Iterator[Mention]:
    """Leave out each mention whose words were counted for an earlier record within the window."""
    ordered = sorted(mentions, key=lambda m: (m.series, m.fingerprint, _place(m)))
    for _, copies in groupby(ordered, lambda m: (m.series, m.fingerprint)):
        counted = None
        for (time, _), together in groupby(copies, _place):
            if counted is None or time - counted > REPEAT_WINDOW:
                yield from together
                counted = time


def _place(mention: Mention) -> tuple[datetime, str]:
    return mention.record.time, precedence(mention.record)
