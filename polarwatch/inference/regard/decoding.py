"""From the network's outputs for each word piece to spans and their scores."""

import re
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from polarwatch.inference.regard.windows import Pieces

Kind = Literal["character", "topic"]
KINDS: tuple[Kind, Kind] = ("character", "topic")
AXES = ("oppose_advocate", "harmful_helpful", "victimized_aided")

# A piece's outputs: five tag logits, three scores before tanh, and its pooling logit.
TAGS, SCORES, POOLING, OUTPUTS = slice(0, 5), slice(5, 8), 8, 9
OUTSIDE = 0
BEGIN = {"character": 1, "topic": 3}  # BIO tags; each kind's inside tag is the next number

Outputs = NDArray[np.float32]  # (pieces, OUTPUTS)

# Alone, these name nothing, so they are no Topic. They may end one, as in "right thing".
EMPTY_WORDS = re.compile(
    r"(?:thing|lot|way|kind|sort|bit|other|one)s?"
    r"|(?:some|any|every|no)thing|stuff|latest|more|most|much",
    re.IGNORECASE,
)

_TRIMMED = re.compile(r"\w(.*[\w\u0300-\u036f])?[.%]?", re.DOTALL)
_SIGIL = re.compile(r"(?<!\w)[@#]")


def find_spans(pieces: Pieces, outputs: Outputs) -> list[tuple[int, int, Kind]]:
    """Start, end and kind of each span. A word has the tag of its first piece."""
    logits = outputs[[pieces.under(*word).start for word in pieces.words], TAGS]
    spans: list[tuple[int, int, Kind]] = []
    for (start, end), tag in zip(pieces.words, _best_tags(logits), strict=True):
        if tag in BEGIN.values():
            spans.append((start, end, KINDS[tag // 2]))
        elif tag != OUTSIDE:
            spans[-1] = (spans[-1][0], end, spans[-1][2])
    return spans


def tidy(text: str, start: int, end: int) -> tuple[int, int] | None:
    """Bounds without stray punctuation, but with a handle's @ or a hashtag's #. None if empty."""
    if not (trimmed := _TRIMMED.search(text, start, end)):
        return None
    start = trimmed.start()
    return start - bool(start and _SIGIL.match(text, start - 1)), trimmed.end()


def _best_tags(logits: Outputs) -> list[int]:
    """The likeliest valid BIO sequence: an inside tag only continues its own kind (Viterbi)."""
    best = [0.0, -np.inf, -np.inf, -np.inf, -np.inf]
    previous = []
    for row in logits.tolist():  # numpy is slow on five numbers at a time
        choices = [best.index(max(best))] * len(row)
        for begin in BEGIN.values():
            choices[begin + 1] = begin if best[begin] >= best[begin + 1] else begin + 1
        previous.append(choices)
        best = [best[choice] + logit for choice, logit in zip(choices, row, strict=True)]
    tags, tag = [], best.index(max(best))
    for choices in reversed(previous):
        tags.append(tag)
        tag = choices[tag]
    return tags[::-1]


def pool(outputs: Outputs) -> tuple[Kind, list[float]]:
    """The likelier kind and the three scores of the span that has these pieces."""
    weights = np.exp(outputs[:, POOLING] - outputs[:, POOLING].max())
    scores = np.tanh(weights @ outputs[:, SCORES] / weights.sum())
    last = outputs[-1]
    kind = max(KINDS, key=lambda kind: np.logaddexp(last[BEGIN[kind]], last[BEGIN[kind] + 1]))
    return kind, scores.tolist()
