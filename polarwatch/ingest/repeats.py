"""The repeat rule, for mentions that are all at hand. The database applies it one at a time."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby

from polarwatch.records import REPEAT_WINDOW, Mention
from polarwatch.study import precedence


def without_repeats(mentions: Iterable[Mention]) -> Iterator[Mention]:
    """Leave out each mention that an earlier record had, in the same words, within the window."""
    ordered = sorted(mentions, key=lambda m: (m.series, m.fingerprint, _place(m)))
    for _, copies in groupby(ordered, lambda m: (m.series, m.fingerprint)):
        previous = None
        for (time, _), together in groupby(copies, _place):
            if previous is None or time - previous > REPEAT_WINDOW:
                yield from together
            previous = time


def _place(mention: Mention) -> tuple[datetime, str]:
    return mention.record.time, precedence(mention.record)
