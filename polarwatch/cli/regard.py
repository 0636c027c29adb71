import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polarwatch.cli.options import BackendOption
from polarwatch.cli.output import Format, progress_bar
from polarwatch.inference.backends import Backend
from polarwatch.ingest.feeds.lines import Lines
from polarwatch.ingest.files import FileFormat
from polarwatch.records import BadRecord, InputError, Span, decode_json, printable

if TYPE_CHECKING:
    from polarwatch.inference.regard.examples import Label

CHUNK_BYTES = 64 * 1024  # some 200 posts: enough to batch by length
POLES = {
    "oppose_advocate": ("opposed", "advocated"),
    "harmful_helpful": ("harmful", "helpful"),
    "victimized_aided": ("victimized", "aided"),
}

Weights = Annotated[
    Path | None,
    typer.Option(
        help="Weights from `train`, in place of the shipped ones.", exists=True, dir_okay=False
    ),
]


class Table(StrEnum):
    RATES = "rates"
    PATTERNS = "patterns"
    TARGETS = "targets"
    PAIRS = "pairs"


def _option(help_: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help_, metavar=metavar, rich_help_panel="Groups")


def regard(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Tables or JSON, for --group-column.")
    ] = None,
    backend: BackendOption = Backend.AUTO,
    weights: Weights = None,
    as_json: Annotated[bool, typer.Option("--json", help="JSON on a terminal too.")] = False,
    group_column: Annotated[
        str | None, _option("Compare each group in this column with the rest.", metavar="NAME")
    ] = None,
    text_column: Annotated[str, _option("The column of texts.", metavar="NAME")] = "text",
    account_column: Annotated[
        str | None, _option("The column of authors, which are the tests' units.", metavar="NAME")
    ] = None,
    table: Annotated[Table | None, _option("Print just this table.")] = None,
    form: Annotated[Format, _option("How to print the tables.", "--format")] = Format.TABLE,
    encoding: Annotated[str, _option("The files' encoding.")] = "utf-8",
    read_as: Annotated[FileFormat | None, _option("The format, where a name does not say.")] = None,
) -> None:
    """Find characters and topics in text, and score the author's regard for each.

    Reads records or {"text": ...} lines on standard input, and prints each with its spans.
    With --group-column, it prints each group's rates, patterns, targets and pairs instead.
    """
    if group_column is None:
        changed = text_column != "text" or form is not Format.TABLE or encoding != "utf-8"
        if changed or paths or account_column or table or read_as:
            raise InputError(
                "Files and the options for groups need --group-column. For each text's spans, "
                "give JSON Lines on standard input: polarwatch read FILE | polarwatch regard"
            )
        _print_spans(backend, weights, as_json=as_json)
        return
    from polarwatch.cli.regard_groups import print_groups
    from polarwatch.ingest.grouped import Columns
    from polarwatch.offline.models import Models

    if not paths:
        if sys.stdin.isatty():
            raise InputError("Name a file, or pipe JSON Lines in.")
        paths, read_as = [Path("/dev/stdin")], read_as or FileFormat.JSON
    options = Columns(group_column, text_column, account_column).options(encoding, read_as)
    models = Models(backend, weights, progress_bar)
    print_groups(paths, options, models, table, Format.JSON if as_json else form)


def _print_spans(backend: Backend, weights: Path | None, *, as_json: bool) -> None:
    from polarwatch.inference.regard.scorer import load_scorer, without_untrained

    scorer = load_scorer(backend, weights)
    show = coloured if sys.stdout.isatty() and not as_json else _json
    failed = False
    for batch in _input_batches():
        lines = [_parse(number, line) for number, line in batch if line.strip()]
        found = scorer.raw_scores(
            [fields.get("text") or "" for fields, _ in lines],
            [
                None if given is None else [(one.start, one.end) for one in given]
                for _, given in lines
            ],
        )
        for (fields, given), spans in zip(lines, found, strict=True):
            if given:
                spans = [
                    replace(s, kind=g.kind or s.kind) for s, g in zip(spans, given, strict=True)
                ]
            failed |= fields.keys() == {"error"}
            typer.echo(show(fields, list(map(without_untrained, spans))))
    if failed:
        raise typer.Exit(1)


def _input_batches() -> Iterator[list[tuple[int, bytes]]]:
    """Batches of the numbered lines available so far, so slow input is answered at once."""
    lines, count = Lines(), 0
    while chunk := sys.stdin.buffer.read1(CHUNK_BYTES):  # type: ignore[union-attr]
        batch = list(enumerate(lines.add(chunk), count + 1))
        count += len(batch)
        yield batch
    yield list(enumerate(lines.add(b"\n"), count + 1))


def _parse(number: int, line: bytes) -> tuple[dict[str, Any], "tuple[Label, ...] | None"]:
    """A line's fields and the spans it asks for. A bad line gives an error in its place."""
    from polarwatch.inference.regard.examples import parse_example

    try:
        if not isinstance(fields := decode_json(line), dict):
            raise BadRecord('not a JSON object, as {"text": "..."} is')
        if fields.get("deleted") is True and not fields.get("text"):
            return fields, None
        if fields.get("spans") is None:
            parse_example(fields | {"spans": []})
            return fields, None
        return fields, parse_example(fields).labels
    except BadRecord as error:
        message = f"line {number}: {error}"
        typer.echo(printable(message), err=True)
        return {"error": message}, None


def _json(fields: dict[str, Any], spans: list[Span]) -> str:
    rounded = [
        asdict(span)
        | {axis: round(score, 3) for axis in POLES if (score := getattr(span, axis)) is not None}
        for span in spans
    ]
    return json.dumps(fields | {"spans": rounded})


def coloured(fields: dict[str, Any], spans: list[Span]) -> str:
    """The text, its spans underlined (red: opposed, blue: advocated), and then their labels."""
    text, done = fields.get("text") or "", 0
    marked, notes = [], []
    for span in sorted(spans, key=lambda span: span.start):
        colour = _colour(span.oppose_advocate)
        start, end = max(span.start, done), max(span.end, done)  # given spans may overlap
        marked.append(printable(text[done:start]))
        marked.append(typer.style(printable(text[start:end]), fg=colour, underline=True))
        done = end
        labels = [
            typer.style(f"{poles[score > 0]} {score:+.2f}", fg=_colour(score))
            for axis, poles in POLES.items()
            if _colour(score := getattr(span, axis))
        ]
        if labels:
            notes.append(f"  {printable(span.text)} ({span.kind}): {', '.join(labels)}")
    return "\n".join(["".join(marked) + printable(text[done:]), *notes])


def _colour(score: float | None) -> str | None:
    """None for a score that is missing, or too weak to count as a label."""
    from polarwatch.analysis.regard_spans import THRESHOLD

    if score is None or abs(score) < THRESHOLD:
        return None
    return "bright_blue" if score > 0 else "red"
