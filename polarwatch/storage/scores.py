"""Stored scores."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import cache

from psycopg.rows import class_row

from polarwatch.periods import ALWAYS, Grain, Period
from polarwatch.results import Score
from polarwatch.storage.database import Connection
from polarwatch.storage.rows import Row, columns, insert_many


def replace_periods(
    db: Connection,
    table: str,
    medium: str,
    scopes: Sequence[tuple[str, Period]],
    rows: Iterable[tuple[Period, Row]],
) -> None:
    """In a table of results by period, replace the rows of each (keyword, period) in `scopes`."""
    db.execute(
        f"DELETE FROM {table} WHERE medium = %s AND (keyword, grain, first_day) IN "
        "(SELECT * FROM unnest(%s::text[], %s::text[], %s::date[]))",
        [medium, *columns(((k, p.grain.value, p.first) for k, p in scopes), 3)],
    )

    @cache
    def dated(at: Period) -> Row:
        return {"grain": at.grain.value, "first_day": at.first, "last_day": at.last}

    insert_many(
        db, table, [{**dated(at), "period": at.label, "medium": medium, **row} for at, row in rows]
    )


def replace_scores(
    db: Connection,
    keyword: str,
    medium: str,
    periods: Sequence[Period],
    scores: Iterable[tuple[Period, Score]],
) -> None:
    """The view adds the rates, which the attention job keeps."""
    rows = (
        (period, {name: x for name, x in vars(score).items() if name not in ("rate_a", "rate_b")})
        for period, score in scores
    )
    replace_periods(db, "period_scores", medium, [(keyword, period) for period in periods], rows)


def read_scores(db: Connection, grain: Grain, dates: Period = ALWAYS) -> list[Score]:
    query = (
        f"SELECT {', '.join(field.name for field in fields(Score))} FROM polarwatch.scores "
        "WHERE grain = %s AND last_day >= %s AND first_day <= %s "
        'ORDER BY keyword COLLATE "C", medium COLLATE "C", first_day, '
        'side_a COLLATE "C", side_b COLLATE "C"'
    )
    return (
        db.cursor(row_factory=class_row(Score))
        .execute(query, [grain.value, dates.first, dates.last])
        .fetchall()
    )
