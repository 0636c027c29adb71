"""What the regard job reads, and the results that it keeps."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from psycopg.rows import tuple_row

from polarwatch.periods import Period
from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.sealing import sealed_before

_MENTION = np.dtype([("day", "i4"), ("side", "i4"), ("unit", "i8"), ("regard", "f4")])
_ROWS_AT_ONCE = 5_000

_COUNTED = """
mention_regard r JOIN mentions m USING (series_id, time, source, record_id, ordinal)
JOIN series ON id = series_id
WHERE current AND NOT repeat AND medium = %(medium)s
  AND r.time >= %(since)s AND r.time < %(until)s AND m.time >= %(since)s AND m.time < %(until)s
"""

_MENTIONS = f"""
SELECT time::date - date '0001-01-01' + 1, array_position(%(sides)s::text[], side) - 1,
       hashtextextended(unit, 0), oppose_advocate
FROM {_COUNTED} AND keyword = %(keyword)s ORDER BY time, source, record_id, ordinal
"""

_RECORDS = f"""
SELECT side, unit, keywords, regards, parts.*
FROM (
    SELECT medium, source, record_id, side,
           hashtextextended(min(unit), 0) AS unit,
           array_agg(keyword) AS keywords, array_agg(oppose_advocate) AS regards
    FROM {_COUNTED} GROUP BY medium, source, record_id, side
) counted
JOIN record_regard USING (medium, source, record_id), LATERAL (
    SELECT array_agg(start) AS starts, array_agg(kind = 'character') AS characters,
           array_agg(oppose_advocate) AS stances, array_agg(harmful_helpful) AS deeds,
           array_agg(victimized_aided) AS fates, array_agg(target) AS targets
    FROM unnest(spans)
) parts
"""


def counted_regard(
    db: Connection, keyword: str, medium: str, sides: list[str], since: datetime, until: datetime
) -> NDArray[np.void]:
    """Each mention that is not a repeat, by time: `day` as an ordinal, and `side` as an index."""
    given = {"keyword": keyword, "medium": medium, "sides": sides, "since": since, "until": until}
    return np.fromiter(_stream(db, _MENTIONS, given), _MENTION)


def counted_records(db: Connection, medium: str, period: Period) -> Iterator[Any]:
    """Each record with a mention that is not a repeat, once, in the columns of `_RECORDS`.

    `keywords` and `regards` have an item for each such mention. Without spans, `parts` are null.
    """
    return _stream(db, _RECORDS, {"medium": medium, "since": period.since, "until": period.until})


def count_unscored(db: Connection, before: date = date.max) -> int:
    """How many mentions the results leave out because they have no regard yet."""
    return int(
        scalar(
            db,
            "SELECT count(*) FROM mentions JOIN series ON id = series_id "
            "LEFT JOIN mention_regard USING (series_id, time, source, record_id, ordinal) "
            "WHERE current AND NOT repeat AND model IS NULL AND time >= %s AND time < %s",
            *(sealed_before(db), before),
        )
    )


def _stream(db: Connection, query: str, parameters: dict[str, Any]) -> Iterator[Any]:
    """Read through a server-side cursor, which needs a transaction."""
    with db.cursor("regard", binary=True, row_factory=tuple_row) as cursor:
        cursor.itersize = _ROWS_AT_ONCE
        yield from cursor.execute(query, parameters)
