"""JSON files of records or posts: one object a line, or arrays, or indented objects."""

import json
import re
from collections.abc import Iterator
from itertools import chain, groupby, islice
from operator import itemgetter

from polarwatch.ingest.files.options import ReadOptions
from polarwatch.ingest.files.text import MAX_LINE_LENGTH, Line, TextFile, within_limit
from polarwatch.ingest.posts import bluesky_records, is_bluesky, is_twitter, twitter_records
from polarwatch.records import BadRecord, InputError, Record, Rejected

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")
_DOCUMENT = re.compile(r'\s*(\[\s*([\]{]|$)|\{\s*("[^"]*"\s*:\s*[\[{]\s*)?$)')
_READ_AHEAD = 2**18  # characters; most objects are then parsed at the first try


def read_objects(file: TextFile, options: ReadOptions) -> Iterator[Record | Rejected]:
    lines = file.lines()
    head = list(islice((line for line in lines if line[1].strip()), 1))
    parse = _document if head and _DOCUMENT.match(head[0][1]) else _json_lines
    for origin, value in parse(file, chain(head, lines)):
        if isinstance(value, BadRecord):
            yield Rejected(origin, str(value))
        else:
            yield from records_in(value, origin, options)


def records_in(value: object, origin: str, options: ReadOptions) -> Iterator[Record | Rejected]:
    """The records in one decoded object: a record, a post or a page of posts."""
    if is_bluesky(value):
        items = bluesky_records(value, origin)
    elif is_twitter(value):
        items = twitter_records(value, origin)
    else:
        items = [_record(value, origin, options)]
    return (within_limit(item, origin) for item in items)


def _record(value: object, origin: str, options: ReadOptions) -> Record | Rejected:
    missing = []
    if isinstance(value, dict):
        defaults = {"source": options.source, "medium": options.medium, "show": options.show}
        if isinstance(author := value.get("author"), str):
            defaults["account"] = author
        value = value | {name: given for name, given in defaults.items() if not value.get(name)}
        missing = [f"--{name}" for name in ("source", "medium") if not value[name]]
    try:
        return Record.from_fields(value)
    except BadRecord as error:
        hint = f". Pass {' and '.join(missing)}." if missing else ""
        return Rejected(origin, f"{error}{hint}")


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
