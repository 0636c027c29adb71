"""Measuring the regard model on the public sets."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from polarwatch.inference.regard.scorer import Scorer
from polarwatch.training.evaluation import (
    Array,
    Figure,
    own_figures,
    score_figures,
    scores,
    span_figures,
)
from polarwatch.training.labels import written_sentences
from recipes import public
from recipes.gum import gum

_THRESHOLDS = np.arange(-0.5, 0.51, 0.025)  # the candidates tried on dev


def macro_f1(truth: Array, guess: Array, thresholds: tuple[float, float]) -> float:
    """Over negative, neutral and positive, with the predictions split at two thresholds."""
    return float(f1_score(np.sign(truth), np.digitize(guess, thresholds) - 1, average="macro"))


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
    thresholds = max(combinations(_THRESHOLDS, 2), key=lambda pair: macro_f1(truth, guess, pair))
    for name, threshold in zip(("lower", "upper"), thresholds, strict=True):
        yield f"NewsMTSC dev: {name} threshold", float(threshold), len(truth)
    for part in ("rw", "mt"):
        truth, guess = pairs[f"{part}_{split}"]
        yield f"NewsMTSC {part} {split}: macro-F1", macro_f1(truth, guess, thresholds), len(truth)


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
