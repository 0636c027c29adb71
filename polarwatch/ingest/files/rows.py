"""The header and rows of a CSV or TSV file, however it was saved."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter

from polarwatch.ingest.files.columns import (
    MAX_COLUMNS,
    MAX_TITLE_LINES,
    Row,
    check_header,
    find_columns,
    is_header,
    key_field,
    likelihood,
    zone_in_header,
)
from polarwatch.ingest.files.text import Line, TextFile
from polarwatch.records import MAX_RECORD_BYTES, BadRecord, InputError, Rejected

_SEPARATORS = ",\t;|"
_JSON = re.compile(r'\s*(\[\s*)?\{"[^"]*":|\s*[\[{]\s*$')
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d\d|\d\d?[-/. ]\w{3,9}\W+\d{4}|\w{3} \d\d?,? |\d{8}")


@dataclass(frozen=True)
class _Header:
    separator: str
    names: list[str]
    columns: dict[str, int]  # by field


def read_rows(
    file: TextFile, chosen: Mapping[str, str], option_names: Mapping[str, str] = {}
) -> Iterator[tuple[str, Row] | Rejected]:
    """Yield each row with its origin. `chosen` names columns; an empty name means none.

    `option_names` gives a field's name in error messages, such as `period` for --period-column.
    """
    # Keep just enough of an overlong line for it to be rejected.
    whole = groupby(file.lines(), itemgetter(0))
    lines = ((number, next(pieces)[1][: MAX_RECORD_BYTES + 1]) for number, pieces in whole)
    header, sample = _find_header(file, lines, chosen)
    if not header:
        return
    try:
        check_header(header.names, sample, chosen, option_names)
    except BadRecord as error:
        raise InputError(f"{file.path}: {error}") from None
    needed = max(header.columns.get(field, 0) for field in ("time", "text", "source")) + 1
    key = header.columns[key_field(chosen)]
    zone = zone_in_header(header.names, header.columns)
    for number, cells in _split(lines, header):
        if isinstance(cells, str):
            yield Rejected(file.at(number), cells)
        elif not "".join(cells).strip() or _repeats_header(cells, header, key):
            continue
        elif len(cells) < needed or "".join(cells[len(header.names) :]).strip():
            reason = f"wrong number of fields: {len(cells)}, and the header has {len(header.names)}"
            yield Rejected(file.at(number), reason)
        else:
            cells += [""] * (len(header.names) - len(cells))
            row = {field: cells[i].strip() for field, i in header.columns.items()}
            yield file.at(number), row | zone


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _repeats_header(cells: list[str], header: _Header, key: int) -> bool:
    return len(cells) > key and cells[key].strip() == header.names[key]


def _find_header(
    file: TextFile, lines: Iterator[Line], chosen: Mapping[str, str]
) -> tuple[_Header | None, list[str]]:
    """The header or, failing that, the line most like one and the cells of a row under it."""
    likeliest, best = None, (-1, False)
    sample: list[str] = []
    for number, line in islice((line for line in lines if line[1].strip()), MAX_TITLE_LINES):
        if not likeliest and _JSON.match(line):
            raise InputError(
                f"{file.path}: holds JSON, not a table. Name it with .json at the end."
            )
        if likeliest and not sample:
            cells = _cells(line, likeliest.separator)
            sample = cells if len(cells) == len(likeliest.names) and all(cells) else []
        for separator in _SEPARATORS:
            if line.count(separator) >= MAX_COLUMNS:
                raise InputError(f"{file.at(number)}: over {MAX_COLUMNS:,} columns.")
            names = [name.strip() for name in _cells(line, separator)]
            header = _Header(separator, names, find_columns(names, chosen))
            if is_header(names, chosen):
                return header, []
            if (score := likelihood(names, header.columns)) > best:
                likeliest, best, sample = header, score, []
    return likeliest, sample


def _split(lines: Iterator[Line], header: _Header) -> Iterator[tuple[int, list[str] | str]]:
    """Yield each row's cells, or what is wrong with it. An unclosed quote spoils only its row."""
    waiting: list[Line] = []
    taken: list[str] = []

    def row_from(line: str) -> Iterator[str]:
        length = 0
        while (length := length + len(line)) <= MAX_RECORD_BYTES:
            taken.append(line)
            yield line
            if not (following := next(lines, None)):
                return
            if _starts_row(line := following[1], header):
                waiting.append(following)
                return
        raise csv.Error(f"over {MAX_RECORD_BYTES:,} characters")

    while first := (waiting.pop() if waiting else next(lines, None)):
        number, line = first
        taken.clear()
        rows = csv.reader(
            row_from(line), delimiter=header.separator, skipinitialspace=True, strict=True
        )
        try:
            yield number, next(rows)
        except csv.Error as error:
            if len(taken) == 1 and header.separator == "\t":  # TSV often has no quoting at all
                yield number, line.rstrip("\n").split("\t")
            elif "expected after" in str(error) and _has_padded_quotes("".join(taken), header):
                yield number, _cells("".join(taken), header.separator)
            else:
                kind = "too large" if re.search("limit|over", str(error)) else "broken quoting"
                yield number, f"{kind}: {error}"


def _has_padded_quotes(row: str, header: _Header) -> bool:
    """Whether the only fault is spaces between a closing quote and the separator."""
    tight = re.sub(rf'" +(?=[{header.separator}\n]|$)', '"', row)
    try:
        next(csv.reader([tight], delimiter=header.separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _starts_row(line: str, header: _Header) -> bool:
    """Whether a line is a whole row with a date in its place, and not the end of a quoted text."""
    if "time" not in header.columns:
        return False
    cells = _cells(line, header.separator)
    index = header.columns.get("date", header.columns["time"])
    if len(cells) < max(index + 1, len(header.names)) or not _DATE.match(cells[index]):
        return False
    return not any(cell.count('"') % 2 for cell in cells[:index])
