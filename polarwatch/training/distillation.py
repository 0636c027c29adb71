"""Harm and help labels for unlabelled text, from the base model's own entailment head."""

import re
import time
from collections.abc import Iterator, Sequence
from random import Random

import torch

from polarwatch.inference.regard.examples import Example, Label
from polarwatch.inference.regard.network import Encoder, base_weights, frozen_linear
from polarwatch.inference.regard.scorer import Scorer
from polarwatch.inference.regard.windows import CLS, SEP, padded, split
from polarwatch.training.labels import CLEAR

HYPOTHESES = (
    "{} harms someone.",
    "{} helps someone.",
    "{} is being harmed.",
    "{} is being helped.",
)
SENTENCE_PIECES = range(
    8, 33
)  # the teacher reads a sentence four times for each span, so only short ones are used
TOLERANCE = 0.25  # a difference in probability further than this from -1, 0 or 1 gives no label


class Teacher:
    def __init__(self) -> None:
        base = base_weights()
        self.encoder = Encoder(base)
        self.head = torch.nn.Sequential(
            frozen_linear(base, "pooler.dense"), torch.nn.GELU(), frozen_linear(base, "classifier")
        )

    def entailed(self, premise: str, hypotheses: Sequence[str]) -> list[float]:
        """The probability that the premise entails each hypothesis."""
        opening = [CLS, *split(premise).ids, SEP]
        ids = torch.from_numpy(padded([[*opening, *split(one).ids, SEP] for one in hypotheses]))
        first = self.encoder(ids)[-1][:, 0]
        probabilities: list[float] = self.head(first).softmax(1)[:, 0].tolist()
        return probabilities

    def label(self, text: str, start: int, end: int) -> Label:
        harms, helps, harmed, helped = self.entailed(
            text, [hypothesis.format(text[start:end]) for hypothesis in HYPOTHESES]
        )
        return Label(start, end, None, (None, _score(helps - harms), _score(helped - harmed)))


def _score(difference: float) -> float | None:
    return None if TOLERANCE < abs(difference) < 1 - TOLERANCE else round(CLEAR * difference, 3)


def distil(texts: Sequence[str], tagger: Scorer, minutes: float) -> Iterator[Example]:
    """Label the Characters that `tagger` finds in a random sample of the texts' sentences."""
    teacher = Teacher()
    sentences = sorted({one for text in texts for one in re.split(r"(?<=\w{3}[.?!])\s+", text)})
    Random(0).shuffle(sentences)
    deadline = time.monotonic() + minutes * 60
    for sentence in sentences:
        if time.monotonic() > deadline:
            return
        if len(split(sentence).ids) in SENTENCE_PIECES:
            labels = tuple(
                teacher.label(sentence, span.start, span.end)
                for span in tagger.score([sentence])[0]
                # A hypothesis cannot say which of two equal spans it means.
                if span.kind == "character" and sentence.lower().count(span.text.lower()) == 1
            )
            if labels:
                yield Example(sentence, labels)
