"""The rows of an XLSX workbook or a Parquet file."""

import json
import logging
import os
import subprocess
import sys
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryFile

from polarwatch.ingest.files.columns import (
    MAX_COLUMNS,
    MAX_TITLE_LINES,
    MissingColumn,
    Row,
    cell,
    check_header,
    find_columns,
    is_header,
    key_field,
    likelihood,
    zone_in_header,
)
from polarwatch.ingest.files.options import FileFormat
from polarwatch.ingest.files.text import MAX_LINE_LENGTH, TextFile, check_expansion
from polarwatch.records import BadRecord, InputError

log = logging.getLogger(__name__)

MAX_MEMORY = 2**30  # bytes. A sheet is held whole, and Parquet a page of each column at a time
_CONVERT = str(Path(__file__).with_name("convert.py"))
_LEAN = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}  # reserve no buffers
_NOT_ZIP = (zipfile.BadZipFile, OSError, ValueError, NotImplementedError)  # the library says why
_OUT_OF_MEMORY = ("MemoryError", "memory allocation", "bad_alloc", "alloc of size")

Line = tuple[str, int, list[object]]  # a sheet's name, a row's number and its cells


def read_sheets(
    file: TextFile,
    format_: FileFormat,
    chosen: Mapping[str, str],
    option_names: Mapping[str, str] = {},
) -> Iterator[tuple[str, Row]]:
    """Yield each row with its origin, from every visible sheet that has the columns."""
    skipped: list[str] = []
    path, sheets = file.path, 0
    for sheet, lines in groupby(_lines(path, format_), itemgetter(0)):
        sheets += 1
        place = f"{path}, sheet {sheet}" if sheet else str(path)
        try:
            yield from _rows(place, lines, chosen, option_names)
        except MissingColumn as error:
            skipped.append(f"{place}: {error}")
        except BadRecord as error:
            raise InputError(f"{place}: {error}") from None
    if skipped and len(skipped) == sheets:
        raise InputError(" ".join(skipped[:3]))
    if skipped:
        log.warning("Sheets without the columns, skipped: %d, such as %r", len(skipped), skipped[0])


def _rows(
    place: str, lines: Iterator[Line], chosen: Mapping[str, str], option_names: Mapping[str, str]
) -> Iterator[tuple[str, Row]]:
    above: list[list[str]] = []
    for _, _, cells in islice(lines, MAX_TITLE_LINES):
        if len(cells) > MAX_COLUMNS:
            raise BadRecord(f"over {MAX_COLUMNS:,} columns.")
        names = [cell(value) for value in cells]
        if is_header(names, chosen):
            check_header(names, (), chosen, option_names)
            break
        above.append([name[:MAX_TITLE_LINES] for name in names])
    else:
        names = max(above, key=lambda names: likelihood(names, find_columns(names, chosen)))
        check_header(names, [] if above[-1] is names else above[-1], chosen, option_names)
    columns, key = find_columns(names, chosen), key_field(chosen)
    zone = zone_in_header(names, columns)
    for _, number, cells in lines:
        row = {field: cell(cells[i]) if i < len(cells) else "" for field, i in columns.items()}
        if any(row.values()) and row[key] != names[columns[key]]:
            yield f"{place}, row {number}", row | zone


def _lines(path: Path, format_: FileFormat) -> Iterator[Line]:
    if not path.is_file():
        raise InputError(f"{path}: {format_} cannot be read from a pipe. Save it to a file.")
    size, length = path.stat().st_size, 0
    with suppress(*_NOT_ZIP), zipfile.ZipFile(path) as workbook:
        check_expansion(path, sum(part.file_size for part in workbook.infolist()), size, "CSV")
    command = [sys.executable, "-P", _CONVERT, format_, os.path.realpath(path), str(MAX_MEMORY)]
    with (
        TemporaryFile() as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, env=os.environ | _LEAN
        ) as converter,
    ):
        assert converter.stdout
        try:
            while (line := converter.stdout.readline(MAX_LINE_LENGTH)).endswith(b"\n"):
                check_expansion(path, length := length + len(line), size, "CSV")
                yield json.loads(line)
            if len(line) == MAX_LINE_LENGTH:
                raise InputError(f"{path}: a row has over {MAX_LINE_LENGTH:,} characters.")
            if converter.wait():
                errors.seek(0)
                raise _failure(path, format_, errors.read(2**16).decode(errors="replace"))
        finally:
            converter.kill()


def _failure(path: Path, format_: FileFormat, errors: str) -> InputError:
    if any(sign in errors for sign in _OUT_OF_MEMORY):
        return InputError(
            f"{path}: needs over {MAX_MEMORY // 2**30} GiB of memory. Save it as CSV."
        )
    reason = errors.strip().rpartition("\n")[2].split(": ", 1)[-1].rstrip(".")
    return InputError(
        f"{path}: cannot be read as {format_}: {reason or 'the reader crashed':.200}."
    )
