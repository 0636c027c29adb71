"""The words, phrases and names in a sample, and where each is used."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import chain
from typing import NamedTuple

from polarwatch.analysis.sample import Sample, Text
from polarwatch.records import Passage

PASTED_WORDS = 8  # a run this long that a side has said before is a copy
LONGEST_PHRASE = 5  # words
MIN_PHRASE_UNITS = 4  # that use a run of words, before it can be a phrase or a name
COHESION = 0.25  # a phrase has this share of the uses of its rarer end
BOUND = 0.6  # a term with this share of its uses inside a longer one gives way to that
CAPITALIZED = 0.75  # a name has capitals in this share of its uses

_LISTED = (files(__package__) / "function_words.txt").read_text(encoding="utf-8")
FUNCTION_WORDS = frozenset(re.sub("#.*", "", _LISTED).split())

_TOKEN = re.compile(r"(?:[^\W\d_]\.){2,}|(?:[#@＠]|u/)?\w+(?:[-'’&.@]\w+)*")
_POSSESSIVE = re.compile("['’][sS]$")
# No number or address, and no handle: @jane, u/jane, jane_doe or jane.bsky.social.
_CONTENT = re.compile(r"#?[^\W\d_](?:[-&]?[^\W_])+|(?:\w\.){2,}")

Words = tuple[str, ...]


class Usage(NamedTuple):
    unit: int
    passage: Passage


@dataclass(frozen=True)
class Terms:
    """Pasted passages count once, as uses and as words."""

    uses: dict[str, dict[str, list[Usage]]]  # by term, and then by side
    words: dict[str, Counter[int]]  # by side, and then by unit


class _Run(NamedTuple):
    """Some consecutive words of a text."""

    side: str
    text: Text
    first: int  # its first word's number in the whole sample
    start: int
    end: int


def find_terms(sample: Sample) -> Terms:
    runs, words = defaultdict[Words, list[_Run]](list), {}
    for number, (side, texts) in enumerate(sample.texts.items()):
        words[side], said = Counter[int](), set[Words]()
        position = number << 40
        for text in texts:
            tokens = _tokens(text.text)
            pasted = _pasted([word for word, _, _ in tokens], said)
            if len(pasted) < len(tokens):
                words[side][text.unit] += max(1, len(text.text.split()) - len(pasted))
            for first, last in _candidates(text.text, tokens, pasted):
                run = _Run(side, text, position + first, tokens[first][1], tokens[last][2])
                runs[tuple(word for word, _, _ in tokens[first : last + 1])].append(run)
            position += len(tokens)
    uses = {}
    for term, its in _whole(runs).items():
        uses[" ".join(term)] = by_side = {side: list[Usage]() for side in sample.texts}
        for run in its:
            by_side[run.side].append(Usage(run.text.unit, Passage(run.text.text, *run[-2:])))
    return Terms(uses, words)


def _tokens(text: str) -> list[tuple[str, int, int]]:
    """Each word in lower case and without a possessive ending, with its start and end."""
    found = ((_POSSESSIVE.sub("", one[0]), one.start()) for one in _TOKEN.finditer(text))
    return [(word.lower(), start, start + len(word)) for word, start in found]


def _pasted(words: Sequence[str], said: set[Words]) -> set[int]:
    """The places of the words that repeat an earlier text, but for its numbers and handles."""
    places = [at for at, word in enumerate(words) if word[0].isalpha() and "@" not in word]
    length = min(PASTED_WORDS, len(places))
    runs = [places[at : at + length] for at in range(len(places) - length + 1)]
    spelled = [tuple(words[place] for place in run) for run in runs]
    pasted = set(chain(*(run for run, its in zip(runs, spelled, strict=True) if its in said)))
    said.update(spelled)
    # What is left of a text that is mostly pasted is only what was filled in, such as a hashtag.
    return set(range(len(words))) if len(pasted) > len(places) / 2 else pasted


def _candidates(
    text: str, tokens: Sequence[tuple[str, int, int]], pasted: set[int]
) -> Iterator[tuple[int, int]]:
    """The first and last token of each unbroken run that starts and ends with a content word."""
    is_content = [
        word not in FUNCTION_WORDS and bool(_CONTENT.fullmatch(word)) for word, _, _ in tokens
    ]
    for first, (word, _, _) in enumerate(tokens):
        if not is_content[first] or first in pasted:
            continue
        yield first, first
        for last in range(first + 1, min(first + LONGEST_PHRASE, len(tokens))):
            following, start, _ = tokens[last]
            is_word = is_content[last] or following in FUNCTION_WORDS
            is_joined = text[tokens[last - 1][2] : start] == " " and "#" not in word + following
            if last in pasted or not (is_word and is_joined):
                break
            if is_content[last]:
                yield first, last


def _whole(runs: dict[Words, list[_Run]]) -> dict[Words, list[_Run]]:
    """The terms among the runs. A word inside a name is no use of that word."""
    terms, in_names, in_phrases = {}, set[int](), set[int]()

    def places(words: Words, its: Iterable[_Run]) -> Iterator[int]:
        return (run.first + n for run in its for n in range(len(words)))

    def outside(words: Words, its: list[_Run], taken: set[int]) -> list[_Run]:
        return [run for run in its if not taken.issuperset(places(words, [run]))]

    common = [words for words, its in runs.items() if _units(its) >= MIN_PHRASE_UNITS]
    for words in sorted(common, key=lambda words: (-len(words), words)):
        its = outside(words, runs[words], in_names)
        is_bound = len(outside(words, its, in_phrases)) <= (1 - BOUND) * len(its)
        if is_bound or _units(its) < MIN_PHRASE_UNITS:
            continue
        if len(words) > 1:
            if _is_name(its):
                in_names.update(places(words, its))
            elif len(its) >= COHESION * min(len(runs[words[:1]]), len(runs[words[-1:]])):
                in_phrases.update(places(words, its))
            else:
                continue
        terms[words] = its
    return terms


def _units(runs: list[_Run]) -> int:
    return len({(run.side, run.text.unit) for run in runs})


def _is_name(runs: list[_Run]) -> bool:
    """Text in capitals shows no name. There, cohesion alone keeps one whole."""
    written = (run.text.text[run.start : run.end].split() for run in runs)
    capitals = sum(
        first[0].isupper() and last[0].isupper() and not (first + last).isupper()
        for first, *_, last in written
    )
    return capitals >= CAPITALIZED * len(runs)
