"""The cues of YouTube's json3, and of Whisper's tables and JSON."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from polarwatch.ingest.captions.cues import Cue
from polarwatch.ingest.files.options import FileFormat, ReadOptions
from polarwatch.ingest.files.text import TextFile
from polarwatch.records import InputError, Rejected

HEAD_LINES = 8  # that are read to recognize a transcript
HEAD_LENGTH = 2**20  # characters; Whisper's JSON begins with its whole text

_YOUTUBE = re.compile(r'\s*\{\s*"wireMagic"\s*:')
_WHISPER_JSON = re.compile(
    r'\s*\{\s*(?:"text":\s*"(?:[^"\\]++|\\.)*+",\s*)?"segments":\s*\[\s*\{\s*"(?:id|start)":'
)
_DATED = re.compile(r"time|date|_at$")  # a table with such a column has records, and not cues
_OFFSET = re.compile(r"\d{1,8}(\.\d+)?([eE]\+?0?[0-7])?")  # too small for a Unix time
_MALFORMED = (AttributeError, KeyError, OverflowError, TypeError, ValueError)


def transcript_format(file: TextFile, options: ReadOptions) -> FileFormat | None:
    """Recognize a transcript among tables and JSON. Its times count from the recording's start."""
    if options.columns or not file.path.is_file():  # a pipe can be read only once
        return None
    head = ""
    with suppress(InputError):  # the file's own reader reports it, after the rows before it
        for _, line in islice(file.lines(), HEAD_LINES):
            if len(head := head + line[:HEAD_LENGTH]) >= HEAD_LENGTH:
                break
    if _YOUTUBE.match(head):
        return FileFormat.JSON3
    if _WHISPER_JSON.match(head):
        return None if '"time":' in head else FileFormat.WHISPER  # a record may hold segments
    has_offsets = any(_OFFSET.fullmatch(row.get("start", "")) for _, row in _rows(head))
    return FileFormat.WHISPER if has_offsets else None


def youtube_cues(document: str, file: TextFile, zero: datetime) -> Iterator[Cue | Rejected]:
    for number, event in enumerate(_list_in(document, "events", file), 1):
        try:
            text = "".join(part.get("utf8", "") for part in event.get("segs", ()))
            if text.strip():  # other events place a window, or roll its lines up
                start = float(event["tStartMs"])
                end = start + float(event.get("dDurationMs", 0))
                yield _cue(zero, start / 1000, end / 1000, text)
        except _MALFORMED:
            yield Rejected(f"{file.path}, event {number}", f"no cue times or text: {event!r:.60}")


def whisper_cues(document: str, file: TextFile, zero: datetime) -> Iterator[Cue | Rejected]:
    if not document.lstrip().startswith("{"):
        yield from _table_cues(document, file, zero)
        return
    for number, one in enumerate(_list_in(document, "segments", file), 1):
        try:
            yield _cue(zero, float(one["start"]), float(one["end"]), one["text"])
        except _MALFORMED:
            yield Rejected(f"{file.path}, segment {number}", f"no cue times or text: {one!r:.60}")


def _rows(table: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each line under Whisper's header, with its number. One with other cells is empty."""
    separator, names = "", list[str]()
    for number, line in enumerate(io.StringIO(table), 1):
        if not names and "start" in line[:1000].lower():
            separator = max("\t,;|", key=line.count)
            found = [cell.lower() for cell in _cells(line[:1000], separator)]
            if {"start", "end", "text"} <= set(found) and not any(map(_DATED.search, found)):
                names = found
        elif names and any(cells := _cells(line, separator)):
            if len(cells) != len(names):
                yield number, {}
            elif [cell.lower() for cell in cells] != names:
                yield number, dict(zip(names, cells, strict=True))


def _cells(line: str, separator: str) -> list[str]:
    try:
        [cells] = csv.reader([line], delimiter=separator, strict=True)
    except csv.Error:  # Whisper quotes no cell, so its quotation marks are part of the text
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _table_cues(document: str, file: TextFile, zero: datetime) -> Iterator[Cue | Rejected]:
    if not any(_rows(document)):
        raise InputError(f"{file.path}: no rows under the columns start, end and text.")
    rows: list[tuple[int, float, float, str]] = []
    for number, row in _rows(document):
        try:
            rows.append((number, float(row["start"]), float(row["end"]), row["text"]))
        except KeyError:
            yield Rejected(file.at(number), "not as many cells as the header")
        except ValueError:
            yield Rejected(file.at(number), f"no cue times: {row['start'], row['end']!r:.60}")
    # Whisper counts whole milliseconds, and nobody says a letter in each. Others count seconds.
    letters = sum(len(text) for *_, text in rows)
    in_seconds = any(end % 1 > 0 for _, _, end, _ in rows) or all(row[2] < letters for row in rows)
    unit = 1 if in_seconds else 1000
    for number, start, end, text in rows:
        try:
            yield _cue(zero, start / unit, end / unit, text)
        except _MALFORMED:
            yield Rejected(file.at(number), "time: not within any recording")


def _cue(zero: datetime, start: float, end: float, text: str) -> Cue:
    """Times are in seconds. Raises one of _MALFORMED."""
    if start < 0:
        raise ValueError(start)
    return Cue(zero + timedelta(seconds=start), zero + timedelta(seconds=end), text.strip())


def _list_in(document: str, key: str, file: TextFile) -> list[Any]:
    try:
        whole = json.loads(document, strict=False)
    except ValueError as error:
        raise InputError(f"{file.path}: not JSON: {error}.") from None
    except RecursionError:
        raise InputError(f"{file.path}: nested too deeply.") from None
    if not (isinstance(whole, dict) and isinstance(items := whole.get(key), list)):
        raise InputError(f'{file.path}: has no list of "{key}", so it holds no captions.')
    return items
