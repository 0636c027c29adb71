"""The words that tell two groups of texts apart: weighted log-odds, after Monroe et al. (2008)."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

from polarwatch.records import Passage

PRIOR_WORDS = 500  # the prior's size, in words of both groups pooled; it shrinks rare words
MIN_TEXTS = 2  # a word that one text used says nothing about its group
MIN_Z = 1.0  # below this, the order of a list is noise

_WORD = re.compile(r"[^\W\d_]\w+(?:'\w+)?")
HANDLE = re.compile(r"[@＠]\w(?:[\w.-]*\w)?")  # @jane_doe, @jane.bsky.social
ADDRESS = re.compile(rf"(?i:https?)://\S+|{HANDLE.pattern}")


@dataclass(frozen=True)
class Word:
    word: str
    z: float  # the log-odds ratio in favour of its group, over its standard error


def without_handles(passage: Passage) -> Passage:
    """Replace handles with spaces. A tokenizer would split off the @ and leave a word."""
    text, start, end = passage.text, passage.start, passage.end
    blanked = HANDLE.sub(lambda handle: " " * len(handle[0]), text)
    return replace(passage, text=blanked[:start] + text[start:end] + blanked[end:])


def _words_in(text: str) -> set[str]:
    """In lower case, without links, handles, numbers or single letters."""
    return set(_WORD.findall(ADDRESS.sub(" ", text).casefold().replace("’", "'")))


def distinguishing_words(
    texts_a: Iterable[str],
    texts_b: Iterable[str],
    *,
    top: int | None = 10,
    leave_out: Iterable[str] = (),
) -> tuple[list[Word], list[Word]]:
    """Each group's most distinctive words, best first, except those in the `leave_out` phrases.

    A word counts once in a text. Join each unit's texts, so that no one unit dominates a list.
    The lists describe the groups; they are no test of whether the groups differ.
    """
    unwanted = _words_in(" ".join(leave_out))
    a, b = ([_words_in(text) - unwanted for text in texts] for texts in (texts_a, texts_b))
    return _favoured(a, b)[:top], _favoured(b, a)[:top]


def _favoured(own_texts: list[set[str]], other_texts: list[set[str]]) -> list[Word]:
    own, other = Counter(chain(*own_texts)), Counter(chain(*other_texts))
    own_total, other_total = own.total(), other.total()
    if not other_total or len(own | other) < 2:
        return []
    words = []
    for word, count in own.items():
        prior = PRIOR_WORDS * (count + other[word]) / (own_total + other_total)
        here, there = count + prior, other[word] + prior
        odds = here / (own_total + PRIOR_WORDS - here)
        other_odds = there / (other_total + PRIOR_WORDS - there)
        z = math.log(odds / other_odds) / math.sqrt(1 / here + 1 / there)
        # Shorter texts alone would raise the odds of a word that both groups always use.
        in_more_texts = count * len(other_texts) > other[word] * len(own_texts)
        if count >= MIN_TEXTS and z >= MIN_Z and in_more_texts:
            words.append(Word(word, z))
    return sorted(words, key=lambda one: (-one.z, one.word))
