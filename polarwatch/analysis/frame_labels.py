"""A frame's label: the phrases near the keyword that are most typical of it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from polarwatch.analysis.corpus import Use
from polarwatch.analysis.terms import FUNCTION_WORDS
from polarwatch.analysis.words import ADDRESS
from polarwatch.results import Quote

REACH = 8  # words on each side of the keyword; those further off hardly shape its vector
LONGEST_PHRASE = 3  # words
PHRASES = 3  # in a label
LONGEST_LABEL = 56  # characters, unless its first phrase has more
MIN_UNITS = 3  # that use a phrase, so that a label quotes nobody
MIN_Z = 4  # standard deviations above the other frames' use; among many phrases, chance gives 3
WITH_KEYWORD = 1.5  # how much "police reform" is preferred to "reform"

_TOKEN = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*|\d+|[^\w\s#]")

Phrase = tuple[str, ...]


def labels(keyword: str, uses: Sequence[Use], frames: Sequence[int], count: int) -> list[list[str]]:
    """For each frame its phrases, best first. A unit counts once for a phrase, as does a copy."""
    units, texts = (defaultdict[tuple[int, Phrase], set[object]](set) for _ in range(2))
    for use, frame in zip(uses, frames, strict=True):
        for phrase in [*_phrases(keyword, use.quote), ()]:  # the empty one counts the frame
            units[frame, phrase].add((use.quote.side, use.unit))
            texts[frame, phrase].add(use.fingerprint)
    counts = [Counter[Phrase]() for _ in range(count)]
    for (frame, phrase), its in units.items():
        counts[frame][phrase] = min(len(its), len(texts[frame, phrase]))
    overall = sum(counts, Counter[Phrase]())
    found: list[list[str]] = []
    for own in counts:
        found.append(_typical(keyword, own, overall, taken={x for its in found for x in its[:1]}))
    return found


def _phrases(keyword: str, quote: Quote) -> Iterator[Phrase]:
    """Runs of words without punctuation, which neither begin nor end with an empty word."""
    before, after = (
        _TOKEN.findall(ADDRESS.sub(" . ", part).casefold().replace("’", "'"))
        for part in (quote.text[: quote.start], quote.text[quote.end :])
    )
    words = [*before[-REACH:], keyword, *after[:REACH]]
    is_full = [
        x == keyword or (len(x) > 2 and x.split("'")[0] not in FUNCTION_WORDS) for x in words
    ]
    for start in range(len(words)):
        for end in range(start, min(start + LONGEST_PHRASE, len(words))):
            if words[end] != keyword and not words[end][0].isalpha():
                break
            phrase = tuple(words[start : end + 1])
            if is_full[start] and is_full[end] and phrase != (keyword,):
                yield phrase


def _typical(
    keyword: str, own: Counter[Phrase], overall: Counter[Phrase], taken: set[str]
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
        for phrase, units in own.items()
        if phrase
        and units >= max(MIN_UNITS, expected(phrase) + MIN_Z * math.sqrt(expected(phrase)))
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
