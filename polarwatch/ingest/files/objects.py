"""JSON files: one object a line, or arrays, or indented objects."""

import json
import re
from collections.abc import Iterator
from itertools import chain, groupby, islice
from operator import itemgetter

from polarwatch.ingest.files.object_rows import items_in
from polarwatch.ingest.files.options import ReadOptions
from polarwatch.ingest.files.tables import Item, row_record
from polarwatch.ingest.files.text import MAX_LINE_LENGTH, Line, TextFile
from polarwatch.records import BadRecord, InputError, Record, Rejected

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")
_DOCUMENT = re.compile(r'\s*(\[\s*([\]{]|$)|\{\s*("[^"]*"\s*:\s*[\[{]\s*)?$)')
_ASSIGNMENT = re.compile(r"^window\.YTD\.[\w.]+\s*=")  # opens each file of an account's archive
_READ_AHEAD = 2**18  # characters; most objects are then parsed at the first try


def read_objects(file: TextFile, options: ReadOptions) -> Iterator[Item]:
    """Yield the records and posts, and any other object as a table's row."""
    lines = file.lines()
    first = islice((line for line in lines if line[1].strip()), 1)
    head = [(number, _ASSIGNMENT.sub("", line)) for number, line in first]
    parse = _document if head and _DOCUMENT.match(head[0][1]) else _json_lines
    found: set[str] = set()  # the fields that any row had
    for origin, value in parse(file, chain(head, lines)):
        if isinstance(value, BadRecord):
            yield Rejected(origin, str(value))
            continue
        for item in items_in(value, origin, options):
            found.update(item[1] if isinstance(item, tuple) else ())
            yield item
    for field, name in options.columns.items():
        if name and found and field not in found:
            raise InputError(f"{file.path}: no object has {name!r}. Check --{field}-column.")


def records_in(value: object, origin: str, options: ReadOptions) -> Iterator[Record | Rejected]:
    """The records in one decoded object. Raises InputError for an ambiguous date."""
    for item in items_in(value, origin, options):
        yield row_record(*item, options) if isinstance(item, tuple) else item


def _json_lines(file: TextFile, lines: Iterator[Line]) -> Iterator[tuple[str, object]]:
    for number, pieces in groupby(lines, itemgetter(0)):
        _, line = next(pieces)
        if len(line) == MAX_LINE_LENGTH:
            yield file.at(number), BadRecord(f"too large: over {MAX_LINE_LENGTH:,} characters")
        elif line := line.strip():
            yield file.at(number), _parse(line.removesuffix(","))


def _parse(line: str) -> object:
    try:
        return _DECODER.decode(line)
    except ValueError as error:
        return BadRecord(f"not JSON: {getattr(error, 'msg', error)}")
    except RecursionError:
        return BadRecord("nested too deeply")


def _document(file: TextFile, lines: Iterator[Line]) -> Iterator[tuple[str, object]]:
    """Yield the members of arrays, and the objects outside them, holding about one at a time."""
    number, buffer = next(lines)
    position = 0
    while True:
        start = _BETWEEN_OBJECTS.match(buffer, position).end()  # type: ignore[union-attr]
        number += buffer.count("\n", position, start)
        try:
            value, position = _DECODER.raw_decode(buffer, start)
        except RecursionError:
            raise InputError(f"{file.at(number)}: nested too deeply.") from None
        except ValueError as error:
            rest, position = buffer[start:], 0
            buffer = rest + _take(lines, max(len(rest), _READ_AHEAD))
            if not buffer:
                return
            if buffer == rest or len(rest) > MAX_LINE_LENGTH:
                raise InputError(
                    f"{file.at(number)}: the object that starts here is broken, cut off or over "
                    f"{MAX_LINE_LENGTH:,} characters ({getattr(error, 'msg', error)}). "
                    "The rest of the file was not read."
                ) from None
        else:
            yield file.at(number), value
            number += buffer.count("\n", start, position)


def _take(lines: Iterator[Line], length: int) -> str:
    taken = []
    for _, line in lines:
        taken.append(line)
        if (length := length - len(line)) <= 0:
            break
    return "".join(taken)
