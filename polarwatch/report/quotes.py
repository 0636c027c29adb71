"""Passages, cut into pieces that the page can colour by regard."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from polarwatch.analysis.regard_spans import LABELS, THRESHOLD
from polarwatch.storage.database import Connection
from polarwatch.storage.page import read_alert_quotes, read_latest_quotes
from polarwatch.subjects import Subject
from polarwatch.wording import speaker, web_link

QUOTES_PER_SIDE = 3
REACH = 170  # characters on each side of the keyword: about a sentence


@dataclass(frozen=True)
class Piece:
    text: str
    is_keyword: bool = False
    stance: str | None = None  # "oppose" or "advocate"
    roles: tuple[str, ...] = ()  # such as "victimized"; on the last piece of a span only


@dataclass(frozen=True)
class Quote:
    pieces: list[Piece]
    speaker: str
    time: datetime
    link: str | None
    has_regard: bool


def latest_quotes(db: Connection, subject: Subject) -> dict[str, list[Quote]]:
    return {
        side: [_quote(row) for row in read_latest_quotes(db, subject, side, QUOTES_PER_SIDE)]
        for side in subject.sides
    }


def alert_quotes(db: Connection, alert: int, subject: Subject) -> dict[str, list[Quote]]:
    rows = read_alert_quotes(db, subject, alert)
    return {side: [_quote(row) for row in rows if row.side == side] for side in subject.sides}


def _quote(row: Any) -> Quote:
    spans = []
    if row.spans is not None:
        # Where the model found no span over the keyword, the keyword's own score colours it.
        keyword = {"start": row.keyword_start, "end": row.keyword_end, "kind": "topic"}
        spans = [*row.spans, keyword | {"oppose_advocate": row.oppose_advocate}]
    return Quote(
        cut(row.passage, row.keyword_start, row.keyword_end, spans),
        speaker=speaker(row),
        time=row.time,
        link=web_link(row),
        has_regard=bool(spans),
    )


def cut(text: str, start: int, end: int, spans: list[Mapping[str, Any]]) -> list[Piece]:
    """The words around the keyword `text[start:end]`. Where spans overlap, the first counts."""
    first, last = max(start - REACH, 0), min(end + REACH, len(text))
    if first and (space := text.find(" ", first, start)) >= 0:
        first = space + 1
    if last < len(text) and (space := text.rfind(" ", end, last)) >= 0:
        last = space
    edges = {first, start, end, last, *(span[edge] for span in spans for edge in ("start", "end"))}
    pieces = [Piece("… ")] if first else []
    for left, right in pairwise(sorted(edge for edge in edges if first <= edge <= last)):
        span = next((span for span in spans if span["start"] <= left < span["end"]), None)
        stances, roles = _labels(span) if span else ((), ())
        ends = span is not None and right == min(span["end"], last)
        stance = stances[0] if stances else None
        pieces.append(Piece(text[left:right], start <= left < end, stance, roles if ends else ()))
    return [*pieces, Piece(" …")] if last < len(text) else pieces


def _labels(span: Mapping[str, Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Its stance, and its roles, which only a character has."""
    scores = {name: sign * (span.get(axis) or 0) for name, (axis, sign) in LABELS.items()}
    held = [name for name, score in scores.items() if score >= THRESHOLD]
    stances = tuple(name for name in held if LABELS[name][0] == "oppose_advocate")
    roles = tuple(name for name in held if name not in stances)
    return stances, roles if span["kind"] == "character" else ()
