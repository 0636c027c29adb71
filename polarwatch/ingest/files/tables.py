"""Rows as records: GDELT's, Third Eye's, and any with a time, a source and a text."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from polarwatch.channels import channel_named, source_of
from polarwatch.ids import ROUNDED_ID
from polarwatch.ingest.chyrons import chyron_record
from polarwatch.ingest.files.columns import Row
from polarwatch.ingest.files.options import ReadOptions
from polarwatch.ingest.files.post_rows import accounts_in, post_fields
from polarwatch.ingest.files.text import TextFile, within_limit
from polarwatch.ingest.files.times import AmbiguousDate, is_day_first, read_time
from polarwatch.ingest.internet_archive import content_id, programme_in
from polarwatch.ingest.posts import is_twitter_app, time_in_tweet_id
from polarwatch.records import BadRecord, InputError, Record, Rejected

_LONGEST_PROGRAMME = timedelta(days=1)
_PLATFORMS = ("twitter", "bluesky")
_CLOCK = re.compile(
    r"\d\d?([:.]\d\d(:\d\d([.,]\d+)?)?|(?= ?[AaPp]\.?[Mm]\b))[A-Za-z. ()]{0,30}([+-][\d:]+)?"
)
_MIDNIGHT = re.compile(r"[ T]00?:00(:00)?$")
_ROW_NUMBER = re.compile(r"\d{0,9}(\.0)?")  # these start again in each file
_NO_VALUE = ("", "na", "nan", "none", "null", "[]")  # as R and pandas fill an empty cell
_NO_ACCOUNT = "[deleted]"  # Reddit's name for everyone who has left
_NO_SOURCE = "no column for the source. Pass --source-column or --source."

Item = tuple[str, Row] | Record | Rejected  # a row with its origin, or what needs no more reading


def read_table(
    items_in: Callable[[TextFile], Iterator[Item]],
    file: TextFile,
    options: ReadOptions,
    *,
    has_header: bool = True,
) -> Iterator[Record | Rejected]:
    """`items_in` reads the file, a second time if only that can settle the order of dates."""
    for item in items_in(file):
        if not isinstance(item, tuple):
            yield item
            continue
        origin, row = item
        if has_header and not (
            options.source or row.keys() & {"source", "identifier", "tweets_only"}
        ):
            raise InputError(f"{file.path}: {_NO_SOURCE}")
        try:
            yield row_record(origin, row, options)
        except AmbiguousDate:
            options = replace(options, day_first=_order_in(items_in, file))
            yield row_record(origin, row, options)


def row_record(origin: str, row: Row, options: ReadOptions) -> Record | Rejected:
    """Raises AmbiguousDate."""
    try:
        return within_limit(_record(row, _time(row, options), options), origin)
    except AmbiguousDate as error:
        raise AmbiguousDate(f"{origin}: {error}") from None
    except BadRecord as error:
        return Rejected(origin, str(error))


def usual_medium(source: str) -> str:
    return "broadcast" if channel_named(source) else "social" if source in _PLATFORMS else "text"


def _time_text(row: Row) -> str:
    """The time, joined to its date where the two have a column each."""
    if "date" in row and row["date"] != row["time"] and _CLOCK.fullmatch(row["time"] or "0:00"):
        return f"{_MIDNIGHT.sub('', row['date'])} {row['time']}"
    return row["time"]


def _time(row: Row, options: ReadOptions) -> datetime:
    written = _time_text(row)
    if "item" in row or "clip" in row:
        return read_time(written, options.day_first, UTC)
    programme = programme_in(row.get("identifier", ""))
    if programme and ":" not in _MIDNIGHT.sub("", written) and not written.isdecimal():
        return programme.start  # the row has only the day
    zone = _given(row, "zone")
    if "header_zone" in row:
        zone = row["header_zone"] if str(options.timezone) == "UTC" else ""
    return read_time(written, options.day_first, options.timezone, zone)


def _order_in(items_in: Callable[[TextFile], Iterator[Item]], file: TextFile) -> bool | None:
    """Whether the day comes first, if some rows prove it and none contradicts them."""
    if not file.path.is_file():  # a pipe cannot be read twice
        return None
    items = items_in(replace(file, on_progress=lambda position: None))
    proven = {_order_proven_by(item[1]) for item in items if isinstance(item, tuple)} - {None}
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
    source = _source(row, time, options)
    if source == "twitter" and time_in_tweet_id(whole := row.get("id", "").removesuffix(".0")):
        row = row | {"id": whole}
    if "clip" in row:
        return chyron_record(["", source, "", row["clip"], row["text"]], time)
    programme = programme_in(row.get("identifier", ""))
    medium = "broadcast" if "item" in row else row.get("medium") or options.medium
    medium = (medium or ("broadcast" if programme else usual_medium(source))).lower()
    account = row.get("account") or (None if "account" in options.columns else row.get("author"))
    account = None if account == _NO_ACCOUNT else account
    deleted, numbers = _is_true(row, "deleted"), re.findall(r"\w+", row.get("account_numbers", ""))
    fields = row | {
        "id": _deleted_id(row.get("id", "")) if deleted else _id(row, time),
        "time": time,
        "medium": medium,
        "source": source,
        "show": row.get("show") or (programme and programme.show) or options.show,
        "account": account,
        "mentions": [name for name, _ in accounts_in(row.get("mentions", ""))],
        "account_numbers": list(zip(numbers[::2], numbers[1::2], strict=False)),
        "deleted": deleted,
        "is_edit": _is_true(row, "is_edit"),
        "filtered": _is_true(row, "filtered") or bool(_given(row, "rules")),
    }
    if medium == "social":
        ignored = ("original", "extended") if "text" in options.columns else ()
        post = {field: _given(row, field) for field in row if field not in ignored}
        fields |= post_fields(post | {"text": row["text"]}, account, source == "twitter")
    versions = re.findall(r"\d+", row.get("edits", ""))
    if row.get("id") in versions[1:]:  # each edit has an id of its own, but is the same post
        fields |= {"id": versions[0], "is_edit": not deleted}
    return Record.from_fields(fields)


def _source(row: Row, time: datetime, options: ReadOptions) -> str:
    """The row's own source, unless its column `source` holds an app or a cable firm."""
    own, default = source_of(row.get("source", "")), source_of(options.source or "")
    is_provider = row.get("provider") == row.get("source") and "source" not in options.columns
    if own and (not is_provider or usual_medium(own) != "text"):
        return own
    if programme := programme_in(row.get("identifier", "")):
        return programme.source
    if "tweets_only" in row or is_twitter_app(own):
        return default or "twitter"
    posted = time_in_tweet_id(row.get("id", "").removesuffix(".0"))
    if posted and default == "twitter":
        return default
    if posted and not (own or default) and abs(posted - time) < timedelta(days=1):
        return "twitter"
    if not (own or default):
        raise BadRecord("no source. Pass --source." if "source" in row else _NO_SOURCE)
    return own or default


def _given(row: Row, field: str) -> str:
    return "" if (value := row.get(field, "")).lower() in _NO_VALUE else value


def _is_true(row: Row, field: str) -> bool:
    return row.get(field, "").lower() in ("true", "yes", "1")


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
