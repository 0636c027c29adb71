"""GUM's entity mentions, trimmed to head phrases to match the regard model's spans."""

import gzip
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from polarwatch.inference.regard.decoding import Kind
from polarwatch.inference.regard.examples import Example, Label

_KINDS: dict[str, Kind] = {
    "person": "character",
    "organization": "character",
    "abstract": "topic",
    "event": "topic",
}
_BRACKET = re.compile(r"\((\d+)-([a-z]+)[^()]*(\))?|(\d+)\)")
_NOMINAL = {"NOUN", "PROPN", "PRON"}
_BEFORE_HEAD = {"amod", "compound", "nmod:desc"}


@dataclass(frozen=True, slots=True)
class _Word:
    start: int
    end: int
    tag: str
    head: int  # an index into the sentence; -1 for the root
    relation: str
    entities: str


def gum(path: Path, *, without: tuple[str, ...] = ()) -> Iterator[Example]:
    """One example a sentence, leaving out the genres in `without`."""
    for block in gzip.decompress(path.read_bytes()).decode().strip().split("\n\n"):
        notes = dict(re.findall(r"^# (sent_id|text) = (.*)$", block, re.MULTILINE))
        if notes["sent_id"].split("_")[1] not in without:
            yield _example(notes["text"], _words(notes["text"], block))


def _words(text: str, block: str) -> list[_Word]:
    words, done = [], 0
    for row in (line.split("\t") for line in block.splitlines()):
        if row[0].isdigit():
            start = text.index(row[1], done)
            done = start + len(row[1])
            entities = "".join(re.findall(r"(?:^|\|)Entity=([^|]*)", row[9]))
            words.append(_Word(start, done, row[3], int(row[6]) - 1, row[7], entities))
    return words


def _mentions(words: list[_Word]) -> Iterator[tuple[range, str]]:
    opened: dict[str, list[tuple[int, str]]] = {}
    for index, word in enumerate(words):
        for entity, category, closed_at_once, closed in _BRACKET.findall(word.entities):
            if closed_at_once:
                yield range(index, index + 1), category
            elif entity:
                opened.setdefault(entity, []).append((index, category))
            elif opened.get(closed):
                first, category = opened[closed].pop()
                yield range(first, index + 1), category


def _head_phrase(words: list[_Word], mention: range, category: str) -> range | None:
    """The head noun with the modifiers directly before it, or a whole name. None for a clause."""
    head = next(
        (i for i in mention if words[i].head not in mention and words[i].tag != "PUNCT"), None
    )
    if head is None or words[head].tag not in _NOMINAL:
        return None

    def branch(index: int) -> _Word:
        """The dependent of the head that this word is under."""
        while words[index].head != head and words[index].head in mention:
            index = words[index].head
        return words[index]

    def continues_name(word: _Word) -> bool:
        # "Bank of England" is one name, but "Mayor of Leeds" is a noun and a trailing phrase.
        named = word.tag == words[head].tag == "PROPN" and category != "person"
        return word.relation == "flat" or (named and word.relation == "nmod")

    first = last = head
    while first - 1 in mention and branch(first - 1).relation in _BEFORE_HEAD:
        first -= 1
    while last + 1 in mention and continues_name(branch(last + 1)):
        last += 1
    while words[first].tag in ("PUNCT", "DET") and first < head:
        first += 1
    while words[last].tag == "PUNCT":
        last -= 1
    return range(first, last + 1)


def _example(text: str, words: list[_Word]) -> Example:
    """Where head phrases overlap, as in "police" and "police reform", the longest is kept."""
    phrases = [
        (phrase, _KINDS[category])
        for mention, category in _mentions(words)
        if category in _KINDS and (phrase := _head_phrase(words, mention, category))
    ]
    labels, taken = [], set[int]()
    for phrase, kind in sorted(phrases, key=lambda found: -len(found[0])):
        if taken.isdisjoint(phrase):
            taken.update(phrase)
            labels.append(Label(words[phrase[0]].start, words[phrase[-1]].end, kind))
    return Example(text, tuple(sorted(labels, key=lambda label: label.start)), complete=True)
