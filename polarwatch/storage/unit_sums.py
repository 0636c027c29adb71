"""The stored months of a series: each unit's sum, and the keys of a sample of the mentions.

They are derived from the mentions by the scores job, so the stream pays nothing for them. A month
is out of date once one of its days is marked as stale for that job.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray
from psycopg.rows import tuple_row

from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection
from polarwatch.storage.jobs import job_lock
from polarwatch.storage.pseudonyms import pseudonyms
from polarwatch.storage.sums import SCORING_ORDER, UNIT_AND_VECTOR, VECTOR_TYPE, unit_name

JOB = "scores"
Vector = NDArray[np.float32]

_ROWS_AT_ONCE = 2_000  # over `MOST_IN_FLOAT64`, so a month read in parts is rounded as if whole
_COUNTED = """
mentions WHERE series_id = %(series)s AND NOT repeat AND time >= %(since)s AND time < %(until)s
"""
_STALE_MONTHS = f"""
SELECT DISTINCT id, date_trunc('month', day)::date
FROM stale_work JOIN series USING (keyword, medium)
WHERE job = '{JOB}' AND keyword = coalesce(%s, keyword) AND medium = coalesce(%s, medium)
"""
_SAVE_SAMPLE = f"""
INSERT INTO sampled_mentions
SELECT %(series)s, %(first)s, rank, time, source, record_id, ordinal
FROM (
    SELECT time, source, record_id, ordinal,
           row_number() OVER (ORDER BY {SCORING_ORDER}) - 1 AS place FROM {_COUNTED}
) numbered JOIN unnest(%(places)s::int8[], %(ranks)s::float8[]) AS drawn (place, rank) USING (place)
"""
# The inner limit lets each month's index scan stop early.
_READ_SAMPLE = f"""
SELECT rank, m.* FROM (
    SELECT s.* FROM unnest(%(months)s::date[]) AS month, LATERAL (
        SELECT * FROM sampled_mentions WHERE (series_id, first_day) = (%(series)s, month)
        ORDER BY rank LIMIT %(size)s
    ) s ORDER BY rank LIMIT %(size)s
) s, LATERAL (
    SELECT {UNIT_AND_VECTOR} FROM {_COUNTED}
    AND (time, source, record_id, ordinal) = (s.time, s.source, s.record_id, s.ordinal) OFFSET 0
) m
"""


def current_series(db: Connection, keyword: str, medium: str) -> dict[str, int]:
    """Each side's series id."""
    query = "SELECT side, id FROM series WHERE current AND (keyword, medium) = (%s, %s)"
    return dict(db.execute(query, [keyword, medium]).fetchall())


def months_with_mentions(db: Connection, series_id: int, year: Period) -> dict[Period, bool]:
    """In order, each with whether it is stored."""
    rows = db.execute(
        "SELECT first_day, EXISTS (SELECT FROM unit_sums u WHERE u.series_id = s.series_id "
        "                          AND u.first_day = s.first_day OFFSET 0) AS is_stored "
        "FROM sums s WHERE (series_id, grain) = (%s, 'month') AND first_day BETWEEN %s AND %s "
        "ORDER BY first_day",
        [series_id, year.first, year.last],
    )
    return {Period(Grain.MONTH, row.first_day): row.is_stored for row in rows}


def counted_in(db: Connection, series_id: int, month: Period) -> Iterator[tuple[date, str, Vector]]:
    """The day, unit and vector of each mention that is not a repeat. Needs a transaction."""
    names = pseudonyms(db)
    with db.cursor("month", binary=True) as cursor:
        cursor.itersize = _ROWS_AT_ONCE
        query = f"SELECT {UNIT_AND_VECTOR} FROM {_COUNTED} ORDER BY {SCORING_ORDER}"
        for row in cursor.execute(query, _parameters(series_id, month)):
            yield row.time.date(), unit_name(names, row), np.frombuffer(row.vector, VECTOR_TYPE)


def save_units(
    db: Connection, series_id: int, month: Period, units: Iterable[tuple[str, float, NDArray[Any]]]
) -> None:
    """Each unit's name, count and sum, in their order."""
    with db.cursor().copy("COPY unit_sums FROM STDIN (FORMAT BINARY)") as table:
        table.set_types(["int4", "date", "int4", "text", "int4", "int2", "bytea"])
        for position, (unit, count, total) in enumerate(units):
            stored = total.itemsize, total.astype(f"<f{total.itemsize}").tobytes()
            table.write_row((series_id, month.first, position, unit, int(count), *stored))


def read_units(
    db: Connection, series_id: int, month: Period
) -> Iterator[tuple[Sequence[str], Sequence[int], NDArray[Any]]]:
    """The names, counts and sums of some units at a time, in their order. Needs a transaction."""
    with db.cursor("units", binary=True, row_factory=tuple_row) as cursor:
        cursor.execute(
            "SELECT unit, n, width, total FROM unit_sums WHERE (series_id, first_day) = (%s, %s) "
            "ORDER BY position",
            [series_id, month.first],
        )
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            names, counts, widths, totals = zip(*rows, strict=True)
            sums = np.frombuffer(b"".join(totals), f"<f{widths[0]}")
            yield names, counts, sums.reshape(len(rows), -1)


def save_sample(
    db: Connection, series_id: int, month: Period, places: list[int], ranks: list[float]
) -> None:
    """A mention's place counts from 0, in the order of `counted_in`."""
    db.execute(_SAVE_SAMPLE, _parameters(series_id, month) | {"places": places, "ranks": ranks})


def read_sample(
    db: Connection, series_id: int, months: Sequence[Period], size: int
) -> list[tuple[float, str, Vector]]:
    """The rank, unit and vector of the mentions of lowest rank in these stored months together."""
    given = _parameters(series_id, Period.between(months[0].first, months[-1].last))
    given |= {"months": [month.first for month in months], "size": size}
    names, rows = pseudonyms(db), db.execute(_READ_SAMPLE, given, binary=True)
    return [(x.rank, unit_name(names, x), np.frombuffer(x.vector, VECTOR_TYPE)) for x in rows]


def drop_stale_months(
    db: Connection, keyword: str | None = None, medium: str | None = None
) -> None:
    """Of one keyword in a medium, or of all. Call it under the job's lock, before taking marks."""
    stale = db.execute(_STALE_MONTHS, [keyword, medium]).fetchall()
    for table in "unit_sums", "sampled_mentions":
        query = f"DELETE FROM {table} WHERE (series_id, first_day) = (%s, %s)"
        db.cursor().executemany(query, stale)


def erase_stale_months(db: Connection) -> None:
    """Erase removed mentions' traces now, as no worker may be running. It waits for the job."""
    with job_lock(db, JOB, wait=True), db.transaction():
        drop_stale_months(db)


def _parameters(series_id: int, days: Period) -> dict[str, Any]:
    return {"series": series_id, "first": days.first, "since": days.since, "until": days.until}
