"""Passages as the classifier reads them, and their split by unit."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from random import Random

from polarwatch.inference.encoder import Tokens, tokenizer, window
from polarwatch.records import Passage

BATCH = 16  # passages, as in the paper
FOLDS = 10  # one for testing, one for validation, and the rest for training

_CONTRACTIONS = {"s", "t", "d", "m", "re", "ve", "ll"}
_LISTABLE = re.compile(r"[^\W\d_]\w+(?:'\w+)?")


@dataclass(frozen=True)
class Example:
    on_side_a: bool
    unit: str
    tokens: Tokens
    words: tuple[tuple[str, range], ...]  # each with the positions of its pieces

    @property
    def vocabulary(self) -> set[str]:
        """Its words, except numbers, single letters and punctuation."""
        return {word for word, _ in self.words if _LISTABLE.fullmatch(word)}


@dataclass(frozen=True)
class Split:
    train: list[Example]
    validation: list[Example]
    test: list[Example]


def example(on_side_a: bool, unit: str, passage: Passage) -> Example:
    tokens, _ = window(passage)
    return Example(on_side_a, unit, tokens, _joined(tokens[1:-1], first=1))


def words_of(phrases: Iterable[str]) -> set[str]:
    """The phrases' words, tokenized as in an `Example`, and their possessives."""
    tokens = tokenizer().encode(" ".join(phrases), add_special_tokens=False).ids
    return {word + ending for word, _ in _joined(tokens, first=0) for ending in ("", "'s")}


def split_by_unit(examples: Sequence[Example]) -> Split:
    """Split whole units 80/10/10, stratified by side, in the order of their names' hashes."""
    sides = defaultdict(set)
    for one in examples:
        sides[one.unit].add(one.on_side_a)
    strata = defaultdict(list)
    for unit in sorted(sides, key=lambda unit: hashlib.sha256(unit.encode()).digest()):
        strata[frozenset(sides[unit])].append(unit)
    fold = {unit: index % FOLDS for units in strata.values() for index, unit in enumerate(units)}
    return Split(
        train=[one for one in examples if fold[one.unit] > 1],
        validation=[one for one in examples if fold[one.unit] == 1],
        test=[one for one in examples if fold[one.unit] == 0],
    )


def batches(examples: Iterable[Example], random: Random) -> list[list[Example]]:
    """Batches in random order. Each has passages of one length, so nothing is padded."""
    by_length = defaultdict(list)
    for one in examples:
        by_length[len(one.tokens)].append(one)
    made = []
    for group in by_length.values():
        random.shuffle(group)
        made += [group[start : start + BATCH] for start in range(0, len(group), BATCH)]
    random.shuffle(made)
    return made


def mask_token() -> int:
    return _pieces().index("[MASK]")


def _joined(tokens: Sequence[int], first: int) -> tuple[tuple[str, range], ...]:
    words: list[tuple[str, range]] = []
    for position, token in enumerate(tokens, first):
        piece = _pieces()[token]
        word, start = piece, position
        if piece.startswith("##") and words:
            stem, pieces = words.pop()
            word, start = stem + piece[2:], pieces.start
        elif piece in _CONTRACTIONS and len(words) > 1 and words[-1][0] in ("'", "’"):
            words.pop()
            stem, pieces = words.pop()
            word, start = f"{stem}'{piece}", pieces.start
        words.append((word, range(start, position + 1)))
    return tuple(words)


@cache
def _pieces() -> list[str]:
    """The vocabulary, by token id."""
    ids: dict[str, int] = tokenizer().get_vocab()
    return sorted(ids, key=ids.__getitem__)
