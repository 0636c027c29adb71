"""Measuring a scorer, on a lab's own labels and on public sets."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import f1_score, r2_score, roc_auc_score

from polarwatch.inference.regard import public
from polarwatch.inference.regard.decoding import AXES, KINDS
from polarwatch.inference.regard.examples import Example, written_sentences
from polarwatch.inference.regard.gum import gum
from polarwatch.inference.regard.scorer import Scorer

Array = NDArray[np.float64]
Figure = tuple[str, float, int]  # what was measured, its value, and on how many spans

_CUTS = np.arange(-0.5, 0.51, 0.025)  # the thresholds tried on dev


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
    """On the labelled bounds, so that the tagger's mistakes do not count."""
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


def macro_f1(truth: Array, guess: Array, cuts: tuple[float, float]) -> float:
    """Over negative, neutral and positive, with the predictions cut at two thresholds."""
    return float(f1_score(np.sign(truth), np.digitize(guess, cuts) - 1, average="macro"))


def public_figures(scorer: Scorer, data: Path, split: Literal["dev", "test"]) -> Iterator[Figure]:
    """Choose between models on "dev"; only "test" reads the sets that are for evaluation only."""
    yield from _named("model-labelled dev", own_figures(scorer, list(written_sentences("dev"))))
    yield from _newsmtsc(scorer, data, split)
    yield from _named(
        f"GUM {split}", span_figures(scorer, gum(data / f"gum/open/{split}.conllu.gz"))
    )
    if split == "test":
        other_genres = gum(data / "gum/evaluation_only/test.conllu.gz")
        yield from _named("GUM test, other genres", span_figures(scorer, other_genres))
        yield from _named("DimStance test", score_figures(scorer, public.dimstance(data, "test")))
        yield from _moral_events(scorer, data)
        yield _hatecheck(scorer, data)


def _named(name: str, figures: Iterable[Figure]) -> Iterator[Figure]:
    return ((f"{name}: {measure}", value, count) for measure, value, count in figures)


def _newsmtsc(scorer: Scorer, data: Path, split: str) -> Iterator[Figure]:
    """One pair of thresholds, the best on both dev sets together, serves both test sets."""
    pairs = {
        name: np.stack(scores(scorer, public.newsmtsc(data, name)))[:, :, 0]
        for name in {"rw_dev", "mt_dev", f"rw_{split}", f"mt_{split}"}
    }
    truth, guess = np.hstack([pairs["rw_dev"], pairs["mt_dev"]])
    cuts = max(combinations(_CUTS, 2), key=lambda cuts: macro_f1(truth, guess, cuts))
    for name, cut in zip(("lower", "upper"), cuts, strict=True):
        yield f"NewsMTSC dev: {name} threshold", float(cut), len(truth)
    for part in ("rw", "mt"):
        truth, guess = pairs[f"{part}_{split}"]
        yield f"NewsMTSC {part} {split}: macro-F1", macro_f1(truth, guess, cuts), len(truth)


def _moral_events(scorer: Scorer, data: Path) -> Iterator[Figure]:
    labelled, predicted = scores(scorer, public.moral_events(data))
    for role, axis in (("agents", 1), ("patients", 2)):
        known = ~np.isnan(labelled[:, axis])
        area = roc_auc_score(labelled[known, axis] > 0, predicted[known, axis])
        yield f"MoralEvents {role}: AUC", float(area), int(known.sum())


def _hatecheck(scorer: Scorer, data: Path) -> Figure:
    templates = list(public.hatecheck(data))
    _, predicted = scores(scorer, (case for cases in templates for case in cases))
    deviations = predicted[:, 0].reshape(len(templates), -1).std(axis=1, ddof=1)
    return "HateCheck: mean SD across groups", float(deviations.mean()), len(predicted)
