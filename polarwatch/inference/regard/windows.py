"""Text as the network reads it: lower-cased word pieces, in windows, with character offsets."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from polarwatch.inference.hub import Pretrained

BASE = Pretrained(
    "MoritzLaurer/deberta-v3-base-zeroshot-v2.0", "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8"
)
PAD, CLS, SEP = 0, 1, 2

WINDOW = 128  # pieces with CLS and SEP; up to here DeBERTa's relative positions are not bucketed
MARGIN = 16  # pieces of context that a window has on each side of those whose outputs it keeps

# Every replacement keeps the length of the text. "İ" is the one letter that str.lower lengthens.
_PLAIN = str.maketrans("İ‘’“”", "i''\"\"")
_IGNORED = re.compile(r"https?://\S+|>>+|[\s\x00-\x1f\ud800-\udfff]")
_WORD = re.compile(r"[\w\u0300-\u036f]+|\S[\ufe0f\U0001f3fb-\U0001f3ff]*")


@dataclass(frozen=True, slots=True)
class Pieces:
    """A text's word pieces. Piece `i` is read from the characters `starts[i]:ends[i]`."""

    ids: list[int]
    starts: list[int]
    ends: list[int]
    words: list[tuple[int, int]]  # a span begins and ends only where one of these does

    def under(self, start: int, end: int) -> range:
        """The pieces that overlap these characters, else the nearest. `ids` must not be empty."""
        first = min(bisect_right(self.ends, start), len(self.ids) - 1)
        return range(first, max(bisect_left(self.starts, end), first + 1))


@dataclass(frozen=True, slots=True)
class Window:
    ids: list[int]  # with CLS and SEP
    kept: slice  # the outputs to keep; over a text's windows, each piece is kept once


@cache
def tokenizer() -> Tokenizer:
    loaded = Tokenizer.from_file(str(BASE.file("tokenizer.json")))
    loaded.no_truncation()
    loaded.no_padding()
    return loaded


def split(text: str) -> Pieces:
    """Tokenize in lower case, so that all-capitals captions score like any other text."""
    plain = _IGNORED.sub(lambda found: " " * len(found[0]), text.translate(_PLAIN).lower())
    ids, starts, ends = [], [], []
    chunks = list(re.finditer(r"\S+", plain))
    encoding = tokenizer().encode(
        [chunk[0] for chunk in chunks], is_pretokenized=True, add_special_tokens=False
    )
    for piece, index, (start, end) in zip(
        encoding.ids, encoding.word_ids, encoding.offsets, strict=True
    ):
        ids.append(piece)
        offset = chunks[index or 0].start()
        starts.append(offset + start)
        ends.append(offset + end)
    return Pieces(ids, starts, ends, [word.span() for word in _WORD.finditer(plain)] if ids else [])


def windows(ids: list[int]) -> list[Window]:
    """Cover the pieces with overlapping windows."""
    width = WINDOW - 2
    found, done = [], 0
    while done < len(ids):
        start = max(done - MARGIN, 0)
        stop = min(start + width, len(ids))
        kept = stop if stop == len(ids) else stop - MARGIN
        found.append(
            Window([CLS, *ids[start:stop], SEP], slice(1 + done - start, 1 + kept - start))
        )
        done = kept
    return found


def padded(rows: Sequence[list[int]]) -> NDArray[np.int64]:
    longest = max(map(len, rows))
    return np.array([row + [PAD] * (longest - len(row)) for row in rows], np.int64)
