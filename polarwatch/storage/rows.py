"""Writing rows by column name, and reading them in batches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from psycopg import sql

from polarwatch.storage.database import Connection

Row = Mapping[str, object]


def insert(db: Connection, table: str, row: Row) -> Any:
    """Returns the stored row, with its generated columns."""
    statement = sql.SQL("INSERT INTO {} ({}) VALUES ({}) RETURNING *").format(
        sql.Identifier(table), _names(row), sql.SQL(", ").join(sql.Placeholder() * len(row))
    )
    return db.execute(statement, list(row.values())).fetchone()


def insert_many(db: Connection, table: str, rows: Iterable[Row]) -> None:
    """Every row must have the columns of the first. Making them must not use the connection."""
    rows = iter(rows)
    if first := next(rows, None):
        statement = sql.SQL("COPY {} ({}) FROM STDIN").format(sql.Identifier(table), _names(first))
        with db.cursor().copy(statement) as copy:
            for row in chain([first], rows):
                copy.write_row([row[name] for name in first])


def columns(rows: Iterable[Sequence[Any]], width: int) -> list[list[Any]]:
    """The first values of the rows, as arrays for `unnest`."""
    listed = list(rows)
    return [[row[column] for row in listed] for column in range(width)]


def _names(row: Row) -> sql.Composable:
    return sql.SQL(", ").join(map(sql.Identifier, row))


def batches(db: Connection, query: str, size: int, parameters: Any = None) -> Iterator[list[Any]]:
    """The rows wait on the server, outside any transaction, so a long run does not block vacuum."""
    with db.cursor("waiting", withhold=True) as cursor:
        cursor.execute(query, parameters)
        while rows := cursor.fetchmany(size):
            yield rows
