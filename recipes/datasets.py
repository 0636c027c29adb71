"""The mix of public sets and labelled passages that the shipped weights were trained on."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from polarwatch.inference.regard.examples import Example
from polarwatch.training.datasets import Dataset
from recipes import public
from recipes.gum import gum
from recipes.passages import training_passages

SHARE_ALIKE_GENRES = ("bio", "voyage")  # their licence would pass to the weights


def public_datasets(data: Path) -> list[Dataset]:
    """`draws` is about the examples seen per core-hour. Noisier sets have a lower `weight`."""
    mentions = gum(data / "gum/open/train.conllu.gz", without=SHARE_ALIKE_GENRES)
    news = list(public.with_roles(public.newsmtsc(data, "train")))
    with_roles = [example for example in news if example.labels[-1].scores[0] is None]
    return [
        Dataset("newsmtsc", news, 7800, weight=2, swaps=0.25),
        Dataset("newsmtsc_roles", with_roles, 5400, weight=2, swaps=0.25),
        Dataset("gum", list(mentions), 9500, swaps=0.2, twins=0),
        Dataset("semeval", _balanced(list(public.semeval(data))), 1800, twins=0),
        Dataset("event2mind", list(public.event2mind(data)), 1400, weight=0.5),
        Dataset("tsa_md", list(public.tsa_md(data)), 670, weight=0.7),
        Dataset("geneva", list(public.geneva(data)), 700, weight=0.7),
        Dataset("narrative_frames", list(public.narrative_frames(data)), 300, weight=0.5),
        Dataset("litbank", list(public.litbank(data)), 600, swaps=0, twins=0),
    ]


def passage_dataset(corpora: Path) -> Dataset:
    return Dataset("passages", list(training_passages(corpora)), 26_000, weight=2, twins=0.35)


def _balanced(examples: list[Example]) -> list[Example]:
    """As many negative as neutral and positive, evenly sampled: SemEval is mostly positive."""
    by_sign = defaultdict(list)
    for example in examples:
        by_sign[np.sign(example.labels[0].scores[0] or 0)].append(example)
    fewest = min(map(len, by_sign.values()))
    return [one for alike in by_sign.values() for one in alike[:: round(len(alike) / fewest)]]
