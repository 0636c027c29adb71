"""Share of attention: mentions per 10,000 words, and the ratio of two sides' rates."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from polarwatch.periods import Period
from polarwatch.results import Attention, Speech

PER_WORDS = 10_000
ANY_WORD = "*"  # in `Speech.incomplete`: posts were dropped, so the words are no fair sample
MIN_UNITS = 3  # that use the keyword, on each side, for an interval
# If this share of so many short records has a keyword, they were chosen for it.
FILTERED_SHARE, FILTERED_RECORDS, SHORT_RECORD_WORDS = 0.9, 20, 150

FILTERED = "the records were chosen by keyword"
UNCOUNTED = "some records were stored without word counts; ingest their files again"
DROPPED = "private posts were dropped before the keyword was defined as it is now"
SILENT = "a side has no records"
REASONS = UNCOUNTED, FILTERED, DROPPED, SILENT  # a row gives the first that holds for a side


@dataclass(frozen=True)
class _Rate:
    mentions: int
    words: int
    no_rate: str | None
    variance: float | None = None  # of the logarithm of the rate
    freedom: float = 0

    @property
    def value(self) -> float | None:
        return None if self.no_rate else PER_WORDS * self.mentions / self.words


def attention_by_period(
    medium: str,
    sides: Sequence[str],
    keywords: Collection[str],
    periods: Iterable[Period],
    speech_on: Callable[[date], Mapping[str, Speech]],
) -> Iterator[tuple[Period, Attention]]:
    """A row for each period, keyword and pair of sides of which at least one used the keyword.

    `speech_on` gives a day's counts by side. It is cached, so pass periods sorted by their end.
    """
    cached = lru_cache(maxsize=32)(speech_on)
    for period in periods:
        days = [cached(day) for day in period.days]
        said = {side: _Totals([day[side] for day in days if side in day]) for side in sides}
        label, rate = period.label, cache(_Totals.rate)  # a side's rate is the same in each pair
        for side_a, side_b in combinations(sides, 2):
            used = said[side_a].keywords | said[side_b].keywords
            for keyword in sorted(used.intersection(keywords)):
                a, b = rate(said[side_a], keyword), rate(said[side_b], keyword)
                ratio, low, high = _ratio(a, b)
                row = Attention(
                    *(keyword, medium, label, side_a, side_b),
                    mentions_a=a.mentions,
                    mentions_b=b.mentions,
                    words_a=a.words,
                    words_b=b.words,
                    rate_a=a.value,
                    rate_b=b.value,
                    ratio=ratio,
                    low=low,
                    high=high,
                    no_rate=next((why for why in REASONS if why in (a.no_rate, b.no_rate)), None),
                )
                yield period, row


def why_no_rates(
    days: Sequence[Mapping[str, Speech]], sides: Iterable[str]
) -> dict[str, str | None]:
    """For each side, why a word that is not watched has no rate on these days, if it has none."""
    said = {side: _Totals([day[side] for day in days if side in day]) for side in sides}
    return {side: totals.why_no_rate(ANY_WORD) for side, totals in said.items()}


class _Totals:
    """All that one side said in a period."""

    def __init__(self, days: Sequence[Speech]) -> None:
        self._days = days
        self.keywords = {keyword for day in days for keyword in day.mentions}
        self._units, self._words = _by_unit(day.words for day in days)
        self._total = int(self._words.sum())
        self._squares = float(self._words @ self._words)

    def rate(self, keyword: str) -> _Rate:
        """The variance is the jackknife's, which leaves out one unit at a time."""
        units, mentions = _by_unit(day.mentions.get(keyword, ()) for day in self._days)
        total, no_rate = int(mentions.sum()), self.why_no_rate(keyword)
        if no_rate or len(units) < MIN_UNITS:
            return _Rate(total, self._total, no_rate)
        words = self._words[np.searchsorted(self._units, units)]
        shifts = np.log1p(-mentions / total) - np.log1p(-words / self._total)
        # A unit without a mention shifts the logarithm by about its share of the words.
        others = (self._squares - words @ words) / self._total**2
        # Added exactly, as the order of the units depends on a database's pseudonyms.
        variance = (math.fsum(shifts**2) + float(others)) * (1 - 1 / len(self._units))
        effective_units = total**2 / float(mentions @ mentions)
        return _Rate(total, self._total, None, variance, max(effective_units - 1, 1))

    def why_no_rate(self, keyword: str) -> str | None:
        days = self._days
        records, matched = sum(day.records for day in days), sum(day.matched for day in days)
        are_short = records >= FILTERED_RECORDS and self._total <= SHORT_RECORD_WORDS * records
        if any(day.uncounted for day in days):
            return UNCOUNTED
        if any(day.filtered for day in days) or (are_short and matched >= FILTERED_SHARE * records):
            return FILTERED
        if any(keyword in day.incomplete for day in days):
            return DROPPED
        return None if self._total else SILENT


def _by_unit(days: Iterable[object]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Add up the days' (unit, count) pairs. The units come back sorted."""
    parts = [np.asarray(pairs, np.int64).reshape(-1, 2) for pairs in ((), *days)]
    units, counts = np.concatenate(parts).T
    distinct, positions = np.unique(units, return_inverse=True)
    return distinct, np.bincount(positions, counts, len(distinct)).astype(np.float64)


def _ratio(a: _Rate, b: _Rate) -> tuple[float | None, float | None, float | None]:
    """With a t interval on its logarithm, and Welch's degrees of freedom."""
    if a.value is None or not b.value:
        return None, None, None
    ratio = a.value / b.value
    if not (a.variance and b.variance):
        return ratio, None, None
    variance = a.variance + b.variance
    freedom = variance**2 / (a.variance**2 / a.freedom + b.variance**2 / b.freedom)
    factor = math.exp(stdtrit(freedom, 0.975) * math.sqrt(variance))
    return ratio, ratio / factor, ratio * factor
