"""The vector of a mention: BERT's last layer, averaged over the keyword's word pieces."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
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
MENTIONS_PER_PASS = 4  # per window and forward pass; a GPU engine needs a maximum input size

# How far a backend may differ from fp32.
MIN_COSINE = 0.997
MAX_SP_ERROR = 0.003
MAX_DIVERGENCE_ERROR = 0.0002  # or 5% of the divergence, if that is more

_CLS, _SEP = 101, 102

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
        vectors = np.empty((len(passages), DIMENSIONS), np.float32)
        done = 0
        for part in in_parts(self._sums, passages):
            vectors[done : done + len(part)] = part / np.linalg.norm(part, axis=1, keepdims=True)
            done += len(part)
        if not np.isfinite(vectors).all():  # one NaN would corrupt a stored sum permanently
            raise FloatingPointError("The encoder gave a vector that is not finite")
        return vectors

    def _sums(self, passages: Sequence[Passage]) -> NDArray[np.float32]:
        """Mentions in the same window share one forward pass."""
        windows = [window(passage) for passage in passages]
        sharing = defaultdict(list)
        for index, (tokens, _) in enumerate(windows):
            sharing[tokens].append(index)
        runs = [
            (tokens, indices[start : start + MENTIONS_PER_PASS])
            for tokens, indices in sharing.items()
            for start in range(0, len(indices), MENTIONS_PER_PASS)
        ]
        texts = [_inputs(tokens, [windows[at][1] for at in indices]) for tokens, indices in runs]
        sums = np.empty((len(passages), DIMENSIONS), np.float32)
        for (_, indices), output in zip(runs, self.run(texts), strict=True):
            sums[indices] = output
        return sums


def load_encoder(backend: Backend = Backend.AUTO, stored: str | None = None) -> Encoder:
    """`stored` is the identity of existing vectors; `auto` picks a backend that matches it."""
    return Encoder(*load_runner(KEYWORD_NETWORK, backend, stored))


def window(passage: Passage) -> tuple[Tokens, list[int]]:
    """The tokens centred on the mention, and the positions of the keyword's pieces among them."""
    text = tokenizer().encode(passage.text, add_special_tokens=False)
    pieces = [
        position
        for position, (start, end) in enumerate(text.offsets)
        if start < passage.end and end > passage.start
    ]
    room = WINDOW - 2
    first = max(0, min((pieces[0] + pieces[-1] + 1 - room) // 2, len(text.ids) - room))
    kept = range(first, first + room)
    tokens = (_CLS, *text.ids[kept.start : kept.stop], _SEP)
    return tokens, [position - first + 1 for position in pieces if position in kept]


@cache
def tokenizer() -> Tokenizer:
    loaded = Tokenizer.from_file(str(BERT.file("tokenizer.json")))
    loaded.encode_special_tokens = True  # a "[SEP]" typed in a post is only text
    return loaded


def _inputs(tokens: Tokens, mentions: Sequence[Sequence[int]]) -> Arrays:
    most = max(map(len, mentions))
    return np.array(tokens), np.array([[*one, *[0] * (most - len(one))] for one in mentions])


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
    ((WINDOW,), (MENTIONS_PER_PASS, WINDOW)),
    _load,
    _calibration,
    _check,
)
