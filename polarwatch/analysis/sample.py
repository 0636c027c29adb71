"""A seeded sample of all that each side said. Files and a database draw the same one."""

import hashlib
import heapq
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from polarwatch.periods import Period
from polarwatch.records import Record

SAMPLE_TEXTS = 2_000  # a side: minutes of one core, for some 400 ordinary words
WORDS_PER_TEXT = 40  # on average, at most, so that long texts cost no more than posts
_SPARE = 2  # times as many texts are held as are needed, since a file may delete some later


def draw(text: str) -> bytes:
    """A text's place in every sample. PostgreSQL can compute it too, and copies share it."""
    return hashlib.md5(text.encode(), usedforsecurity=False).digest()


class Drawn(NamedTuple):
    time: datetime
    unit: str
    text: str  # as the models read it


class Text(NamedTuple):
    unit: int  # numbered within the side, as a unit's name differs between files and a database
    text: str


@dataclass(frozen=True)
class Sample:
    medium: str
    texts: Mapping[str, list[Text]]  # by side, in the order of `draw`; each fits one encoder pass
    no_rate: Mapping[str, str | None]  # by side, why its records say nothing about rates
    days: Period | None  # from the first record drawn to the last

    @classmethod
    def of(
        cls,
        medium: str,
        drawn: Mapping[str, Sequence[Drawn]],
        no_rate: Mapping[str, str | None],
        size: int,
        cut: Callable[[str], list[str]],
    ) -> Self:
        """`drawn` has each side's `size` first records. `cut` parts a long text."""
        days = [one.time.date() for its in drawn.values() for one in its]
        texts = {side: _fitted(its, size, cut) for side, its in drawn.items()}
        return cls(medium, texts, no_rate, Period.between(min(days), max(days)) if days else None)

    @property
    def digest(self) -> str:
        fields = self.medium, list(self.texts.items()), sorted(self.no_rate.items())
        return hashlib.sha256(json.dumps(fields).encode()).hexdigest()


def _fitted(drawn: Iterable[Drawn], size: int, cut: Callable[[str], list[str]]) -> list[Text]:
    """Parts are drawn in their turn, so that the words come from as many units as they can."""
    parts: dict[str, str] = {}
    for _, unit, text in drawn:
        for part in cut(text):
            parts.setdefault(part, unit)
    texts, numbers, room = [], dict[str, int](), size * WORDS_PER_TEXT
    for part in sorted(parts, key=draw):
        if room <= 0:
            break
        room -= len(part.split())
        texts.append(Text(numbers.setdefault(parts[part], len(numbers)), part))
    return texts


def keep_for_samples(
    periods: Iterable[Period], size: int | None = None
) -> Callable[[str, Record], bool]:
    """A `keep` for `read_contents`, which passes the records that the periods' samples may need.

    Their number grows with the logarithm of the number of records.
    """
    periods, most = list(periods), _SPARE * (size or SAMPLE_TEXTS)
    least = defaultdict[object, tuple[list[int], set[int]]](lambda: ([], set()))

    def offer(place: int, heap: list[int], held: set[int]) -> bool:
        """Places are negated, so that the top of the heap is the last to be drawn."""
        if place not in held:
            held.add(place)
            heapq.heappush(heap, place)
            if len(heap) > most:
                held.remove(heapq.heappop(heap))
        return place in held

    def keep(side: str, record: Record) -> bool:
        own = [period for period in periods if record.time.date() in period]
        place = -int.from_bytes(draw(record.text))
        return sum(offer(place, *least[period, record.medium, side]) for period in own) > 0

    return keep
