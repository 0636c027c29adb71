"""From two sides' passages to the words that tell them apart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random

import torch

from polarwatch.inference.attribution.effort import Budget, Effort
from polarwatch.inference.attribution.evaluation import Evaluation, evaluate
from polarwatch.inference.attribution.examples import Split, example, split_by_unit, words_of
from polarwatch.inference.attribution.gradients import Ranking, rank_words
from polarwatch.inference.attribution.network import SideClassifier, masked_word_bert
from polarwatch.inference.attribution.training import adapt, fine_tune, fit_head, predict
from polarwatch.inference.backends.network import threads
from polarwatch.inference.hub import BERT
from polarwatch.records import Passage

MODEL = f"{BERT.name}@{BERT.revision[:12]} side-classifier-2"
MIN_UNITS = 50  # per side: a tenth are tested, and p < 0.01 needs five from each side

# The share of the budget by which each step must end. Testing and attribution have the rest.
ADAPTED_BY, HEAD_FITTED_BY, TUNED_BY = 0.08, 0.5, 0.55

Passages = Sequence[tuple[str, Passage]]  # each passage with its unit, and no repeats


@dataclass(frozen=True)
class Explanation:
    """Either a ranking, or the reason why there is none."""

    reason: str | None = None
    n_train: int | None = None
    n_test: int | None = None
    epochs_kept: int | None = None
    evaluation: Evaluation | None = None
    ranking: Ranking | None = None


def explain_sides(
    a: Passages, b: Passages, *, keywords: Iterable[str], effort: Effort, budget: Budget
) -> Explanation:
    """The same passages give the same result, unless the budget cuts a step short."""
    if (units := min(len({unit for unit, _ in side}) for side in (a, b))) < MIN_UNITS:
        return Explanation(f"a side has only {units} of the {MIN_UNITS} units that it needs")
    torch.set_num_threads(min(threads(), torch.get_num_threads()))
    examples = [example(True, *one) for one in a] + [example(False, *one) for one in b]
    split, random = split_by_unit(examples), Random(0)
    classifier, n_train, epochs_kept = _train(split, effort, budget, random)
    evaluation = evaluate(split.test, predict(classifier, split.test).tolist())
    result = Explanation(None, n_train, len(split.test), epochs_kept, evaluation)
    if not evaluation.beats_chance:
        return replace(result, reason="the classifier does not beat chance")
    out_of_time = partial(budget.is_past, 1)
    ranking = rank_words(classifier, examples, words_of(keywords), random, out_of_time)
    if not (ranking.words_a or ranking.words_b):
        cause = "the budget ran out" if out_of_time() else "no frequent word favours a side"
        return replace(result, reason=f"{cause} in attribution")
    return replace(result, ranking=ranking)


def _train(
    split: Split, effort: Effort, budget: Budget, random: Random
) -> tuple[SideClassifier, int, int]:
    model = masked_word_bert()
    classifier = SideClassifier(model, effort.layers)
    adapt(model, classifier.layers, split.train, random, partial(budget.is_past, ADAPTED_BY))
    n_train, loss = fit_head(classifier, split, random, partial(budget.is_past, HEAD_FITTED_BY))
    out_of_time = partial(budget.is_past, TUNED_BY)
    epochs_kept = fine_tune(classifier, split, loss, effort.epochs, random, out_of_time)
    return classifier, n_train, epochs_kept
