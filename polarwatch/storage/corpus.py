"""Reading a keyword's mentions, and the archive's records, for any days."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

from polarwatch.periods import Period
from polarwatch.storage.database import Connection
from polarwatch.storage.sealing import sealed_before

_ROWS_AT_ONCE = 1_000
_SEARCH_WORD = re.compile("[a-z0-9]+")

_WITHIN = "time >= %(since)s AND time < %(until)s"
_COUNTED = f"""mentions JOIN series ON id = series_id
WHERE current AND (keyword, medium) = (%(keyword)s, %(medium)s) AND NOT repeat AND {_WITHIN}"""
_KEY = "series_id, time, source, record_id, ordinal"
_QUOTE = "time, source, show, account, url, passage AS text, keyword_start, keyword_end"
_ORDER = 'time, fingerprint, source COLLATE "C", ordinal'

_USES = f"""
SELECT side, {_QUOTE}, unit, fingerprint, vector, oppose_advocate::float8 AS regard FROM (
    SELECT side, {_KEY},
           row_number() OVER (PARTITION BY side ORDER BY fingerprint, {_ORDER}) AS place
    FROM {_COUNTED}
) drawn JOIN mentions USING ({_KEY}) LEFT JOIN mention_regard USING ({_KEY})
WHERE place <= coalesce(%(sample)s::bigint, place) AND {_WITHIN} ORDER BY {_ORDER}
"""

_RECORDS = f"""
SELECT side, time, source, show, account, url, text, 0 AS keyword_start, 0 AS keyword_end
FROM archive WHERE medium = %(medium)s AND {_WITHIN} AND side IS NOT NULL AND text IS NOT NULL
  AND words IS DISTINCT FROM 0 {{}} ORDER BY time, text COLLATE "C"
"""

# Only keys are sorted, as the texts of a month may not fit the server's memory.
_DRAWN = f"""
SELECT archive.* FROM (
    SELECT DISTINCT ON (place) decode(md5(text), 'hex') AS place, medium, source, record_id
    FROM archive WHERE (medium, side) = (%(medium)s, %(side)s) AND {_WITHIN} AND text IS NOT NULL
      AND words IS DISTINCT FROM 0
    ORDER BY place, time, precedence COLLATE "C", source COLLATE "C" LIMIT %(size)s
) drawn JOIN archive USING (medium, source, record_id) ORDER BY place
"""


def spans(db: Connection, dates: Period) -> dict[str, tuple[date, date]]:
    """For each medium, the first and last day among `dates` on which a side said something."""
    rows = db.execute(
        "SELECT medium, min(day) AS first, max(day) AS last FROM day_counts "
        'WHERE day BETWEEN %s AND %s GROUP BY medium ORDER BY medium COLLATE "C"',
        [max(dates.first, sealed_before(db)), dates.last],
    )
    return {row.medium: (row.first, row.last) for row in rows}


def counted_uses(
    db: Connection, keyword: str, medium: str, dates: Period, sample: int | None
) -> list[Any]:
    given = _within(db, medium, dates) | {"keyword": keyword, "sample": sample}
    return db.execute(_USES, given, binary=True).fetchall()


def counted_quotes(db: Connection, keyword: str, medium: str, dates: Period) -> Iterator[Any]:
    query = f"SELECT side, {_QUOTE} FROM {_COUNTED} ORDER BY {_ORDER}"
    return _rows(db, query, _within(db, medium, dates) | {"keyword": keyword})


def archived_quotes(db: Connection, medium: str, dates: Period, search: str) -> Iterator[Any]:
    """The records that may hold the words of `search`."""
    words = " & ".join(_SEARCH_WORD.findall(search.lower()))
    query = _RECORDS.format("AND search_words(text) @@ %(words)s::tsquery" if words else "")
    return _rows(db, query, _within(db, medium, dates) | {"words": words})


def drawn_records(db: Connection, medium: str, side: str, dates: Period, size: int) -> list[Any]:
    """The archive's rows of the side's first texts by `draw`, and of copies the earliest."""
    return db.execute(_DRAWN, _within(db, medium, dates) | {"side": side, "size": size}).fetchall()


def _within(db: Connection, medium: str, dates: Period) -> dict[str, Any]:
    """Without sealed days, of which the last two keep their mentions for the repeat rule."""
    unsealed = Period.between(max(dates.first, sealed_before(db)), dates.last)
    return {"medium": medium, "since": unsealed.since, "until": unsealed.until}


def _rows(db: Connection, query: str, given: dict[str, Any]) -> Iterator[Any]:
    with db.transaction(), db.cursor("quotes") as cursor:
        cursor.itersize = _ROWS_AT_ONCE
        yield from cursor.execute(query, given)
