"""Rows on standard output, and progress on standard error."""

import csv
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, fields
from enum import StrEnum
from typing import Annotated, Any

import typer

from polarwatch.records import printable
from polarwatch.wording import escape_formula


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format")]


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]], form: Format) -> None:
    """Print a table, CSV or JSON. None becomes an empty cell, or null in JSON."""
    if form is Format.JSON:
        objects = [dict(zip(columns, row, strict=True)) for row in rows]
        print(json.dumps(objects, indent=2, default=str))
    elif form is Format.CSV:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(map(escape_formula, row) for row in rows)
    else:
        cells = [list(columns), *([_cell(value) for value in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for line in cells:
            print("  ".join(map(str.ljust, line, widths)).rstrip())


def print_dataclasses(kind: type, rows: Iterable[Any], form: Format) -> None:
    print_rows([field.name for field in fields(kind)], map(astuple, rows), form)


@contextmanager
def progress_bar(doing: str, *, shown: bool = True) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback that takes (done, total). On a terminal, it draws a bar."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(doing, total=None)

    def show(done: int, total: int) -> None:
        bar.start()
        bar.update(task, completed=done, total=total or None)

    try:
        yield show
    finally:
        bar.stop()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5f}"
    return "" if value is None else printable(str(value))
