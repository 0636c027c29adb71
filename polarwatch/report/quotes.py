"""Passages, cut into pieces that the page can colour by regard."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from polarwatch.analysis.regard_spans import LABELS, THRESHOLD
from polarwatch.report.subjects import Subject
from polarwatch.storage.database import Connection
from polarwatch.wording import speaker, web_link

QUOTES = 3  # a side
REACH = 170  # characters on each side of the keyword: about a sentence
LOOK_BACK = 200  # mentions, among which to find other units, and some that have their regard

_LATEST = """
SELECT * FROM (
    SELECT DISTINCT ON (unit) * FROM (
        SELECT series_id, time, source, record_id, ordinal, unit, show, account, url,
               passage, keyword_start, keyword_end
        FROM mentions WHERE NOT repeat AND series_id = (
            SELECT id FROM series WHERE current AND (keyword, medium, side) = (%s, %s, %s))
        ORDER BY time DESC LIMIT %s
    ) m LEFT JOIN LATERAL (
        SELECT oppose_advocate, harmful_helpful, victimized_aided, to_jsonb(spans) AS spans
        FROM mention_regard r WHERE (r.series_id, r.time, r.source, r.record_id, r.ordinal)
                                  = (m.series_id, m.time, m.source, m.record_id, m.ordinal)
    ) regard ON true
    ORDER BY unit, spans IS NULL, time DESC, record_id, ordinal
) by_unit ORDER BY spans IS NULL, time DESC, unit LIMIT %s
"""

_OF_ALERT = """
SELECT q.*, regard.* FROM polarwatch.alert_quotes q LEFT JOIN LATERAL (
    SELECT oppose_advocate, harmful_helpful, victimized_aided, spans
    FROM polarwatch.regard_quotes r
    WHERE (r.keyword, r.medium, r.side, r.time, r.source, r.record_id, r.ordinal)
        = (%s, %s, q.side, q.time, q.source, q.record_id, q.ordinal) LIMIT 1
) regard ON true WHERE alert_id = %s ORDER BY rank
"""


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
    """By side, each from another unit. Recent ones that have their regard come first."""
    return {
        side: [
            _quote(row)
            for row in db.execute(
                _LATEST, [subject.keyword, subject.medium, side, LOOK_BACK, QUOTES]
            )
        ]
        for side in subject.sides
    }


def alert_quotes(db: Connection, alert: int, subject: Subject) -> dict[str, list[Quote]]:
    rows = db.execute(_OF_ALERT, [subject.keyword, subject.medium, alert]).fetchall()
    return {side: [_quote(row) for row in rows if row.side == side] for side in subject.sides}


def _quote(row: Any) -> Quote:
    spans = []
    if row.spans is not None:
        # The keyword's own score stands in wherever the tagger found no span.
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
