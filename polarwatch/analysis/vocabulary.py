"""The divergence of every term that two sides share, and where a divergence stands among them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.attention import PER_WORDS
from polarwatch.analysis.polarization import (
    PERMUTATIONS,
    SEED,
    Floats,
    Units,
    Variance,
    divergence,
    interval,
    permuted_divergences,
    sampling_variance,
)
from polarwatch.analysis.sample import Sample
from polarwatch.analysis.terms import Terms, Usage, find_terms
from polarwatch.analysis.verdicts import SIGNIFICANCE_LEVEL
from polarwatch.lexicon import is_general
from polarwatch.records import Passage
from polarwatch.results import Term

METHOD = 1  # raise it in a release that gives a sample other terms, so that stored ones are renewed
MIN_TERM_UNITS = 8  # a side, for a term to be measured
MIN_ORDINARY_UNITS = 12  # a side, for it to be a yardstick: thinner ones would add their noise
MIN_ORDINARY_WORDS = 20  # for a percentile, and for a median to shrink toward
# The prior's standard deviation, as a share of the one seen between terms. That one is swollen by
# words with two senses, which would otherwise lead the list from a dozen uses.
SUBJECT_PRIOR, GENERAL_PRIOR = 1 / 3, 1 / 9
_ENOUGH_EXCEEDING = 10  # permutations, after which a p-value is known well enough

# Takes the passages of each of some texts, and gives each text's vectors.
EmbedTexts = Callable[[Sequence[Sequence[Passage]]], Sequence[NDArray[np.float32]]]


def measure_vocabulary(sample: Sample, embed: EmbedTexts) -> list[Term]:
    """For each pair of sides in turn, its terms, best first. Each text is embedded once."""
    return measure_terms(sample, find_terms(sample), embed)


def measure_terms(sample: Sample, terms: Terms, embed: EmbedTexts) -> list[Term]:
    shared = {pair: _shared(terms, *pair) for pair in combinations(sample.texts, 2)}
    by_text = defaultdict[str, dict[Passage, None]](dict)
    for pair, names in shared.items():
        for passage in (use.passage for x in names for side in pair for use in terms.uses[x][side]):
            by_text[passage.text][passage] = None
    groups = [list(by_text[text]) for text in sorted(by_text, key=len)]  # which fills the batches
    vectors = {
        passage: vector
        for group, its in zip(groups, embed(groups) if groups else (), strict=True)
        for passage, vector in zip(group, its, strict=True)
    }

    def units(uses: Iterable[Usage]) -> Units:
        return Units.gather((str(use.unit), 1.0, vectors[use.passage]) for use in uses)

    found = []
    for (side_a, side_b), names in shared.items():

        def sides_of(name: str, a: str = side_a, b: str = side_b) -> tuple[Units, Units]:
            return units(terms.uses[name][a]), units(terms.uses[name][b])

        words = [None if sample.no_rate[x] else terms.words[x].total() for x in (side_a, side_b)]
        found += _measure(names, sides_of, (sample.medium, side_a, side_b), words) if names else []
    return found


def rank(term: Term) -> tuple[object, ...]:
    """The key that sorts terms best first."""
    return -term.score, term.term


def ordinary(terms: Iterable[Term], side_a: str, side_b: str) -> list[Term]:
    """The terms of one medium that are the yardstick for a pair of sides."""
    pair = {side_a, side_b}
    return [
        one
        for one in terms
        if {one.side_a, one.side_b} == pair and min(one.units_a, one.units_b) >= MIN_ORDINARY_UNITS
    ]


def percentile(terms: Iterable[Term], side_a: str, side_b: str, divergence: float) -> float | None:
    """The percentage of ordinary words with a smaller divergence. None if they are too few."""
    return _percentile([one.divergence for one in ordinary(terms, side_a, side_b)], divergence)


def _percentile(yardstick: Sequence[float], value: float) -> float | None:
    if len(yardstick) < MIN_ORDINARY_WORDS:
        return None
    return 100 * sum(one < value for one in yardstick) / len(yardstick)


def _shared(terms: Terms, *sides: str) -> list[str]:
    return sorted(
        name
        for name, uses in terms.uses.items()
        if all(len({use.unit for use in uses[side]}) >= MIN_TERM_UNITS for side in sides)
    )


@dataclass(frozen=True)
class _Estimate:
    n: tuple[int, int]
    units: tuple[int, int]
    divergence: float
    variance: Variance

    @classmethod
    def of(cls, a: Units, b: Units) -> Self:
        n = int(a.counts.sum()), int(b.counts.sum())
        return cls(n, (len(a), len(b)), divergence(a, b), sampling_variance(a, b))


def _measure(
    names: Sequence[str],
    sides_of: Callable[[str], tuple[Units, Units]],
    subject: tuple[str, str, str],
    words: Sequence[int | None],
) -> list[Term]:
    """The units' sums are made twice over, so that only one term's are held at a time."""
    from scipy.stats import false_discovery_control

    estimates = [_Estimate.of(*sides_of(name)) for name in names]
    yardstick = [one.divergence for one in estimates if min(one.units) >= MIN_ORDINARY_UNITS]
    median = max(0, float(np.median(yardstick))) if len(yardstick) >= MIN_ORDINARY_WORDS else 0
    intervals, p_values = [], []
    for name, estimate in zip(names, estimates, strict=True):
        a, b = sides_of(name)
        permuted = permuted_divergences(a, b)
        intervals.append(interval(a, b, permuted))
        p_values.append(_p_value(a, b, permuted, estimate.divergence, len(names)))
    adjusted, scores = false_discovery_control(p_values), _shrunk(names, estimates, median)
    terms = [
        Term(
            *(name, *subject),
            n_a=one.n[0],
            n_b=one.n[1],
            rate_a=PER_WORDS * one.n[0] / words[0] if words[0] else None,
            rate_b=PER_WORDS * one.n[1] / words[1] if words[1] else None,
            divergence=one.divergence,
            low=low,
            high=high,
            percentile=_percentile(yardstick, one.divergence),
            p_adjusted=float(p),
            significant=bool(p <= SIGNIFICANCE_LEVEL and low > 0),
            units_a=one.units[0],
            units_b=one.units[1],
            score=float(score),
            general=is_general(name),
        )
        for name, one, (low, high), p, score in zip(
            names, estimates, intervals, adjusted, scores, strict=True
        )
    ]
    return sorted(terms, key=rank)


def _p_value(a: Units, b: Units, permuted: Floats, observed: float, tests: int) -> float:
    """Permute on while it may be small enough to be the only discovery among this many tests."""
    random, exceeding, done = np.random.default_rng(SEED), int((permuted >= observed).sum()), 0

    def reordered(side: Units) -> Units:
        """The permutations are seeded, so it takes another order of the units to get new ones."""
        order = random.permutation(len(side))
        return Units(side.counts[order], side.sums[order])

    while (done := done + PERMUTATIONS) < 2 * tests / SIGNIFICANCE_LEVEL:
        if exceeding >= _ENOUGH_EXCEEDING:
            break
        exceeding += int((permuted_divergences(reordered(a), reordered(b)) >= observed).sum())
    return (exceeding + 1) / (done + 1)


def _shrunk(names: Sequence[str], estimates: Sequence[_Estimate], median: float) -> Floats:
    """Each divergence moves toward the median by the share of its variance that is noise."""
    values = np.array([one.divergence for one in estimates])
    noise = np.array([one.variance.at(median) for one in estimates]) + 1e-12
    between = max(float(np.average((values - median) ** 2 - noise, weights=1 / noise)), 1e-8)
    shares = [GENERAL_PRIOR if is_general(name) else SUBJECT_PRIOR for name in names]
    prior = between * np.square(shares)
    return np.asarray(median + (values - median) * prior / (prior + noise))
