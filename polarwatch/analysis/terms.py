"""The words, phrases and names in a sample, and where each is used."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from polarwatch.analysis.sample import Sample
from polarwatch.lexicon import FUNCTION_WORDS
from polarwatch.records import Passage

PASTED_WORDS = 8  # a run this long that a side has said before is a copy
LONGEST_PHRASE = 5  # words
MIN_PHRASE_UNITS = 4  # that use a run of words, before it can be a phrase or a name
COHESION = 0.25  # a phrase has this share of the uses of its rarer end
BOUND = 0.6  # a term with this share of its uses inside a longer one gives way to that
CAPITALIZED = 0.75  # a name has capitals in this share of its uses
TITLE_CASE = 0.6  # a text with a greater share of its words capitalized shows no names

_TOKEN = re.compile(r"(?:[^\W\d_]\.){2,}|(?:[#@＠]|u/)?\w+(?:[-'’&.@]\w+)*")
_POSSESSIVE = re.compile("['’][sS]$")
# No number or address, and no handle: @jane, u/jane, jane_doe or jane.bsky.social.
_CONTENT = re.compile(r"#?[^\W\d_](?:[-&]?[^\W_])+|(?:\w\.){2,}")

Words = tuple[str, ...]
Token = tuple[str, int, int]  # a word in lower case, and its start and end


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
    unit: int
    places: range  # its words' numbers in the whole sample
    passage: Passage
    is_capitalized: bool  # at both ends
    is_in_name: bool  # and so is a word beside it


def find_terms(sample: Sample) -> Terms:
    runs, words, position = defaultdict[Words, list[_Run]](list), {}, 0
    for side, texts in sample.texts.items():
        words[side], said = Counter[int](), set[Words]()
        for unit, text in texts:
            tokens = _tokens(text)
            spelled = tuple(word for word, _, _ in tokens)
            pasted, (capitals, linked) = _pasted(spelled, said), _capitals(text, tokens)
            if len(pasted) < len(tokens):
                words[side][unit] += max(1, len(text.split()) - len(pasted))
            for first, last in _candidates(text, tokens, pasted):
                places = range(position + first, position + last + 1)
                passage = Passage(text, tokens[first][1], tokens[last][2])
                case = first in capitals and last in capitals, first in linked and last in linked
                runs[spelled[first : last + 1]].append(_Run(side, unit, places, passage, *case))
            position += len(tokens)
    uses = {}
    for term, its in _whole(runs).items():
        uses[" ".join(term)] = by_side = {side: list[Usage]() for side in sample.texts}
        for run in its:
            by_side[run.side].append(Usage(run.unit, run.passage))
    return Terms(uses, words)


def _tokens(text: str) -> list[Token]:
    """Each word in lower case and without a possessive ending."""
    found = ((_POSSESSIVE.sub("", one[0]), one.start()) for one in _TOKEN.finditer(text))
    return [(word.lower(), start, start + len(word)) for word, start in found]


def _capitals(text: str, tokens: Sequence[Token]) -> tuple[set[int], set[int]]:
    """The places of the capitalized words, and of those that stand beside another.

    Captions in capitals and headlines in title case show no names, so they have none.
    """
    capitals = {at for at, (_, start, _) in enumerate(tokens) if text[start].isupper()}
    if len(capitals) > TITLE_CASE * len(tokens):
        return set(), set()
    named = {at for at in capitals if tokens[at][0] not in FUNCTION_WORDS}
    pairs = (at for at in named if at + 1 in named and _is_joined(text, tokens, at + 1))
    return capitals, {place for at in pairs for place in (at, at + 1)}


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


def _candidates(text: str, tokens: Sequence[Token], pasted: set[int]) -> Iterator[tuple[int, int]]:
    """The first and last token of each unbroken run that starts and ends with a content word."""
    is_content = [
        word not in FUNCTION_WORDS and bool(_CONTENT.fullmatch(word)) for word, _, _ in tokens
    ]
    for first, (word, _, _) in enumerate(tokens):
        if not is_content[first] or first in pasted:
            continue
        yield first, first
        for last in range(first + 1, min(first + LONGEST_PHRASE, len(tokens))):
            following = tokens[last][0]
            is_word = is_content[last] or following in FUNCTION_WORDS
            is_joined = _is_joined(text, tokens, last) and "#" not in word + following
            if last in pasted or not (is_word and is_joined):
                break
            if is_content[last]:
                yield first, last


def _is_joined(text: str, tokens: Sequence[Token], at: int) -> bool:
    """Whether just a space parts this token from the one before."""
    return text[tokens[at - 1][2] : tokens[at][1]] == " "


def _whole(runs: dict[Words, list[_Run]]) -> dict[Words, list[_Run]]:
    """The terms among the runs. A word inside a name is no use of that word."""
    terms, in_names = {}, set[int]()
    phrases_at = defaultdict[int, set[Words]](set)
    common = [words for words, its in runs.items() if _units(its) >= MIN_PHRASE_UNITS]
    for words in sorted(common, key=lambda words: (-len(words), words)):
        its = [run for run in runs[words] if not in_names.issuperset(run.places)]
        is_name = sum(run.is_capitalized for run in its) >= CAPITALIZED * len(its)
        if not is_name:  # "air" in "Goodfellow Air Force Base", which is too rare to be a term
            its = [run for run in its if not run.is_in_name]
        if _units(its) < MIN_PHRASE_UNITS or _is_bound(its, phrases_at):
            continue
        if len(words) > 1:
            places = [place for run in its for place in run.places]
            if is_name:
                in_names.update(places)
            elif len(its) >= COHESION * min(len(runs[words[:1]]), len(runs[words[-1:]])):
                for place in places:
                    phrases_at[place].add(words)
            else:
                continue
        terms[words] = its
    return terms


def _units(runs: Iterable[_Run]) -> int:
    return len({(run.side, run.unit) for run in runs})


def _is_bound(runs: list[_Run], phrases_at: Mapping[int, set[Words]]) -> bool:
    """Whether one phrase has most uses on every side. If each has its own, that is a divide."""
    by_side, inside = defaultdict(list), Counter[tuple[Words, str]]()
    for run in runs:
        by_side[run.side].append(run)
        around = (phrases_at.get(place, set()) for place in run.places)
        inside.update((phrase, run.side) for phrase in set.intersection(*around))
    sides = [side for side, its in by_side.items() if _units(its) >= MIN_PHRASE_UNITS] or by_side
    return any(
        all(inside[phrase, side] >= BOUND * len(by_side[side]) for side in sides)
        for phrase, _ in inside
    )
