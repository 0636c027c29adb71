"""What the fill job reads and writes: its marks, the archive's search, and stored mentions."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import product
from typing import Any

import numpy as np
from psycopg.types.json import Jsonb

from polarwatch.periods import utc_today
from polarwatch.records import SET_ASIDE, Mention, RecordKey
from polarwatch.storage.archive import (
    AMONG_KEYS,
    AT_KEY,
    Archived,
    archived,
    key_of,
    mark_words_changed,
)
from polarwatch.storage.database import Connection, writing
from polarwatch.storage.mentions import Vector, delete_mentions, entries, insert_mentions, series_id
from polarwatch.storage.regard import mark_regard_stale, stored_mention, without_regard
from polarwatch.storage.rows import batches, columns
from polarwatch.storage.settings import ENCODER, REGARD_MODEL, fix_identity, setting
from polarwatch.storage.stale import ALL_KEYWORDS, FILL, Input, mark_days
from polarwatch.storage.studies import require_study
from polarwatch.storage.sums import VECTOR_TYPE
from polarwatch.study import Study

CHUNK_DAYS = 14  # enough to fill the encoder's batches, and few enough to show progress
BATCH = 500  # records

_SEARCH_WORD = re.compile("[a-z]+|[0-9]+")  # a spelling's first, with which a match must begin

_CHUNK = """
WITH latest AS (SELECT medium, day FROM stale_work WHERE job = %(job)s ORDER BY day DESC LIMIT 1)
SELECT medium, array_agg(DISTINCT keyword) AS keywords, min(s.day) AS first, max(s.day) AS last,
       array_agg(s.ctid::text) AS marks
FROM stale_work s JOIN latest USING (medium)
WHERE job = %(job)s AND s.day > latest.day - %(days)s GROUP BY medium
"""
_IN_CHUNK = "medium = %(medium)s AND time >= %(first)s AND time < %(last)s + 1"
_WITH_MENTIONS = """
SELECT archive.* FROM archive WHERE (medium, source, record_id) IN (
    SELECT l.medium, source, record_id FROM ledger l JOIN series ON id = series_id
    WHERE l.medium = %(medium)s AND time >= %(first)s AND time < %(last)s + 1
      AND keyword = ANY (%(keywords)s))
"""
_STORED = f"""
SELECT m.*, keyword, l.medium, side, version, current, passage AS text, to_jsonb(r) AS regard
FROM (SELECT * FROM ledger WHERE {AMONG_KEYS}) l JOIN series ON id = l.series_id, LATERAL (
    SELECT * FROM mentions m WHERE (m.series_id, m.time, m.source, m.record_id)
                                 = (l.series_id, l.time, l.source, l.record_id)
) m LEFT JOIN mention_regard r USING (series_id, time, source, record_id, ordinal)
ORDER BY m.series_id, ordinal
"""


@dataclass(frozen=True)
class Chunk:
    """The days from `first` to `last` of one medium, and the keywords to search them for."""

    medium: str
    keywords: list[str]
    first: date
    last: date
    marks: list[str]


@dataclass(frozen=True)
class Stored:
    """A mention with the models' results for it, as far as there are any."""

    mention: Mention
    vector: Vector | None = None
    regard: dict[str, Any] | None = None
    is_current: bool = False


@dataclass(frozen=True)
class Revision:
    """A record's new side, and its new mentions of each keyword whose mentions change."""

    row: Archived
    side: str | None
    mentions: dict[str, list[Stored]]


def next_chunk(db: Connection) -> Chunk | None:
    """The latest days come first."""
    row = db.execute(_CHUNK, {"job": FILL, "days": CHUNK_DAYS}).fetchone()
    return Chunk(*row) if row else None


def finish_chunk(db: Connection, chunk: Chunk) -> None:
    """The marks that a later change of study has added stay."""
    days = [chunk.first + timedelta(n) for n in range((chunk.last - chunk.first).days + 1)]
    with writing(db):
        # The attention job has passed over these keywords, on the days that came meanwhile too.
        passed_over = product(chunk.keywords, [chunk.medium], [*days, utc_today()])
        mark_days(db, Input.WORDS, list(passed_over))
        marks = "DELETE FROM stale_work WHERE job = %s AND ctid = ANY (%s::tid[])"
        db.execute(marks, [FILL, chunk.marks])
        db.execute(
            "DELETE FROM series WHERE version = %s "
            "AND NOT EXISTS (SELECT FROM ledger WHERE series_id = id)",
            [SET_ASIDE],
        )


