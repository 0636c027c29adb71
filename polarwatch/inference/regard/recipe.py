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


def written_source() -> Source:
    """Always in the mix: nothing else labels every span on every axis."""
    return Source("written", list(written_sentences("train")), 2800)


def distilled_source(examples: list[Example]) -> Source:
    if not examples:
        raise InputError("--distil: no short sentence with a character in it was labelled in time.")
    return Source("distilled", examples, min(len(examples), 500), weight=0.5)


def own_source(examples: list[Example], others: list[Source]) -> Source:
    """A lab's labels make up half of all that is drawn."""
    return Source("own", examples, sum(source.draws for source in others))


def public_sources(data: Path) -> list[Source]:
    """Draws are examples for each pass over NewsMTSC. Noisy or loosely mapped sets weigh less."""
    mentions = gum(data / "gum/open/train.conllu.gz", without=SHARE_ALIKE_GENRES)
    return [
        Source("newsmtsc", list(public.newsmtsc(data, "train")), 7800, weight=2, swaps=0.25),
        Source("gum", list(mentions), 4200, swaps=0.1),
        Source("semeval", _balanced(list(public.semeval(data))), 700),
        Source("event2mind", list(public.event2mind(data)), 700, weight=0.5),
        Source("tsa_md", list(public.tsa_md(data)), 300, weight=0.7),
        Source("geneva", list(public.geneva(data)), 250, weight=0.7),
        Source("narrative_frames", list(public.narrative_frames(data)), 120, weight=0.5),
        Source("litbank", list(public.litbank(data)), 150, swaps=0),
    ]


def _balanced(examples: list[Example]) -> list[Example]:
    """As many negative as neutral and positive, evenly spaced: most of SemEval is praise."""
    by_sign = defaultdict(list)
    for example in examples:
        by_sign[np.sign(example.labels[0].scores[0] or 0)].append(example)
    fewest = min(map(len, by_sign.values()))
    return [one for alike in by_sign.values() for one in alike[:: round(len(alike) / fewest)]]
