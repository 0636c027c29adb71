"""Rows on standard output, and progress on standard error."""

import csv
import json
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format")]


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]], form: Format) -> None:
    """None is an empty cell, or null."""
    if form is Format.JSON:
        objects = [dict(zip(columns, row, strict=True)) for row in rows]
        print(json.dumps(objects, indent=2, default=str))
    elif form is Format.CSV:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(map(_not_a_formula, row) for row in rows)
    else:
        cells = [list(columns), *([_cell(value) for value in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for line in cells:
            print("  ".join(map(str.ljust, line, widths)).rstrip())


def printable(text: str) -> str:
    """The text with no control character for a terminal to obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def progress_bar(*, shown: bool = True) -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    hidden = not (shown and sys.stderr.isatty())
    console = Console(stderr=True)
    return Progress(console=console, transient=True, redirect_stdout=False, disable=hidden)


def _not_a_formula(value: object) -> object:
    risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if risky else value


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5f}"
    return "" if value is None else printable(str(value))
