"""Passages, cut into pieces that the page can colour by regard."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, pairwise
from typing import Any

from polarwatch.analysis.regard_spans import LABELS, THRESHOLD
from polarwatch.storage.database import Connection
from polarwatch.storage.page import read_alert_quotes, read_latest_quotes
from polarwatch.subjects import Subject
from polarwatch.wording import speaker, web_link

QUOTES_PER_SIDE = 3
REACH = 170  # characters on each side of the keyword: about a sentence
MOST_MARKS = 100  # of what was looked for, in one text
STANCES = "oppose", "advocate"


@dataclass(frozen=True)
class Piece:
    text: str
    is_keyword: bool = False
    stance: str | None = None  # "oppose" or "advocate"
    roles: tuple[str, ...] = ()  # such as "victimized"; on the last piece of a span only
    is_found: bool = False  # it is what the reader looked for


@dataclass(frozen=True)
class Quote:
    pieces: list[Piece]
    speaker: str
    time: datetime
    link: str | None
    has_regard: bool
    record: list[Piece]  # its whole text, if it is to be offered and is more than the pieces


def latest_quotes(db: Connection, subject: Subject) -> dict[str, list[Quote]]:
    return {
        side: [_quote(row) for row in read_latest_quotes(db, subject, side, QUOTES_PER_SIDE)]
        for side in subject.sides
    }


def alert_quotes(db: Connection, alert: int, subject: Subject) -> dict[str, list[Quote]]:
    rows = read_alert_quotes(db, subject, alert)
    return {side: [_quote(row) for row in rows if row.side == side] for side in subject.sides}


def passage_quote(row: Any, context: Any, marks: re.Pattern[str]) -> Quote:
    """A mention's whole passage. With no `context`, the row is a record, and is cut at a mark."""
    text, found = row.passage, _found(marks, row.passage)
    if context:
        spans, whole = _spans(row, context), context.record or text
        pieces = cut(text, row.keyword_start, row.keyword_end, spans, found, reach=len(text))
    else:
        spans, whole, pieces = [], text, cut(text, *found[0], [], found)
    is_more = whole != "".join(piece.text for piece in pieces)
    record = cut(whole, 0, 0, [], _found(marks, whole), reach=len(whole)) if is_more else []
    return Quote(pieces, speaker(row), row.time, web_link(row), bool(spans), record)


def _quote(row: Any) -> Quote:
    pieces = cut(row.passage, row.keyword_start, row.keyword_end, spans := _spans(row, row))
    return Quote(pieces, speaker(row), row.time, web_link(row), bool(spans), [])


def _spans(row: Any, regard: Any) -> list[Mapping[str, Any]]:
    """Where the model found no span over the keyword, the keyword's own score colours it."""
    keyword = {"start": row.keyword_start, "end": row.keyword_end, "kind": "topic"}
    keyword["oppose_advocate"] = regard.oppose_advocate
    return [] if regard.spans is None else [*regard.spans, keyword]


def _found(marks: re.Pattern[str], text: str) -> list[tuple[int, int]]:
    return [one.span() for one in islice(marks.finditer(text), MOST_MARKS) if one[0]]


def cut(
    text: str,
    start: int,
    end: int,
    spans: list[Mapping[str, Any]],
    found: Sequence[tuple[int, int]] = (),
    reach: int = REACH,
) -> list[Piece]:
    """The words around the keyword `text[start:end]`. Where spans overlap, the first counts."""
    first, last = max(start - reach, 0), min(end + reach, len(text))
    if first and (space := text.find(" ", first, start)) >= 0:
        first = space + 1
    if last < len(text) and (space := text.rfind(" ", end, last)) >= 0:
        last = space
    edges = {first, start, end, last, *(span[edge] for span in spans for edge in ("start", "end"))}
    pieces = [Piece("… ")] if first else []
    for left, right in pairwise(sorted(x for x in edges.union(*found) if first <= x <= last)):
        span = next((span for span in spans if span["start"] <= left < span["end"]), None)
        held = [name for name in LABELS if span and has_label(span, name)]
        stance = next((name for name in held if name in STANCES), None)
        ends = span is not None and right == min(span["end"], last)
        roles = tuple(name for name in held if ends and name not in STANCES)
        is_found = any(since <= left < until for since, until in found)
        pieces.append(Piece(text[left:right], start <= left < end, stance, roles, is_found))
    return [*pieces, Piece(" …")] if last < len(text) else pieces


def has_label(span: Mapping[str, Any], label: str) -> bool:
    """Only a character can have a role."""
    axis, sign = LABELS[label]
    may_have = label in STANCES or span["kind"] == "character"
    return may_have and sign * (span.get(axis) or 0) >= THRESHOLD
