"""Listing and searching passages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from heapq import merge

from polarwatch.analysis.corpus import MOST_MENTIONS, Corpus
from polarwatch.analysis.frames import Frames
from polarwatch.periods import Period
from polarwatch.records import InputError
from polarwatch.results import Quote
from polarwatch.study import handle
from polarwatch.wording import PRIVATE_ACCOUNT


@dataclass(frozen=True)
class Filter:
    side: str | None = None
    account: str | None = None  # a show or a public account
    search: str = ""

    def __post_init__(self) -> None:
        if self.search and not re.search(r"[^\W_]", self.search):
            raise InputError(f"--search: {self.search!r:.60} has no letter or digit.")

    @property
    def pattern(self) -> re.Pattern[str]:
        """Whole words, in this order, with anything but letters and digits between them."""
        words = re.findall(r"[^\W_]+", self.search)
        phrase = r"[\W_]+".join(words)
        return re.compile(rf"(?<![^\W_]){phrase}(?![^\W_])" if words else "", re.IGNORECASE)

    def apply(self, quotes: Iterator[Quote]) -> Iterator[Quote]:
        """In a whole record, the words that were searched for become the marked ones."""
        pattern = self.pattern
        for quote in quotes:
            if self._has_speaker(quote) and (found := pattern.search(quote.text)):
                yield quote if quote.end else replace(quote, start=found.start(), end=found.end())

    def _has_speaker(self, quote: Quote) -> bool:
        if self.side and quote.side != self.side.strip().lower():
            return False
        is_named = quote.speaker != PRIVATE_ACCOUNT
        return not self.account or (is_named and handle(quote.speaker) == handle(self.account))


def find_passages(
    corpus: Corpus,
    keyword: str | None,
    media: list[str],
    dates: Period,
    chosen: Filter,
    frame: str | None = None,
) -> Iterator[Quote]:
    """In order of time. A frame is found as `explain` finds it for the same dates."""
    sides = {side for medium in media for side in corpus.study.sides_in(medium)}
    if media and chosen.side and chosen.side.strip().lower() not in sides:
        raise InputError(
            f"There is no side {chosen.side!r}. Choose from {', '.join(sorted(sides))}."
        )
    if frame and keyword:
        found = [_in_frame(corpus, keyword, medium, dates, frame) for medium in media]
    else:
        found = [corpus.quotes(keyword, medium, dates, chosen.search) for medium in media]
    return chosen.apply(merge(*found, key=lambda quote: quote.time))


def _in_frame(
    corpus: Corpus, keyword: str, medium: str, dates: Period, name: str
) -> Iterator[Quote]:
    uses = corpus.uses(keyword, medium, dates, MOST_MENTIONS)
    frames, name = Frames.find(keyword, uses), name.strip().casefold()
    if not frames:
        raise InputError(f"“{keyword}” has too few mentions on these dates to have frames.")
    numbered = dict(enumerate(frames.labels, 1))
    fitting = [
        n for n, label in numbered.items() if name in (str(n), label, *frames.phrases[n - 1])
    ]
    fitting = fitting or [n for n, label in numbered.items() if name in label]
    if len(fitting) != 1:
        choices = "; ".join(f"{number} ({numbered[number]})" for number in fitting or numbered)
        raise InputError(f"--frame {name!r:.60} names no single frame. Choose from: {choices}.")
    if len(uses) >= MOST_MENTIONS:  # the frames are from a sample, but every passage is listed
        uses = corpus.uses(keyword, medium, dates, None)
    return (use.quote for use in frames.members(uses)[fitting[0] - 1])
