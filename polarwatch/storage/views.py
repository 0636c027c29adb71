"""Reads the public views, which make up the schema `polarwatch`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from psycopg import sql
from psycopg.rows import tuple_row

from polarwatch.periods import Grain, Period
from polarwatch.records import InputError
from polarwatch.storage.database import Connection

_ROWS_AT_ONCE = 2_000


@dataclass(frozen=True)
class View:
    name: str
    columns: dict[str, str]  # the type of each, in order

    @property
    def is_series(self) -> bool:
        """Whether it is a time series that is stored once for each grain."""
        return "grain" in self.columns and ("period" in self.columns or self.name == "live_sp")

    @property
    def days(self) -> tuple[str, str] | None:
        """The columns that give a row's first and last day, if it has any."""
        if {"first_day", "last_day"} <= self.columns.keys():
            return "first_day", "last_day"
        dated = (name for name in ("time", "day", "opened", "started") if name in self.columns)
        return next(((name, name) for name in dated), None)


def select(
    db: Connection,
    view: str,
    *,
    distinct: str = "",
    order: str = "",
    limit: int | None = None,
    **where: Any,
) -> list[Any]:
    """The rows of a view that have these column values. A list matches any of its values.

    `order` and `distinct` are column names with spaces between them. In `order`, "-time" sorts
    descending. With `distinct`, the rows have only those columns.
    """
    columns = sql.SQL(", ").join(map(sql.Identifier, distinct.split()))
    query = sql.SQL("SELECT {} FROM {} WHERE true").format(
        sql.SQL("DISTINCT ") + columns if distinct else sql.SQL("*"),
        sql.Identifier("polarwatch", view),
    )
    for column, value in where.items():
        test = "IS NULL" if value is None else "= ANY ({})" if isinstance(value, list) else "= {}"
        query += sql.SQL(" AND {} " + test).format(sql.Identifier(column), value)
    if order:
        query += sql.SQL(" ORDER BY ") + sql.SQL(", ").join(
            sql.SQL("{} DESC" if key[0] == "-" else "{}").format(sql.Identifier(key.lstrip("-")))
            for key in order.split()
        )
    return db.execute(query + sql.SQL(" LIMIT {}").format(limit)).fetchall()


def find_view(db: Connection, name: str) -> View:
    views: dict[str, dict[str, str]] = {}
    for view, column, kind in db.execute(
        "SELECT table_name, column_name, data_type FROM information_schema.columns "
        "WHERE table_schema = 'polarwatch' ORDER BY table_name, ordinal_position"
    ):
        views.setdefault(view, {})[column] = kind
    if (plain := name.lower().removeprefix("polarwatch.").replace("-", "_")) not in views:
        raise InputError(f"There is no table {name!r}. Choose from: {', '.join(views)}.")
    return View(plain, views[plain])


def read_view(
    db: Connection, view: View, grain: Grain | None, dates: Period | None = None
) -> Iterator[Any]:
    """Its rows, or those of one grain that touch the dates, sorted by its columns from the left."""
    touching: object = True
    if dates and view.days:
        first, last = map(sql.Identifier, view.days)
        touching = sql.SQL("{} >= {} AND {} < {}").format(last, dates.since, first, dates.until)
    order = [
        sql.SQL('{} COLLATE "C"' if kind == "text" else "{}").format(sql.Identifier(column))
        for column, kind in view.columns.items()
        if kind != "json"  # PostgreSQL cannot sort json
    ]
    query = sql.SQL("SELECT * FROM {} WHERE {} AND {} ORDER BY {}").format(
        sql.Identifier("polarwatch", view.name),
        sql.SQL("grain = {}").format(grain.value) if grain else True,
        touching,
        sql.SQL(", ").join(order),
    )
    with db.transaction(), db.cursor("view", row_factory=tuple_row) as cursor:
        cursor.itersize = _ROWS_AT_ONCE
        yield from cursor.execute(query)
