"""Passages from the newest back, along an index, for a reader who stops when a page is full."""

from collections.abc import Generator
from datetime import datetime
from typing import Any

from polarwatch.periods import Period
from polarwatch.storage.database import Connection, scalar

Rows = Generator[Any]

_ROWS_AT_ONCE = 200
_WITHIN = "time >= %(since)s AND time < %(until)s"

_MENTIONS = f"""
SELECT series_id, time, source, record_id, ordinal, show, account, url, passage, keyword_start,
       keyword_end, CASE WHEN %(vector)s THEN vector END AS vector,
       CASE WHEN %(spans)s THEN (
           SELECT to_jsonb(spans) FROM record_regard r
           WHERE (r.medium, r.source, r.record_id) = (%(medium)s, m.source, m.record_id)
       ) END AS record_spans
FROM mentions m WHERE series_id = %(series)s AND NOT repeat AND {_WITHIN}
ORDER BY time DESC, source DESC, record_id DESC, ordinal DESC
"""

_RECORDS = f"""
SELECT time, source, record_id, show, account, url, text AS passage FROM archive
WHERE (medium, side) = (%(medium)s, %(side)s) AND {_WITHIN} AND text IS NOT NULL
  AND words IS DISTINCT FROM 0 ORDER BY time DESC, source DESC, record_id DESC
"""

_CONTEXT = """
SELECT text AS record, oppose_advocate, to_jsonb(spans) AS spans
FROM (SELECT) one
LEFT JOIN archive a ON (a.medium, a.source, a.record_id) = (%(medium)s, %(source)s, %(record_id)s)
LEFT JOIN mention_regard r ON (r.series_id, r.time, r.source, r.record_id, r.ordinal)
    = (%(series_id)s, %(time)s, %(source)s, %(record_id)s, %(ordinal)s)
"""


def current_series(db: Connection, keywords: list[str], medium: str, side: str) -> list[int]:
    rows = db.execute(
        "SELECT id FROM series WHERE current AND keyword = ANY (%s) AND (medium, side) = (%s, %s) "
        "ORDER BY id",
        [keywords, medium, side],
    )
    return [row.id for row in rows]


def count_mentions(db: Connection, series: list[int], dates: Period) -> int:
    query = (
        "SELECT sum(n) FROM sums "
        "WHERE series_id = ANY (%s) AND grain = 'day' AND first_day BETWEEN %s AND %s"
    )
    return int(scalar(db, query, series, dates.first, dates.last) or 0)


def newest_mentions(
    db: Connection,
    medium: str,
    series: int,
    times: tuple[datetime, datetime],
    *,
    vector: bool,
    spans: bool,
) -> Rows:
    """Those that are not repeats. `vector` and `record_spans` are None unless asked for."""
    given = {"medium": medium, "series": series, "vector": vector, "spans": spans}
    return _rows(db, f"series {series}", _MENTIONS, given, times)


def newest_records(
    db: Connection, medium: str, side: str, times: tuple[datetime, datetime]
) -> Rows:
    return _rows(db, "records", _RECORDS, {"medium": medium, "side": side}, times)


def read_context(db: Connection, medium: str, mention: Any) -> Any:
    """A mention's whole `record`, and its `oppose_advocate` and `spans` if it has been scored."""
    return db.execute(_CONTEXT, mention._asdict() | {"medium": medium}).fetchone()


def _rows(
    db: Connection, name: str, query: str, given: dict[str, Any], times: tuple[datetime, datetime]
) -> Rows:
    """Call it in a transaction. The plan is chosen for its first rows, so it sorts nothing."""
    db.execute("SET LOCAL cursor_tuple_fraction = 0")
    with db.cursor(name, binary=True) as cursor:
        cursor.itersize = _ROWS_AT_ONCE
        yield from cursor.execute(query, given | {"since": times[0], "until": times[1]})
