"""Spans as the regard statistics read them: whom each is about, and which labels it has."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.words import HANDLE
from polarwatch.records import Span

THRESHOLD = 0.15  # from the paper; it includes mild regard as well as strong
LABELS = {
    "oppose": ("oppose_advocate", -1),
    "advocate": ("oppose_advocate", 1),
    "harmful": ("harmful_helpful", -1),
    "helpful": ("harmful_helpful", 1),
    "victimized": ("victimized_aided", -1),
    "aided": ("victimized_aided", 1),
}

# The paper's Table 8. It lists lemmas, so the nouns' plurals are spelt out here.
GROUPS = {
    "me/us": "i me my mine myself ourself ourselves our ours we us",
    "you": "you your yours yourself yourselves u ur",
    "her": "she her hers herself female females woman women girl girls lady ladies",
    "him": "he him his himself man men boy boys guy guys male males",
    "them": "they them their theirs themselves themself those",
}

_GROUP_OF = {word: group for group, words in GROUPS.items() for word in words.split()}
_AFFIXES = re.compile(r"^(?:the|an?) |^#|['’]s?$")
_MAX_HANDLE_LENGTH = 254  # Bluesky's are domain names
_ARTICLE = re.compile(r"\bthe $", re.IGNORECASE)

_ROW = np.dtype([
    ("record", "i4"), ("unit", "i8"), ("start", "i4"), ("character", "?"),
    ("oppose_advocate", "f4"), ("harmful_helpful", "f4"), ("victimized_aided", "f4"),
    ("target", "i4"),
])  # fmt: skip

# Its start, whether it is a character, its scores and its target. In `Spans`, None becomes NaN.
SpanRow = tuple[int, bool, float, float | None, float | None, str]
Mask = NDArray[np.bool_]
_MENTION = -1  # the start of a row that is a keyword's own score, and no span that the tagger found


def target_of(span: Span, text: str) -> str:
    """The spelling under which a span of the text is counted: its pronoun group, or its words."""
    words = _AFFIXES.sub("", " ".join(_with_whole_handles(span, text).lower().split())) or span.text
    if words in ("u.s", "u.s.") or (words == "us" and _is_the_country(span, text)):
        return "u.s."
    return _GROUP_OF.get(words, words) if span.kind == "character" else words


def span_row(span: Span, target: str) -> SpanRow:
    scores = span.oppose_advocate, span.harmful_helpful, span.victimized_aided
    return span.start, span.kind == "character", *scores, target


def mention_row(keyword: str, regard: float) -> SpanRow:
    """A keyword's Oppose-Advocate at one mention, as the regard gap counts it."""
    return _MENTION, False, regard, None, None, keyword


def _with_whole_handles(span: Span, text: str) -> str:
    """The span's text, widened to whole handles so that no part of one looks like a word."""
    before = after = ""
    bounds = max(span.start - _MAX_HANDLE_LENGTH, 0), span.end + _MAX_HANDLE_LENGTH
    for handle in HANDLE.finditer(text, *bounds):
        if handle.start() < span.start < handle.end():
            before = text[handle.start() : span.start]
        if handle.start() < span.end < handle.end():
            after = text[span.end : handle.end()]
    return before + span.text + after


def _is_the_country(span: Span, text: str) -> bool:
    before, after = text[max(span.start - 20, 0) : span.start], text[span.end : span.end + 20]
    capitalized = span.text.startswith("US") and any(map(str.islower, before + after))
    return capitalized or span.text.lower().startswith("the") or bool(_ARTICLE.search(before))


@dataclass(frozen=True)
class Spans:
    """Spans in the order of their records, and within a record in the order of the text."""

    rows: NDArray[np.void]
    names: list[str]  # sorted; a row's `target` is an index into this list
    groups: dict[str, int]  # the index of each pronoun group

    @classmethod
    def gather(
        cls, records: Iterable[tuple[int, Iterable[SpanRow]]], spellings: Mapping[str, str] = {}
    ) -> Self:
        """From each record's unit and spans. A target in `spellings` counts as what it maps to."""
        seen = {group: index for index, group in enumerate(GROUPS)}
        numbered = (
            (record, unit, *span[:-1], seen.setdefault(spellings.get(name, name), len(seen)))
            for record, (unit, spans) in enumerate(records)
            for span in spans
            for name in span[-1:]
        )
        rows = np.fromiter(numbered, _ROW)
        names = sorted(seen)
        indices = np.argsort([seen[name] for name in names])
        rows["target"] = indices[rows["target"]]
        return cls(rows, names, {group: int(indices[seen[group]]) for group in GROUPS})

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.rows[column]

    def where(self, mask: Mask) -> Self:
        return replace(self, rows=self.rows[mask])

    def tagged(self) -> Self:
        return self.where(self["start"] != _MENTION)

    def mentions(self) -> Self:
        return self.where(self["start"] == _MENTION)

    def of_records(self, numbers: list[int]) -> Self:
        return self.where(np.isin(self["record"], np.array(numbers, np.int32)))

    def without_records(self, numbers: list[int]) -> Self:
        return self.where(np.isin(self["record"], np.array(numbers, np.int32), invert=True))

    def may_have(self, label: str) -> Mask:
        """Harm and aid are scored for characters only."""
        mask: Mask = self["character"] | (LABELS[label][0] == "oppose_advocate")
        return mask

    def have(self, trait: str) -> Mask:
        """Which spans have a label, or are in a pronoun group."""
        if trait in GROUPS:
            mask: Mask = self["character"] & (self["target"] == self.groups[trait])
        else:
            axis, sign = LABELS[trait]
            mask = self.may_have(trait) & (sign * self[axis] >= THRESHOLD)
        return mask
