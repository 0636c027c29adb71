"""What divides two sides, what one of them talks about far more, and what is new in that."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import combinations

import numpy as np
from scipy.special import ndtr

from polarwatch.analysis.attention import PER_WORDS
from polarwatch.analysis.corpus import Corpus
from polarwatch.analysis.sample import Sample
from polarwatch.analysis.terms import Terms, find_terms
from polarwatch.analysis.verdicts import SIGNIFICANCE_LEVEL
from polarwatch.analysis.vocabulary import MIN_TERM_UNITS, rank
from polarwatch.lexicon import is_general
from polarwatch.periods import ALWAYS, Period
from polarwatch.results import Term

FAR_MORE = 3  # times the rate
MEDIAN = 50  # as a percentile


@dataclass(frozen=True)
class Favoured:
    """A term that one side uses far more than the other. Rates are per 10,000 words."""

    term: str
    side: str
    rate: float
    other_rate: float
    units: int  # of its side that use it
    p_adjusted: float


@dataclass(frozen=True)
class NewlyDivided:
    now: Term
    before: Term | None  # None if it had too few uses to be measured


@dataclass(frozen=True)
class Discoveries:
    sample: Sample
    sides: tuple[str, str]
    terms: list[Term]  # all that could be measured, best first
    favoured: list[Favoured]  # empty if a side has no rates
    earlier: Period | None  # the days compared with; None if they have too little data
    newly_divided: list[NewlyDivided]

    @property
    def divided(self) -> list[Term]:
        return list(filter(is_divided, self.terms))


def is_divided(term: Term) -> bool:
    """Whether it is a subject that the sides use differently, and more so than most words."""
    stands_out = term.percentile is None or term.percentile >= MEDIAN
    return term.significant and not term.general and stands_out


def period_before(dates: Period) -> Period | None:
    """As long as the dates, or with no end to them all that is earlier."""
    if dates.first == ALWAYS.first:
        return None
    if dates.last == ALWAYS.last:
        return Period.between(ALWAYS.first, dates.first - timedelta(1))
    return dates.previous


def ranked_terms(corpus: Corpus, dates: Period, size: int | None) -> list[Term]:
    """Those of every medium and pair of sides in one list, best first."""
    terms = (
        one for medium in corpus.spans(dates) for one in corpus.vocabulary(medium, dates, size)
    )
    return sorted(terms, key=rank)


def discoveries(corpus: Corpus, dates: Period, size: int | None) -> Iterator[Discoveries]:
    """For each medium, and each pair of sides that both said something."""
    before = period_before(dates)
    for medium in corpus.spans(dates):
        sample, terms = corpus.sample(medium, dates, size), corpus.vocabulary(medium, dates, size)
        used, earlier, old_terms = find_terms(sample), None, []
        if before and any(map(is_divided, terms)):
            earlier = corpus.sample(medium, before, size)
            old_terms = corpus.vocabulary(medium, before, size)
        for sides in combinations([side for side, its in sample.texts.items() if its], 2):
            now, then = ([x for x in its if x.sides == sides] for its in (terms, old_terms))
            rated = not any(sample.no_rate[side] for side in sides)
            if not (earlier and any(one.percentile is not None for one in then)):
                compared, new = None, []
            else:
                compared, new = earlier.days, _newly_divided(now, then, sample, earlier)
            favoured = favoured_terms(used, sides) if rated else []
            yield Discoveries(sample, sides, now, favoured, compared, new)


def favoured_terms(terms: Terms, sides: tuple[str, str]) -> list[Favoured]:
    """By a score test of equal rates across units, with false discoveries controlled.

    The variance is the greater of the sandwich estimate and the one that the sides' shares of the
    words imply: either alone is too small for a rare term when one side says much more.
    """
    from scipy.stats import false_discovery_control

    units = [(side, unit) for side in sides for unit in terms.words[side]]
    places = {unit: place for place, unit in enumerate(units)}
    words = np.array([terms.words[side][unit] for side, unit in units], float)
    on_a = np.array([side == sides[0] for side, _ in units], bool)
    if on_a.all() or not on_a.any():
        return []
    share, tested = words[on_a].sum() / words.sum(), []
    for name, uses in terms.uses.items():
        by_unit = Counter(places[side, use.unit] for side in sides for use in uses[side])
        if len(by_unit) < MIN_TERM_UNITS or is_general(name):
            continue
        counts = np.zeros(len(units))
        counts[list(by_unit)] = list(by_unit.values())
        residuals = counts - words * counts.sum() / words.sum()
        squares = residuals**2
        variance = max(share * (1 - share) * squares.sum(), (on_a - share) ** 2 @ squares)
        z = residuals[on_a].sum() / np.sqrt(variance) if variance else 0
        own = on_a == (z > 0)
        rates = [PER_WORDS * float(counts[its].sum() / words[its].sum()) for its in (own, ~own)]
        tested.append((abs(z), name, sides[int(z <= 0)], rates, int(np.count_nonzero(counts[own]))))
    tested.sort(key=lambda row: (-row[0], row[1]))
    adjusted = false_discovery_control([2 * ndtr(-z) for z, *_ in tested]) if tested else []
    return [
        Favoured(name, side, rate, other_rate, users, float(p))
        for (_, name, side, (rate, other_rate), users), p in zip(tested, adjusted, strict=True)
        if p <= SIGNIFICANCE_LEVEL and rate >= FAR_MORE * other_rate
    ]


def _newly_divided(
    now: Sequence[Term], then: Sequence[Term], sample: Sample, earlier: Sample
) -> list[NewlyDivided]:
    """A discovery whose interval lies wholly above its last, or that was far less used before."""
    measured = {one.term: one for one in then}

    def is_new(term: Term) -> bool:
        if before := measured.get(term.term):
            return not before.significant and before.high < term.low
        return _rate(term, sample) >= FAR_MORE * _rate(term, earlier)

    return [NewlyDivided(x, measured.get(x.term)) for x in now if is_divided(x) and is_new(x)]


def _rate(term: Term, sample: Sample) -> float:
    """Counted in the texts themselves, since a phrase of one sample may be none in another."""
    texts = [one.text for side in term.sides for one in sample.texts[side]]
    pattern = re.compile(rf"(?<!\w){re.escape(term.term)}(?!\w)", re.IGNORECASE)
    return sum(len(pattern.findall(x)) for x in texts) / sum(len(x.split()) for x in texts)
