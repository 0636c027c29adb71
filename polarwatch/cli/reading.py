"""What `read`, `analyze` and `ingest` share: the file options, the progress bar and the summary.

@reads_files
def analyze(reading: Reading, ...) -> None:
    for record, match in reading.records(matcher):
        ...
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any, Concatenate

import typer

from polarwatch.cli.output import progress_bar
from polarwatch.ingest.files import FileFormat, ReadOptions, find_files, read_files
from polarwatch.ingest.matching import Matcher
from polarwatch.ingest.tally import Tally, say
from polarwatch.records import InputError, Match, Record


@dataclass
class Reading:
    """One run over some files."""

    files: list[Path]
    options: ReadOptions
    shows_progress: bool = True  # on a terminal
    tally: Tally = field(default_factory=Tally)
    failed: int = 0  # files

    def add_first(self, path: Path) -> None:
        self.files[:0] = find_files([path], self.options)

    def records(self, matcher: Matcher) -> Iterator[tuple[Record, Match | None]]:
        """Yield each record, not yet cleaned, with its match.

        Bad rows and files are reported and skipped.
        """
        from polarwatch.inference.whisper import transcribe

        sizes = [path.stat().st_size if path.is_file() else 0 for path in self.files]
        total = sum(sizes)
        with progress_bar("Reading", shown=self.shows_progress) as show:

            def show_from(done: int, position: int) -> None:
                show(done + position, total)

            for path, done in zip(self.files, accumulate(sizes, initial=0), strict=False):
                show(done, total)
                on_progress = functools.partial(show_from, done)
                items = read_files([path], self.options, on_progress, transcribe)
                try:
                    yield from self.tally.match(str(path), items, matcher)
                except InputError as error:
                    self.failed += 1
                    say(str(error))


def _option(help_: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help_, metavar=metavar, rich_help_panel="Files")


def _column(field_: str) -> Any:
    return _option(f"The column, or JSON key such as a.b, that holds the {field_}.", metavar="NAME")


def _reading(
    paths: Annotated[list[Path], typer.Argument(help="Files and folders, plain, gzip or zstd.")],
    source: Annotated[str | None, _option("The source, where a file names none.")] = None,
    medium: Annotated[str | None, _option("The medium, where a file names none.")] = None,
    show: Annotated[str | None, _option("The show, where a file names none.")] = None,
    start: Annotated[
        str | None, _option("When a caption file begins, as 2019-06-03T21:00Z.", metavar="TIME")
    ] = None,
    encoding: Annotated[str, _option("The files' encoding.")] = "utf-8",
    day_first: Annotated[
        bool | None, _option("How to read a date such as 03/04/2020.", "--day-first/--month-first")
    ] = None,
    timezone: Annotated[str, _option("The zone of times that name none.", metavar="ZONE")] = "UTC",
    time_column: Annotated[str | None, _column("time")] = None,
    text_column: Annotated[str | None, _column("text")] = None,
    source_column: Annotated[str | None, _column("source")] = None,
    id_column: Annotated[str | None, _column("id")] = None,
    account_column: Annotated[str | None, _column("account")] = None,
    show_column: Annotated[str | None, _column("show")] = None,
    read_as: Annotated[FileFormat | None, _option("The format, where a name does not say.")] = None,
    keep_commercials: Annotated[
        bool, _option("Leave commercial breaks in captions.", "--keep-commercials")
    ] = False,
) -> Reading:
    from polarwatch.ingest.files.times import read_start, zone_option

    zone = zone_option(timezone)
    columns = {
        "time": time_column,
        "text": text_column,
        "source": source_column,
        "id": id_column,
        "account": account_column,
        "show": show_column,
    }
    options = ReadOptions(
        source=source,
        medium=medium,
        show=show,
        start=None if start is None else read_start(start, day_first, zone),
        encoding=encoding,
        day_first=day_first,
        timezone=zone,
        columns={name: column for name, column in columns.items() if column is not None},
        read_as=read_as,
        keep_commercials=keep_commercials,
    )
    return Reading(find_files(paths, options) if paths else [], options)


def with_options_of(
    make: Callable[..., Any], command: Callable[..., None], *, skip: int = 1
) -> Callable[..., None]:
    """Give a command the options of `make`, whose result reaches it as its first argument.

    The first `skip` parameters of `make` become those of the new command.
    """
    shared = inspect.signature(make).parameters
    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    first, rest = list(shared.values())[:skip], list(shared.values())[skip:]

    @functools.wraps(command)
    def run(*given: Any, **arguments: Any) -> None:
        command(make(*given, **{one.name: arguments.pop(one.name) for one in rest}), **arguments)

    parameters = first + [one.replace(kind=one.KEYWORD_ONLY) for one in (*own, *rest)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run


def reads_files(command: Callable[Concatenate[Reading, ...], None]) -> Callable[..., None]:
    """Give a command the paths and file options, which reach it as its first argument.

    When it returns, the summary is printed, and the exit status is 1 if a file was unreadable.
    """

    @functools.wraps(command)
    def summarized(reading: Reading, **arguments: Any) -> None:
        command(reading, **arguments)
        for line in reading.tally.summary() if reading.files else ():
            say(line)
        if reading.failed:
            say(f"{reading.failed:,} of {len(reading.files):,} files could not be read in full.")
            raise typer.Exit(1)

    return with_options_of(_reading, summarized, skip=0)


def may_read_files(command: Callable[Concatenate[Reading, ...], None]) -> Callable[..., None]:
    """As `reads_files`, but the paths may be left out."""
    run = reads_files(command)
    signature = inspect.signature(run)
    parameters = dict(signature.parameters)
    parameters["paths"] = parameters["paths"].replace(default=None)
    run.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    return run
