"""The vector of a mention: BERT's last layer, averaged over the keyword's word pieces."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from polarwatch.inference.backends import RECIPES, Backend, load_runner
from polarwatch.inference.backends.batching import in_parts
from polarwatch.inference.backends.network import Arrays, Network, Runner
from polarwatch.inference.hub import BERT
from polarwatch.records import Passage

if TYPE_CHECKING:
    from torch import nn

DIMENSIONS = 768
WINDOW = 128  # tokens around a mention: a whole post, or half a minute of speech
# A forward pass sums this many rows of word pieces, as a GPU engine needs a maximum input size.
# That is enough for every word of a window. A longer mention takes several rows.
ROWS_PER_PASS, PIECES_PER_ROW = WINDOW, 8
ROW_STEP = 4  # beyond this, rows are padded to a multiple of it: OpenVINO keeps code for each shape

# How far a backend may differ from fp32.
MIN_COSINE = 0.997
MAX_SP_ERROR = 0.003
MAX_DIVERGENCE_ERROR = 0.0002  # or 5% of the divergence, if that is more

_CLS, _SEP = 101, 102
_ROOM = WINDOW - 2  # for a text's own tokens
_SENTENCE_END = re.compile(r"""[.?!]["'”’)]? """)

Tokens = tuple[int, ...]
Embed = Callable[[Sequence[Passage]], NDArray[np.float32]]


def encoder_identity(backend: Backend) -> str:
    """The model, precision and window. Vectors are comparable only under one identity."""
    return f"{BERT.name}@{BERT.revision[:12]} {RECIPES[backend]} window-{WINDOW}"


@dataclass(frozen=True)
class Encoder:
    backend: Backend
    run: Runner

    def embed(self, passages: Sequence[Passage]) -> NDArray[np.float32]:
        """Vectors of length 1, shape (passages, 768). Safe to call from several threads.

        In int8, a passage's vector is bit-identical whatever else is in the batch.
        """
        by_text = defaultdict(list)
        for index, passage in enumerate(passages):
            by_text[passage.text].append(index)
        vectors = np.zeros((len(passages), DIMENSIONS), np.float32)

        def fill(texts: Sequence[str]) -> None:
            own = [index for text in texts for index in by_text[text]]
            sums = self._sums([passages[index] for index in own])
            vectors[own] = sums / np.linalg.norm(sums, axis=1, keepdims=True)

        list(in_parts(fill, list(by_text)))
        if not np.isfinite(vectors).all():  # one NaN would corrupt a stored sum permanently
            raise FloatingPointError("The encoder gave a vector that is not finite")
        return vectors

    def _sums(self, passages: Sequence[Passage]) -> NDArray[np.float32]:
        """Mentions in the same window share one forward pass."""
        sharing = defaultdict(list)
        for index, (tokens, pieces) in enumerate(map(window, passages)):
            for start in range(0, len(pieces), PIECES_PER_ROW):
                sharing[tokens].append((index, pieces[start : start + PIECES_PER_ROW]))
        runs = [
            (tokens, rows[start : start + ROWS_PER_PASS])
            for tokens, rows in sharing.items()
            for start in range(0, len(rows), ROWS_PER_PASS)
        ]
        texts = [_inputs(tokens, [pieces for _, pieces in rows]) for tokens, rows in runs]
        sums = np.zeros((len(passages), DIMENSIONS), np.float32)
        for (_, rows), output in zip(runs, self.run(texts), strict=True):
            for (index, _), row in zip(rows, output[: len(rows)], strict=True):
                sums[index] += row
        return sums


def embed_groups(embed: Embed, groups: Sequence[Sequence[Passage]]) -> list[NDArray[np.float32]]:
    """Each group's vectors. Work that is sliced by group never reads a group's text twice."""
    vectors = embed([passage for group in groups for passage in group])
    return np.split(vectors, np.cumsum([len(group) for group in groups]))[:-1]


def load_encoder(backend: Backend = Backend.AUTO, stored: str | None = None) -> Encoder:
    """`stored` is the identity of existing vectors; `auto` picks a backend that matches it."""
    return Encoder(*load_runner(KEYWORD_NETWORK, backend, stored))


