"""The repeat rule, for mentions that are all at hand. The database applies it one at a time."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from polarwatch.records import REPEAT_WINDOW, Mention


def without_repeats(mentions: Iterable[Mention]) -> Iterator[Mention]:
    """Leave out each mention that an earlier record had, in the same words, within the window."""
    ordered = sorted(mentions, key=lambda m: (m.series, m.fingerprint, m.record.time, m.record.id))
    for _, copies in groupby(ordered, lambda m: (m.series, m.fingerprint)):
        previous = None
        for (time, _id), together in groupby(copies, lambda m: (m.record.time, m.record.id)):
            if previous is None or time - previous > REPEAT_WINDOW:
                yield from together
            previous = time
