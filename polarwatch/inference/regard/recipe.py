"""The mix of data that the shipped weights were trained on."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from polarwatch.inference.regard import public
from polarwatch.inference.regard.examples import Example, written_sentences
from polarwatch.inference.regard.gum import gum
from polarwatch.inference.regard.training import Source
from polarwatch.records import InputError

SHARE_ALIKE_GENRES = ("bio", "voyage")  # their licence would pass to the weights


def written_sources() -> list[Source]:
    """Always in the mix: nothing else labels every span on every axis, or keeps groups level."""
    return [
        Source("written", list(written_sentences("train")), 11_000, twins=0.4),
        Source("groups", list(written_sentences("train", "groups")), 4000, swaps=1, twins=1),
    ]


def distilled_source(examples: list[Example]) -> Source:
    if not examples:
        raise InputError("--distil: no short sentence with a character in it was labelled in time.")
    return Source("distilled", examples, min(3 * len(examples), 1500), weight=0.5)


def own_source(examples: list[Example], others: list[Source]) -> Source:
    """A lab's labels make up half of all that is drawn."""
    return Source("own", examples, sum(source.draws for source in others))


def public_sources(data: Path) -> list[Source]:
    """Draws are examples in an hour on one core. Noisy or loosely mapped sets weigh less."""
    mentions = gum(data / "gum/open/train.conllu.gz", without=SHARE_ALIKE_GENRES)
    news = list(public.with_roles(public.newsmtsc(data, "train")))
    with_roles = [example for example in news if example.labels[-1].scores[0] is None]
    return [
        Source("newsmtsc", news, 7800, weight=2, swaps=0.25),
        Source("newsmtsc_roles", with_roles, 5400, weight=2, swaps=0.25),
        Source("gum", list(mentions), 9500, swaps=0.2, twins=0),
        Source("semeval", _balanced(list(public.semeval(data))), 1800, twins=0),
        Source("event2mind", list(public.event2mind(data)), 1400, weight=0.5),
        Source("tsa_md", list(public.tsa_md(data)), 670, weight=0.7),
        Source("geneva", list(public.geneva(data)), 700, weight=0.7),
        Source("narrative_frames", list(public.narrative_frames(data)), 300, weight=0.5),
        Source("litbank", list(public.litbank(data)), 600, swaps=0, twins=0),
    ]


def _balanced(examples: list[Example]) -> list[Example]:
    """As many negative as neutral and positive, evenly spaced: most of SemEval is praise."""
    by_sign = defaultdict(list)
    for example in examples:
        by_sign[np.sign(example.labels[0].scores[0] or 0)].append(example)
    fewest = min(map(len, by_sign.values()))
    return [one for alike in by_sign.values() for one in alike[:: round(len(alike) / fewest)]]
