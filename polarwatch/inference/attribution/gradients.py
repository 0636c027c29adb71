"""Integrated Gradients, and the words that they put on each side."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean

import torch
from captum.attr import IntegratedGradients  # type: ignore[import-untyped]
from torch import Tensor

from polarwatch.inference.attribution.examples import Example
from polarwatch.inference.attribution.network import SideClassifier, token_ids

STEPS = (8, 16, 32, 64)  # of Gauss-Legendre quadrature; tried in order until within TOLERANCE
TOLERANCE = 0.05  # completeness error, as a share of max(1, change in log-odds)
FREQUENT_SHARE = 0.05  # of the vocabulary: the paper ranks words above the 95th percentile
MIN_FREQUENT_WORDS = 200  # in a small vocabulary that share holds only stop words
MIN_UNITS = 3  # in which a word must have been attributed, for its mean to be ranked
MAX_UNITS = 30  # more units hardly change that mean
TOP = 10

Ranked = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Ranking:
    words_a: Ranked  # each with its mean attribution, in log-odds toward its side
    words_b: Ranked
    passages: int
    worst_error: float | None  # of completeness, among those passages


def average_piece(classifier: SideClassifier, examples: Sequence[Example]) -> Tensor:
    """The mean embedding of the passages' word pieces.

    As a baseline it lies nearer to real text than [MASK], [PAD] or zeros do, so the integral
    needs fewer steps, and less of the log-odds goes to words merely for being words.
    """
    pieces = torch.tensor([token for one in examples for token in one.tokens[1:-1]])
    table: Tensor = classifier.embeddings.word_embeddings.weight.detach()
    return pieces.bincount(minlength=len(table)).float() @ table / len(pieces)


def attribute(
    classifier: SideClassifier, one: Example, baseline: Tensor
) -> tuple[list[float], float]:
    """Each token's contribution to the log-odds, and the completeness error.

    The path starts with every piece's embedding set to `baseline`. The log-odds at that point
    is spread evenly over the pieces; leaving it out would bias all words toward one side.
    """
    with torch.no_grad():
        pieces = classifier.embeddings.word_embeddings(token_ids([one, one]))
        pieces[0, 1:-1] = baseline
        ends = classifier.embeddings(inputs_embeds=pieces)
        start, end = classifier(ends).tolist()
    for steps in STEPS:
        parts = IntegratedGradients(classifier).attribute(
            ends[1:], ends[:1], n_steps=steps, internal_batch_size=STEPS[0]
        )
        by_token = parts[0].sum(dim=-1).detach()
        error = abs(float(by_token.sum()) - (end - start)) / max(1, abs(end - start))
        if error <= TOLERANCE:
            break
    by_token[1:-1] += start / (len(by_token) - 2)
    return by_token.tolist(), error


def rank_words(
    classifier: SideClassifier,
    examples: Sequence[Example],
    leave_out: Collection[str],
    random: Random,
    out_of_time: Callable[[], bool],
) -> Ranking:
    """Rank frequent words by their attribution: the mean over units of each unit's mean.

    Attribution is expensive, so passages are picked in rounds that give each word one more unit.
    A passage whose completeness error stays above TOLERANCE is not used.
    """
    classifier.requires_grad_(False)
    baseline = average_piece(classifier, examples)
    uses = _frequent_words(random.sample(examples, len(examples)), leave_out)
    untried = {word: iter(found) for word, found in reversed(uses.items())}  # the rarest first
    parts: dict[str, dict[str, list[float]]] = {word: defaultdict(list) for word in uses}
    errors: dict[Example, float] = {}
    rounds = ((wanted, word) for wanted in range(1, MAX_UNITS + 1) for word in untried)
    for wanted, word in rounds:
        if out_of_time():
            break
        fresh = (one for one in untried[word] if one not in errors and one.unit not in parts[word])
        if len(parts[word]) < wanted and (one := next(fresh, None)):
            by_token, errors[one] = attribute(classifier, one, baseline)
            for other, pieces in one.words:
                if other in parts and errors[one] <= TOLERANCE:
                    parts[other][one.unit].append(sum(by_token[pieces.start : pieces.stop]))
    means = {
        word: fmean(map(fmean, by_unit.values()))
        for word, by_unit in parts.items()
        if len(by_unit) >= MIN_UNITS
    }
    complete = [error for error in errors.values() if error <= TOLERANCE]
    a, b = (_best(means, uses, examples, on_side_a) for on_side_a in (True, False))
    return Ranking(a, b, len(complete), max(complete, default=None))


def _frequent_words(
    examples: Sequence[Example], leave_out: Collection[str]
) -> dict[str, list[Example]]:
    """The words that most units use, commonest first, each with the passages that use it."""
    uses = defaultdict(list)
    for one in examples:
        for word in one.vocabulary.difference(leave_out):
            uses[word].append(one)
    units = {word: len({one.unit for one in found}) for word, found in uses.items()}
    kept = max(MIN_FREQUENT_WORDS, round(FREQUENT_SHARE * len(uses)))
    return {word: uses[word] for word in sorted(uses, key=lambda w: (-units[w], w))[:kept]}


def _best(
    means: dict[str, float],
    uses: dict[str, list[Example]],
    examples: Sequence[Example],
    on_side_a: bool,
) -> Ranked:
    """A side's top words, skipping any that it uses no more often than the other side."""
    passages = Counter(one.on_side_a for one in examples)
    ranked = []
    for word, mean in means.items():
        score, users = mean if on_side_a else -mean, Counter(one.on_side_a for one in uses[word])
        own, other = (users[side] / passages[side] for side in (on_side_a, not on_side_a))
        if score > 0 and own > other:
            ranked.append((word, score))
    return tuple(sorted(ranked, key=lambda pair: (-pair[1], pair[0]))[:TOP])