def window(passage: Passage) -> tuple[Tokens, list[int]]:
    """The tokens centred on the mention, and the positions of the keyword's pieces among them."""
    ids, offsets = _tokenized(passage.text)
    pieces = [
        position
        for position, (start, end) in enumerate(offsets)
        if start < passage.end and end > passage.start
    ]
    first = max(0, min((pieces[0] + pieces[-1] + 1 - _ROOM) // 2, len(ids) - _ROOM))
    kept = range(first, first + _ROOM)
    tokens = (_CLS, *ids[kept.start : kept.stop], _SEP)
    return tokens, [position - first + 1 for position in pieces if position in kept]


def in_windows(text: str) -> list[str]:
    """The text in parts that each fit one window, cut after a sentence or else after a word."""
    starts = [start for start, _ in _tokenized(text)[1]]
    parts, begin = [], 0
    while (beyond := bisect_left(starts, begin) + _ROOM) < len(starts):
        half, limit = starts[beyond - _ROOM // 2], starts[beyond]
        ends = [found.end() for found in _SENTENCE_END.finditer(text, half, limit)]
        end = ends[-1] if ends else text.rfind(" ", half, limit) + 1 or max(limit, begin + 1)
        parts.append(text[begin:end].strip())
        begin = end
    return [*parts, text[begin:].strip()]


@lru_cache(maxsize=8)  # the mentions of one text come one after the other
def _tokenized(text: str) -> tuple[list[int], list[tuple[int, int]]]:
    encoded = tokenizer().encode(text, add_special_tokens=False)
    return encoded.ids, encoded.offsets


@cache
def tokenizer() -> Tokenizer:
    loaded = Tokenizer.from_file(str(BERT.file("tokenizer.json")))
    loaded.encode_special_tokens = True  # a "[SEP]" typed in a post is only text
    return loaded


def _inputs(tokens: Tokens, mentions: Sequence[Sequence[int]]) -> Arrays:
    rows = len(mentions) + (-len(mentions) % ROW_STEP if len(mentions) > ROW_STEP else 0)
    picks = np.zeros((rows, max(map(len, mentions))), np.int64)
    for row, pieces in enumerate(mentions):
        picks[row, : len(pieces)] = pieces
    return np.array(tokens), picks


def sample_passages(name: str) -> list[Passage]:
    """Invented passages that ship with the package, one a line, the keyword in brackets."""
    lines = (files(__package__) / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [
        Passage(line.replace("[", "").replace("]", ""), line.index("["), line.index("]") - 1)
        for line in lines
    ]


def accuracy_failure(
    vectors: NDArray[np.float32], reference: NDArray[np.float32], on_side_a: NDArray[np.bool_]
) -> str | None:
    """Why `vectors` are too far from the fp32 `reference`, or None. Each mention is a unit."""

    def scores(rows: NDArray[np.float32]) -> tuple[float, float]:
        a, b = rows[on_side_a].astype(float), rows[~on_side_a].astype(float)
        sp = 1 - a.mean(axis=0) @ b.mean(axis=0)
        spreads = [1 - (x @ x.T)[np.triu_indices(len(x), 1)].mean() for x in (a, b)]
        return float(sp), float(sp - np.mean(spreads))

    cosine = (vectors * reference).sum(axis=1).mean()
    (sp, divergence), (true_sp, true_divergence) = scores(vectors), scores(reference)
    if not cosine >= MIN_COSINE:
        return f"its mean cosine to fp32 is {cosine:.4f}, below {MIN_COSINE}"
    if abs(sp - true_sp) > MAX_SP_ERROR:
        return f"it gives sp {sp:.4f} where fp32 gives {true_sp:.4f}"
    if abs(divergence - true_divergence) > max(MAX_DIVERGENCE_ERROR, 0.05 * abs(true_divergence)):
        return f"it gives divergence {divergence:.5f} where fp32 gives {true_divergence:.5f}"
    return None


def _load() -> "nn.Module":
    from polarwatch.inference.bert import KeywordBert

    return KeywordBert().eval()


def _calibration() -> list[Arrays]:
    """Inputs for int8 calibration, with all of a passage's tokens selected."""
    windows = [window(passage)[0] for passage in sample_passages("calibration")]
    return [_inputs(tokens, [range(1, len(tokens) - 1)]) for tokens in windows]


def _check(candidate: Runner, reference: Runner) -> str | None:
    passages = sample_passages("self_check")
    vectors, exact = (Encoder(Backend.AUTO, run).embed(passages) for run in (candidate, reference))
    return accuracy_failure(vectors, exact, on_side_a=np.arange(len(passages)) < len(passages) / 2)


KEYWORD_NETWORK = Network(
    f"keywords-{BERT.revision[:12]}",
    ((WINDOW,), (ROWS_PER_PASS, PIECES_PER_ROW)),
    _load,
    _calibration,
    _check,
)
