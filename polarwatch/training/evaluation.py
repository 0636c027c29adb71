"""Measuring the regard model on labelled spans."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import r2_score

from polarwatch.inference.regard.decoding import AXES, KINDS
from polarwatch.inference.regard.examples import Example
from polarwatch.inference.regard.scorer import Scorer

Array = NDArray[np.float64]
Figure = tuple[str, float, int]  # what was measured, its value, and on how many spans


def scores(scorer: Scorer, examples: Iterable[Example]) -> tuple[Array, Array]:
    """Labelled and predicted scores, both (spans, 3). An unknown label is NaN."""
    listed = list(examples)
    predicted = scorer.raw_scores(
        [example.text for example in listed],
        [[(label.start, label.end) for label in example.labels] for example in listed],
    )
    return (
        np.array([label.scores for example in listed for label in example.labels], float),
        np.array([[getattr(span, axis) for axis in AXES] for one in predicted for span in one]),
    )


def span_figures(scorer: Scorer, examples: Iterable[Example]) -> Iterator[Figure]:
    """Strict F1: a span counts only with the right kind and both bounds right."""
    complete = [example for example in examples if example.complete]
    found = scorer.score([example.text for example in complete])
    for kind in KINDS:
        hits = labelled = predicted = 0
        for example, spans in zip(complete, found, strict=True):
            truth = {(label.start, label.end) for label in example.labels if label.kind == kind}
            guess = {(span.start, span.end) for span in spans if span.kind == kind}
            hits += len(truth & guess)
            labelled += len(truth)
            predicted += len(guess)
        if labelled:
            yield f"{kind} span F1", 2 * hits / (labelled + predicted), labelled


def score_figures(scorer: Scorer, examples: Iterable[Example]) -> Iterator[Figure]:
    """Each axis's error and fit. It scores the labelled bounds, so tagging errors do not count."""
    labelled, predicted = scores(scorer, examples)
    for axis, truth, guess in zip(AXES, labelled.T, predicted.T, strict=True):
        known = ~np.isnan(truth)
        truth, guess = truth[known], guess[known]
        if len(truth):
            yield f"{axis} RMSE", float(np.sqrt(np.mean((truth - guess) ** 2))), len(truth)
        if len(set(truth)) > 1 and len(set(guess)) > 1:
            yield f"{axis} Pearson", float(np.corrcoef(truth, guess)[0, 1]), len(truth)
            yield f"{axis} R2", float(r2_score(truth, guess)), len(truth)


def own_figures(scorer: Scorer, examples: Sequence[Example]) -> Iterator[Figure]:
    yield from span_figures(scorer, examples)
    yield from score_figures(scorer, examples)
