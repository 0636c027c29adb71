"""What the regard job reads, and the results that it keeps."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray
from psycopg.rows import tuple_row

from polarwatch.periods import Period, latest_day
from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.sealing import sealed_before

ALL_KEYWORDS = "*"  # no keyword can be this, as each has a letter or a digit

Scope = tuple[str, Period]  # a keyword, or all of them, in a period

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
SELECT side, unit, keywords, parts.*
FROM (
    SELECT medium, source, record_id, side,
           hashtextextended(min(unit), 0) AS unit, array_agg(DISTINCT keyword) AS keywords
    FROM {_COUNTED} GROUP BY medium, source, record_id, side
) counted
JOIN record_regard USING (medium, source, record_id), LATERAL (
    SELECT array_agg(start) AS starts, array_agg(kind = 'character') AS characters,
           array_agg(oppose_advocate) AS stances, array_agg(harmful_helpful) AS deeds,
           array_agg(victimized_aided) AS fates, array_agg(target) AS targets
    FROM unnest(spans) HAVING count(*) > 0
) parts
"""


def stale_years(db: Connection) -> list[tuple[str, int]]:
    """The (medium, year) pairs that have results to bring up to date, the latest first."""
    return db.execute(
        "SELECT DISTINCT medium, extract(year FROM day)::int AS year FROM stale_regard "
        "WHERE day <= %s ORDER BY year DESC, medium",
        [latest_day()],
    ).fetchall()


def take_stale_regard(db: Connection, medium: str, year: Period) -> dict[str, set[date]]:
    """Remove the marks, in the transaction that will write the results. Days by keyword."""
    rows = db.execute(
        "WITH taken AS (DELETE FROM stale_regard WHERE medium = %s AND day BETWEEN %s AND %s "
        "RETURNING *) SELECT keyword, array_agg(DISTINCT day) AS days FROM taken GROUP BY keyword",
        [medium, year.first, min(year.last, latest_day())],
    )
    return {row.keyword: set(row.days) for row in rows}


def mark_regard_tomorrow(db: Connection, keyword: str, medium: str) -> None:
    """Have tomorrow's rolling window scored even if no record comes."""
    db.execute(
        "INSERT INTO stale_regard SELECT %s, %s, %s EXCEPT SELECT * FROM stale_regard",
        [keyword, medium, latest_day() + timedelta(1)],
    )


def counted_regard(
    db: Connection, keyword: str, medium: str, sides: list[str], since: datetime, until: datetime
) -> NDArray[np.void]:
    """Each mention that is not a repeat, by time: `day` as an ordinal, and `side` as an index."""
    given = {"keyword": keyword, "medium": medium, "sides": sides, "since": since, "until": until}
    return np.fromiter(_stream(db, _MENTIONS, given), _MENTION)


def counted_records(db: Connection, medium: str, period: Period) -> Iterator[Any]:
    """Each record with a mention that is not a repeat, once, in the columns of `_RECORDS`."""
    return _stream(db, _RECORDS, {"medium": medium, "since": period.since, "until": period.until})


def replace_results(
    db: Connection,
    table: str,
    medium: str,
    model: str,
    scopes: Sequence[Scope],
    rows: Iterable[tuple[Scope, tuple[Any, ...]]],
) -> None:
    """Replace the scopes' rows in `period_regard_<table>`. Values follow its columns' order."""
    db.cursor().executemany(
        f"DELETE FROM period_regard_{table} "
        "WHERE (grain, keyword, medium, first_day) = (%s, %s, %s, %s)",
        [(period.grain.value, keyword, medium, period.first) for keyword, period in scopes],
    )
    with db.cursor().copy(f"COPY period_regard_{table} FROM STDIN") as copy:
        for (keyword, period), values in rows:
            when = period.label, period.grain.value, period.first, period.last
            copy.write_row((keyword, medium, *when, model, *values))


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
    """Needs a transaction."""
    with db.cursor("regard", binary=True, row_factory=tuple_row) as cursor:
        cursor.itersize = _ROWS_AT_ONCE
        yield from cursor.execute(query, parameters)
