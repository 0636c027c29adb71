"""The vector of a mention: BERT's last layer, averaged over the keyword's word pieces."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from polarwatch.inference.backends import RECIPES, Backend, load_runner
from polarwatch.inference.backends.network import Arrays, Network, Runner
from polarwatch.inference.hub import BERT
from polarwatch.records import Passage

if TYPE_CHECKING:
    from torch import nn

DIMENSIONS = 768
WINDOW = 128  # tokens around a mention: a whole post, or half a minute of speech

# OpenVINO spends 50 ms and 5 MB on each input shape that it has not met lately, and gains only a
# tenth from batches. So it gets one text at a time, padded to one of few lengths.
LENGTH_STEP = 4
BATCH_TEXTS = {Backend.OPENVINO: 1, Backend.TORCH: 16}
PASSAGES_AT_ONCE = 512  # then other threads get their turn

MIN_COSINE = 0.997
MAX_SP_ERROR = 0.003
MAX_DIVERGENCE_ERROR = 0.0002  # or 5% of the divergence, if that is more

_PAD, _CLS, _SEP = 0, 101, 102

Tokens = tuple[int, ...]


def encoder_identity(backend: Backend) -> str:
    """What fixes the vectors. Those of two identities must never be compared."""
    return f"{BERT.name}@{BERT.revision[:12]} {RECIPES[backend]} window-{WINDOW}"


@dataclass(frozen=True)
class Encoder:
    backend: Backend
    run: Runner

    def embed(self, passages: Sequence[Passage]) -> NDArray[np.float32]:
        """Vectors of length 1, shape (passages, 768). Safe to call from several threads.

        In int8 a vector does not depend, to the last bit, on what else arrived with it.
        """
        vectors = np.empty((len(passages), DIMENSIONS), np.float32)
        for start in range(0, len(passages), PASSAGES_AT_ONCE):
            part = slice(start, start + PASSAGES_AT_ONCE)
            vectors[part] = self._pool([window(passage) for passage in passages[part]])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        if not np.isfinite(vectors).all():  # one NaN would spoil a sum for good
            raise FloatingPointError(f"The {self.backend} backend gave a vector that is not finite")
        return vectors

    def _pool(self, windows: Sequence[tuple[Tokens, list[int]]]) -> list[NDArray[np.float32]]:
        picks: dict[Tokens, list[int]] = defaultdict(list)
        for tokens, pieces in windows:
            picks[tokens] = sorted({*picks[tokens], *pieces})
        batches = _batches(list(picks), BATCH_TEXTS[self.backend])
        outputs = self.run([_inputs(batch, picks) for batch in batches])
        states = {
            tokens: rows
            for batch, (output,) in zip(batches, outputs, strict=True)
            for tokens, rows in zip(batch, output, strict=True)
        }
        return [
            states[tokens][np.searchsorted(picks[tokens], pieces)].mean(axis=0)
            for tokens, pieces in windows
        ]


def load_encoder(backend: Backend = Backend.AUTO) -> Encoder:
    return Encoder(*load_runner(KEYWORD_NETWORK, backend))


def window(passage: Passage) -> tuple[Tokens, list[int]]:
    """The tokens centred on the mention, and the positions of the keyword's pieces among them."""
    text = _tokenizer().encode(passage.text, add_special_tokens=False)
    pieces = [
        position
        for position, (start, end) in enumerate(text.offsets)
        if start < passage.end and end > passage.start
    ]
    room = WINDOW - 2
    first = max(0, min((pieces[0] + pieces[-1] + 1 - room) // 2, len(text.ids) - room))
    kept = range(first, first + room)
    tokens = (_CLS, *text.ids[kept.start : kept.stop], _SEP)
    padding = (_PAD,) * (-len(tokens) % LENGTH_STEP)
    return tokens + padding, [position - first + 1 for position in pieces if position in kept]


@cache
def _tokenizer() -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(BERT.file("tokenizer.json")))
    tokenizer.encode_special_tokens = True  # a "[SEP]" typed in a post is only text
    return tokenizer


def _batches(texts: list[Tokens], size: int) -> list[list[Tokens]]:
    """Batches of one length each. The longest come first, so that the cores finish together."""
    groups = [list(group) for _, group in groupby(sorted(texts, key=len, reverse=True), len)]
    return [group[start : start + size] for group in groups for start in range(0, len(group), size)]


def _inputs(batch: list[Tokens], picks: dict[Tokens, list[int]]) -> Arrays:
    most = max(len(picks[tokens]) for tokens in batch)
    padded = [picks[tokens] + [0] * (most - len(picks[tokens])) for tokens in batch]
    return np.array(batch, np.int64), np.array(padded, np.int64)


def sample_passages(name: str) -> list[Passage]:
    """Invented passages that ship with the package, one a line, the keyword in brackets."""
    lines = (files(__package__) / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [
        Passage(line.replace("[", "").replace("]", ""), line.index("["), line.index("]") - 1)
        for line in lines
    ]


def accuracy_fault(
    vectors: NDArray[np.float32], reference: NDArray[np.float32], on_side_a: NDArray[np.bool_]
) -> str | None:
    """Apply the accuracy gate to mentions on two sides, each mention being a unit."""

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
    windows = [np.trim_zeros(window(passage)[0]) for passage in sample_passages("calibration")]
    return [(np.array([tokens]), np.arange(len(tokens))[None]) for tokens in windows]


def _check(candidate: Runner, reference: Runner) -> str | None:
    passages = sample_passages("self_check")
    return accuracy_fault(
        Encoder(Backend.OPENVINO, candidate).embed(passages),
        Encoder(Backend.TORCH, reference).embed(passages),
        on_side_a=np.arange(len(passages)) < len(passages) / 2,
    )


KEYWORD_NETWORK = Network(f"keywords-{BERT.revision[:12]}", _load, _calibration, _check)
