"""Tables as records: GDELT's, Third Eye's, and any with a time, a source and a text."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from polarwatch.ids import ROUNDED_ID
from polarwatch.ingest.chyrons import chyron_record
from polarwatch.ingest.files.options import ReadOptions
from polarwatch.ingest.files.rows import Row, read_rows
from polarwatch.ingest.files.text import TextFile, within_limit
from polarwatch.ingest.files.times import AmbiguousDate, is_day_first, read_time
from polarwatch.ingest.internet_archive import CHANNELS, content_id, programme_in, source_of
from polarwatch.ingest.posts import mentions_in
from polarwatch.records import BadRecord, InputError, Record, Rejected

_LONGEST_PROGRAMME = timedelta(days=1)
_MEDIA = dict.fromkeys(CHANNELS.values(), "broadcast") | {"twitter": "social", "bluesky": "social"}
_CLOCK = re.compile(r"\d\d?[:.]\d\d(:\d\d([.,]\d+)?)?( ?[A-Za-z.]{1,4}){0,3}( ?[+-][\d:]+)?")
_MIDNIGHT = re.compile(r"[ T]00?:00(:00)?$")
_ROW_NUMBER = re.compile(r"\d{0,9}(\.0)?")  # these start again in each file


def read_table(file: TextFile, options: ReadOptions) -> Iterator[Record | Rejected]:
    day_first = options.day_first
    for item in read_rows(file, options.columns):
        if isinstance(item, Rejected):
            yield item
            continue
        origin, row = item
        if "source" not in row and not options.source:
            raise InputError(
                f"{file.path}: no column for the source. Pass --source-column or --source."
            )
        try:
            try:
                time = _time(row, day_first, options)
            except AmbiguousDate as error:
                if (day_first := _order_in(file, options)) is None:
                    raise InputError(f"{origin}: {error}") from None
                time = _time(row, day_first, options)
            yield within_limit(_record(row, time, options), origin)
        except BadRecord as error:
            yield Rejected(origin, str(error))


def _time_text(row: Row) -> str:
    """The time, joined to its date where the two have a column each."""
    if "date" in row and row["date"] != row["time"] and _CLOCK.fullmatch(row["time"] or "0:00"):
        return f"{_MIDNIGHT.sub('', row['date'])} {row['time']}"
    return row["time"]


def _time(row: Row, day_first: bool | None, options: ReadOptions) -> datetime:
    is_archive = "item" in row or "clip" in row
    return read_time(_time_text(row), day_first, UTC if is_archive else options.timezone)


def _order_in(file: TextFile, options: ReadOptions) -> bool | None:
    """Whether the day comes first, if some rows prove it and none contradicts them."""
    if not file.path.is_file():  # a pipe cannot be read twice
        return None
    proven: set[bool | None] = set()
    for item in read_rows(replace(file, on_progress=lambda position: None), options.columns):
        if not isinstance(item, Rejected):
            proven.add(_order_proven_by(item[1]))
    proven.discard(None)
    return proven.pop() if len(proven) == 1 else None


def _order_proven_by(row: Row) -> bool | None:
    if (day_first := is_day_first(time := _time_text(row))) is not None:
        return day_first
    if not (programme := programme_in(row.get("item") or row.get("clip", ""))):
        return None
    try:
        fits = [
            day_first
            for day_first in (True, False)
            if abs(read_time(time, day_first, UTC) - programme.start) < _LONGEST_PROGRAMME
        ]
    except BadRecord:
        return None
    return fits[0] if len(fits) == 1 else None


def _record(row: Row, time: datetime, options: ReadOptions) -> Record:
    source = source_of(row.get("source") or options.source or "")
    if "clip" in row:
        return chyron_record(["", source, "", row["clip"], row["text"]], time)
    medium = "broadcast" if "item" in row else row.get("medium") or options.medium
    medium = (medium or _MEDIA.get(source, "text")).lower()
    if "mentions" in row:
        mentions = re.findall(r"[\w.:-]+", row["mentions"])
    else:
        mentions = mentions_in(row["text"]) if medium == "social" else []
    deleted = row.get("deleted", "").lower() in ("true", "yes", "1")
    return Record.from_fields(
        row
        | {
            "id": _deleted_id(row.get("id", "")) if deleted else _id(row, time),
            "time": time,
            "medium": medium,
            "source": source,
            "show": row.get("show") or options.show,
            "account": row.get("account")
            or (None if "account" in options.columns else row.get("author")),
            "mentions": mentions,
            "deleted": deleted,
        }
    )


def _deleted_id(given: str) -> str:
    if ROUNDED_ID.fullmatch(given) and not given.isdecimal():
        raise BadRecord(f"id: a spreadsheet has rounded {given!r:.60}, so it names no one post")
    return given.removesuffix(".0")


def _id(row: Row, time: datetime) -> str:
    given = row.get("id", "")
    if not (_ROW_NUMBER.fullmatch(given) or ROUNDED_ID.fullmatch(given)):
        return given
    distinguishing = (row.get(field, "") for field in ("show", "account", "url", "reply_to"))
    derived = content_id(time, row["text"].split(), *distinguishing)
    return f"{given}-{derived}" if given else derived