def candidates(db: Connection, chunk: Chunk, spellings: Iterable[str]) -> Iterator[list[Archived]]:
    """The chunk's records that may hold one of the spellings, or have its keywords' mentions."""
    words = [_SEARCH_WORD.search(spelling) for spelling in spellings]
    query = f"SELECT * FROM archive WHERE {_IN_CHUNK}"
    if ALL_KEYWORDS not in chunk.keywords and all(words):
        query += f" AND search_words(text) @@ %(words)s::tsquery UNION {_WITH_MENTIONS}"
    prefixes = " | ".join(f"{word[0]}:*" for word in words if word)
    return batches(db, query, BATCH, vars(chunk) | {"words": prefixes})


def records_with_mentions(
    db: Connection, medium: str, keywords: Collection[str]
) -> Iterator[list[Archived]]:
    given = {"medium": medium, "keywords": list(keywords), "first": date.min, "last": date.max}
    return batches(db, _WITH_MENTIONS, BATCH, given)


def stored_mentions(
    db: Connection, rows: Sequence[Archived]
) -> dict[RecordKey, dict[str, list[Stored]]]:
    """By record and keyword, in whichever series they are."""
    found: dict[RecordKey, dict[str, list[Stored]]] = defaultdict(lambda: defaultdict(list))
    for row in db.execute(_STORED, columns(map(key_of, rows), 3), binary=True):
        vector = np.frombuffer(row.vector, VECTOR_TYPE)
        stored = Stored(stored_mention(row), vector, row.regard, row.current)
        found[key_of(row)][row.keyword].append(stored)
    return found


def revise(db: Connection, study: Study, encoder: str, revisions: Sequence[Revision]) -> None:
    """Apply them all or none, but for those whose records were removed or edited meanwhile."""
    with writing(db):
        require_study(db, study)
        now = archived(db, [key_of(one.row) for one in revisions])
        standing = {
            key_of(one.row): one
            for one in revisions
            if any(row.time == one.row.time for row in now[key_of(one.row)])
        }
        moved = [one for one in standing.values() if one.side != one.row.side]
        db.cursor().executemany(
            f"UPDATE archive SET side = %s WHERE {AT_KEY}",
            [(one.side, *key_of(one.row)) for one in moved],
        )
        mark_words_changed(db, [one.row for one in moved])
        listed = entries(db, standing)
        delete_mentions(db, [x for x in listed if x.keyword in standing[key_of(x)].mentions])
        new = [
            (x, one.row) for one in standing.values() for its in one.mentions.values() for x in its
        ]
        if new:
            fix_identity(db, ENCODER, encoder)
        insert_mentions(db, [(x.mention, row, x.vector) for x, row in new if x.vector is not None])
        _carry_regard(db, [stored for stored, _ in new])


def lacking_regard(db: Connection, chunk: Chunk) -> Iterator[list[Any]]:
    """The `medium`, `source`, `record_id` and `time` of the chunk's records that have no regard."""
    among = f"{_IN_CHUNK} AND ARRAY[keyword, '{ALL_KEYWORDS}'] && %(keywords)s"
    query = f"SELECT DISTINCT medium, source, record_id, time FROM ({without_regard('', among)}) m"
    return batches(db, query, BATCH, vars(chunk))


def _carry_regard(db: Connection, moved: Sequence[Stored]) -> None:
    places, model = [], setting(db, REGARD_MODEL)
    for stored in moved:
        if stored.regard and stored.regard["model"] == model:  # it may have been switched since
            mention = stored.mention
            key = {"series_id": series_id(db, mention.series), "ordinal": mention.ordinal}
            db.execute(
                "INSERT INTO mention_regard "
                "SELECT * FROM jsonb_populate_record(NULL::mention_regard, %s)",
                [Jsonb(stored.regard | key)],
            )
            places.append((key["series_id"], mention.record.time))
    mark_regard_stale(db, places)
