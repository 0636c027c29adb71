"""A frame's label: the phrases near the keyword that are most typical of it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from polarwatch.analysis.corpus import Use
from polarwatch.analysis.words import ADDRESS
from polarwatch.lexicon import FUNCTION_WORDS
from polarwatch.results import Quote

REACH = 8  # words on each side of the keyword; those further off hardly shape its vector
LONGEST_PHRASE = 3  # words
PHRASES = 3  # in a label
LONGEST_LABEL = 56  # characters, unless its first phrase has more
MIN_UNITS = 3  # that use a phrase, so that a label quotes nobody
MIN_SHARE = 0.02  # of a frame's texts that have a phrase; a rarer one does not describe it
MIN_Z = 4  # standard deviations above the other frames' use; among many phrases, chance gives 3
WITH_KEYWORD = 1.5  # how much "police reform" is preferred to "reform"

_TOKEN = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*|\d+|[^\w\s#]")

Phrase = tuple[str, ...]


def labels(keyword: str, frames: Iterable[Sequence[Use]]) -> list[list[str]]:
    """For each frame its phrases, best first. A unit counts once for a phrase, as does a copy."""
    counts, common = [], []
    for members in frames:
        said = [{*_phrases(keyword, use.quote), ()} for use in members]  # () counts the frame
        units = _count(said, [(use.quote.side, use.unit) for use in members])
        texts = _count(said, [use.fingerprint for use in members])
        counts.append(units & texts)
        common.append([x for x, n in texts.items() if x and n >= MIN_SHARE * texts[()]])
    overall = sum(counts, Counter[Phrase]())
    found: list[list[str]] = []
    for phrases, own in zip(common, counts, strict=True):
        taken = {phrase for its in found for phrase in its[:1]}
        found.append(_typical(keyword, phrases, own, overall, taken))
    return found


def _count(said: list[set[Phrase]], groups: Sequence[object]) -> Counter[Phrase]:
    """In how many groups each phrase is said."""
    by_group = defaultdict[object, set[Phrase]](set)
    for group, phrases in zip(groups, said, strict=True):
        by_group[group] |= phrases
    return Counter(chain(*by_group.values()))


def context(keyword: str, quote: Quote) -> str:
    """The words near a mention, each between spaces, in which to look for `f" {phrase} "`."""
    return f" {' '.join(_words_near(keyword, quote))} "


def _words_near(keyword: str, quote: Quote) -> list[str]:
    """The keyword is one of them, however it is spelt."""
    before, after = (
        _TOKEN.findall(ADDRESS.sub(" . ", part).casefold().replace("’", "'"))
        for part in (quote.text[: quote.start], quote.text[quote.end :])
    )
    return [*before[-REACH:], keyword, *after[:REACH]]


def _phrases(keyword: str, quote: Quote) -> Iterator[Phrase]:
    """Runs of words without punctuation, which neither begin nor end with an empty word.

    Each says more than the keyword does.
    """
    words, own = _words_near(keyword, quote), {keyword, *keyword.split()}
    is_full = [word == keyword or _is_full(word) for word in words]
    says_more = [full and word not in own for word, full in zip(words, is_full, strict=True)]
    for start in range(len(words)):
        for end in range(start, min(start + LONGEST_PHRASE, len(words))):
            if words[end] != keyword and not words[end][0].isalpha():
                break
            phrase = tuple(words[start : end + 1])
            if is_full[start] and is_full[end] and any(says_more[start : end + 1]):
                yield phrase


def _is_full(word: str) -> bool:
    return len(word) > 2 and not word.endswith("n't") and word.split("'")[0] not in FUNCTION_WORDS


def _typical(
    keyword: str,
    phrases: list[Phrase],
    own: Counter[Phrase],
    overall: Counter[Phrase],
    taken: set[str],
) -> list[str]:
    """Ranked by what each adds to the frame's Kullback-Leibler divergence from the rest.

    Those that are `taken` lead other frames' labels.
    """

    def expected(phrase: Phrase) -> float:
        return own[()] * (overall[phrase] - own[phrase] + 1) / (overall[()] - own[()] + 1)

    def weight(phrase: Phrase) -> float:
        gain = own[phrase] * math.log(own[phrase] / expected(phrase))
        return gain * (WITH_KEYWORD if keyword in phrase else 1) * math.sqrt(len(phrase))

    frequent = [
        phrase
        for phrase in phrases
        if own[phrase] >= max(MIN_UNITS, expected(phrase) + MIN_Z * math.sqrt(expected(phrase)))
    ]
    chosen: list[str] = []
    said: set[str] = set()
    for phrase in sorted(frequent, key=lambda phrase: (-weight(phrase), phrase)):
        stems = {word[:5] for word in phrase if word != keyword and word not in FUNCTION_WORDS}
        if stems & said or (text := " ".join(phrase)) in taken:
            continue
        if len(chosen) == PHRASES or (chosen and len(", ".join([*chosen, text])) > LONGEST_LABEL):
            break
        chosen.append(text)
        said |= stems
    return chosen
