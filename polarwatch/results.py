"""The rows that `analyze` gives and the monitor stores, and the counts behind the rates."""

from collections.abc import Container
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Score:
    """One keyword's polarization in one period. What there is too little data for is None."""

    keyword: str
    medium: str
    period: str
    side_a: str
    side_b: str
    n_a: int
    n_b: int
    sp: float | None = None  # needs a mention a side
    divergence: float | None = None  # two units a side
    low: float | None = None  # three units a side
    high: float | None = None
    p_value: float | None = None  # two units a side
    units_a: int | None = None  # None only if it was sealed before units were stored
    units_b: int | None = None
    rate_a: float | None = None  # as in `Attention`
    rate_b: float | None = None
    separation: float | None = None  # three units a side
    unit_kind: str | None = None  # accounts, show-days, pages, hours, or mixed


@dataclass(frozen=True)
class Attention:
    """How much each side used one keyword in one period. Repeats count, as mentions and words."""

    keyword: str
    medium: str
    period: str
    side_a: str
    side_b: str
    mentions_a: int
    mentions_b: int
    words_a: int  # all that the side said
    words_b: int
    rate_a: float | None  # mentions per 10,000 words
    rate_b: float | None
    ratio: float | None  # of rate_a to rate_b
    low: float | None  # its 95% interval
    high: float | None
    no_rate: str | None  # why a side has no rate


@dataclass(frozen=True)
class Term:
    """A word, phrase or name that two sides both use, measured in a sample of what they said."""

    term: str
    medium: str
    side_a: str
    side_b: str
    n_a: int  # uses in the sample
    n_b: int
    rate_a: float | None  # per 10,000 words of the sample; None where `Attention` has no rate
    rate_b: float | None
    divergence: float
    low: float
    high: float
    percentile: float | None  # among the ordinary words, if there are enough
    p_adjusted: float  # the permutation test's, adjusted over the terms of these sides
    significant: bool
    units_a: int
    units_b: int
    score: float  # what terms are ranked by: the divergence, shrunk toward the median
    general: bool  # a word that fits any subject, such as "important" or "help"

    @property
    def sides(self) -> tuple[str, str]:
        return self.side_a, self.side_b


@dataclass
class Speech:
    """All that one side said on one day. Counts are (unit, count) pairs, with a hash as unit."""

    records: int = 0
    matched: int = 0  # the records that have a mention
    filtered: int = 0  # the records that were chosen for their words
    uncounted: int = 0  # the records that were stored without a word count
    incomplete: Container[str] = ()  # the keywords that dropped posts may have held
    words: Any = field(default_factory=list)
    mentions: dict[str, list[tuple[int, int]]] = field(default_factory=dict)  # by keyword


@dataclass(frozen=True, slots=True)
class Quote:
    """A passage in its author's words. `text[start:end]` is the word that it was chosen for."""

    side: str
    time: datetime
    speaker: str  # a show, a public account or a source; a private person is never named
    url: str | None
    text: str
    start: int
    end: int
