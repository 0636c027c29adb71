"""What `read`, `analyze` and `ingest` share: the file options, the progress bar and the summary.

@reads_files
def analyze(reading: Reading, ...) -> None:
    for record, mentions in reading.records(matcher):
        ...
"""

import functools
import inspect
import sys
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any, Concatenate
from zoneinfo import ZoneInfo

import typer

from polarwatch.cli.output import progress_bar
from polarwatch.ingest.files import FileFormat, ReadOptions, find_files, read_files
from polarwatch.ingest.matching import Matcher
from polarwatch.records import (
    REPEAT_WINDOW,
    BadRecord,
    InputError,
    Mention,
    Record,
    Rejected,
    printable,
)

SHOWN_PER_FILE = 20  # rejected rows; the rest are only counted
SHOWN_REASONS = 5
SHOWN_SOURCES = 8
MAX_SOURCES = 1000  # that are counted, as a wrongly chosen column may hold millions


@dataclass
class Reading:
    """One run over some files, and its tally."""

    files: list[Path]
    options: ReadOptions
    shows_progress: bool = True  # on a terminal
    read: int = 0
    without_text: int = 0
    sources: Counter[str] = field(default_factory=Counter)
    matched: int = 0
    mentions: int = 0
    on_no_side: int = 0
    on_both_sides: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    failed: int = 0  # files
    _seen: "array[int]" = field(default_factory=lambda: array("q"))  # 32 bytes a mention, no text

    def records(self, matcher: Matcher) -> Iterator[tuple[Record, list[Mention]]]:
        """Yield each record, not yet cleaned, with its mentions.

        Bad rows and files are reported and passed over.
        """
        sizes = [path.stat().st_size if path.is_file() else 0 for path in self.files]
        total = sum(sizes)
        with progress_bar("Reading", shown=self.shows_progress) as show:

            def show_from(done: int, position: int) -> None:
                show(done + position, total)

            for path, done in zip(self.files, accumulate(sizes, initial=0), strict=False):
                items = read_files([path], self.options, functools.partial(show_from, done))
                try:
                    yield from self._records_of(path, items, matcher)
                except InputError as error:
                    self.failed += 1
                    _say(str(error))

    def _count(self, record: Record, sides: Sequence[str], mentions: Sequence[Mention]) -> None:
        self.read += 1
        self.without_text += not (record.text or record.deleted)
        source = f"{record.source} ({record.medium})"
        if source in self.sources or len(self.sources) < MAX_SOURCES:
            self.sources[source] += 1
        self.matched += bool(mentions)
        self.on_no_side += not sides
        self.on_both_sides += len(sides) > 1
        if not mentions:
            return
        self.mentions += len(mentions)
        time = round(record.time.timestamp() * 1000)
        for words, times in Counter((one.series, one.fingerprint) for one in mentions).items():
            self._seen.extend((hash(words), time, hash(record.id), times))

    def repeats(self) -> int:
        """How many mentions fall under the repeat rule, or belong to a record read twice."""
        if not self._seen:
            return 0
        import numpy as np

        seen = np.unique(np.frombuffer(self._seen, np.int64).reshape(-1, 4), axis=0)
        words, wait, _, _ = np.diff(seen, axis=0).T
        is_new = np.append(True, (words != 0) | (wait > REPEAT_WINDOW.total_seconds() * 1000))
        return self.mentions - int(seen[is_new, 3].sum())

    def summary(self) -> list[str]:
        lines = [
            f"Records: {self.read:,} read, {self.matched:,} matched, "
            f"{self.on_no_side:,} on no side, {self.on_both_sides:,} on both sides, "
            f"{self.rejected.total():,} rejected. "
            f"Mentions: {self.mentions:,}, of which {self.repeats():,} repeats."
        ]
        if self.sources:
            commonest = [f"{name} {n:,}" for name, n in self.sources.most_common(SHOWN_SOURCES)]
            more = ", and more" if len(self.sources) > SHOWN_SOURCES else ""
            lines.append(f"  From {', '.join(commonest)}{more}.")
        if self.without_text:
            lines.append(f"  {self.without_text:,} had no text.")
        lines += [f"  {n:,} rejected: {why}" for why, n in self.rejected.most_common(SHOWN_REASONS)]
        if self.failed:
            lines.append(f"{self.failed:,} of {len(self.files):,} files could not be read in full.")
        return lines

    def _records_of(
        self, path: Path, items: Iterator[Record | Rejected], matcher: Matcher
    ) -> Iterator[tuple[Record, list[Mention]]]:
        read, rejected = self.read, 0
        for item in items:
            if isinstance(item, Record):
                try:
                    mentions = matcher.mentions(item)
                except BadRecord as fault:
                    item = Rejected(f"{path}, record {item.id}", str(fault))
                else:
                    self._count(item, matcher.study.sides_of(item), mentions)
                    yield item, mentions
                    continue
            self.rejected[_kind(item.reason)] += 1
            if (rejected := rejected + 1) <= SHOWN_PER_FILE:
                _say(f"{item.origin}: {item.reason}")
        if rejected > SHOWN_PER_FILE:
            _say(f"{path}: {rejected - SHOWN_PER_FILE:,} more rejected.")
        if self.read == read:
            if rejected:
                raise InputError(f"{path}: nothing in it could be read.")
            _say(f"{path}: holds no records.")


def _kind(reason: str) -> str:
    """A reason without the particulars that follow its colon."""
    kind = reason.partition(":")[0]
    return f"bad {kind}" if kind in Record.model_fields else kind


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def _option(help_: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help_, metavar=metavar, rich_help_panel="Files")


def _column(field_: str) -> Any:
    return _option(f"The column of a table that holds the {field_}.", metavar="NAME")


def _reading(
    paths: Annotated[list[Path], typer.Argument(help="Files and folders, plain or gzip.")],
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
    from polarwatch.ingest.files.times import read_start

    try:
        zone = ZoneInfo(timezone)
    except (KeyError, OSError, ValueError):
        raise InputError(f"--timezone: {timezone!r} is no zone, as America/New_York is.") from None
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"--encoding: {encoding!r} is no encoding, as cp1252 is.") from None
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
    return Reading(find_files(paths, options), options)


def reads_files(command: Callable[Concatenate[Reading, ...], None]) -> Callable[..., None]:
    """Give a command the paths and file options, which reach it as its first argument.

    When it returns, the summary is printed, and the exit status is 1 if a file was unreadable.
    """
    shared = inspect.signature(_reading).parameters
    _, *own = inspect.signature(command, eval_str=True).parameters.values()

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        reading = _reading(**{name: arguments.pop(name) for name in shared})
        command(reading, **arguments)
        for line in reading.summary():
            _say(line)
        if reading.failed:
            raise typer.Exit(1)

    parameters = [one.replace(kind=one.KEYWORD_ONLY) for one in (*shared.values(), *own)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run
