"""What one JSON object is: a record, a post, a page of rows, or a row."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import cast

from polarwatch.ingest.files.columns import (
    Row,
    cell,
    find_columns,
    flattened,
    key_field,
    missing_column,
    zone_in_header,
)
from polarwatch.ingest.files.options import ReadOptions
from polarwatch.ingest.files.tables import Item, usual_medium
from polarwatch.ingest.files.text import within_limit
from polarwatch.ingest.posts import Json, bluesky_records, is_bluesky, is_twitter, twitter_records
from polarwatch.records import MAX_RECORD_BYTES, BadRecord, Record, Rejected

_POST_KEYS = {"id", "id_str", "created_at", "text", "full_text"}  # read rightly without an option
_LISTS = {"mentions", "reply_to", "lang", "account_numbers", "edits", "rules", "tweets_only"}


def items_in(value: object, origin: str, options: ReadOptions) -> Iterator[Item]:
    if (items := _known(value, origin, options)) is not None:
        yield from (within_limit(item, origin) for item in items)
    elif not isinstance(value, dict):
        yield Rejected(origin, "not a JSON object")
    elif (members := _members(value, options.columns)) is None:
        yield _row(value, origin, options.columns)
    else:
        for number, member in enumerate(members, 1):
            place = f"{origin}, item {number}"
            if (items := _known(member, place, options)) is None:
                yield _row(member, place, options.columns)
            else:
                yield from (within_limit(item, place) for item in items)


def _known(value: object, origin: str, options: ReadOptions) -> list[Record | Rejected] | None:
    """Read polarwatch's own records and the platforms' posts, unless an option picks other keys."""
    if not isinstance(value, dict):
        return None
    picked = _picked(value, options.columns)
    if _POST_KEYS.issuperset(filter(None, picked.values())):
        if is_bluesky(value):
            return bluesky_records(value, origin)
        if is_twitter(value, options.source):
            return twitter_records(value, origin)
    if "group" in picked or any(
        key != field and (key or "medium" not in value) for field, key in picked.items()
    ):
        return None
    defaults = {"source": options.source, "medium": options.medium, "show": options.show}
    if isinstance(author := value.get("author"), str):
        defaults["account"] = author
    fields = value | {name: given for name, given in defaults.items() if not value.get(name)}
    is_deletion = fields.get("deleted") is True and not ("text" in fields and "time" in fields)
    if is_deletion and not fields["medium"]:
        fields["medium"] = usual_medium(str(fields["source"]).lower())
    try:
        return [Record.from_fields(fields)] if fields["medium"] else None
    except BadRecord as error:
        advice = "" if fields["source"] else ". Pass --source."
        return [Rejected(origin, f"{error}{advice}")] if is_deletion and "id" in fields else None


def _picked(value: Json, chosen: Mapping[str, str]) -> dict[str, str]:
    """The key that each column option picks in the object, or "" for one that it hides.

    An option that picks nothing may be meant for another file of the run.
    """
    if not chosen:
        return {}
    with suppress(BadRecord):
        names = list(flattened(value))
        columns = find_columns(names, chosen)
        hidden = {field: "" for field, name in chosen.items() if not name and field in value}
        return hidden | {field: names[columns[field]] for field in chosen if field in columns}
    return {}


def _members(value: Json, chosen: Mapping[str, str]) -> Iterator[Json] | None:
    """The rows of an object that is not one itself: a page of an API, or a table from pandas."""
    names = [str(key) for key in value]
    columns, key = find_columns(names, chosen), key_field(chosen)
    are_objects = _all(members := list(value.values()), dict)
    if are_objects and key not in columns:
        is_numbered = all(name.isdecimal() for name in names)
        if is_numbered or (_have_same_keys(members) and _has_text(members[0], chosen)):
            return iter(members)  # orient="index"
    if are_objects and _have_same_keys(members):
        rows = next(iter(value.values()))  # orient="columns"
        return ({name: column[row] for name, column in value.items()} for row in rows)
    if "text" in columns and key in columns:
        return None
    if isinstance(header := value.get("columns"), list) and _all(value.get("data"), list):
        return (dict(zip(map(str, header), row, strict=False)) for row in value["data"])  # "split"
    with suppress(BadRecord):
        flat = flattened(value)
        lists = [_unwrapped(cast(list[Json], one)) for one in flat.values() if _all(one, dict)]
        if lists and "text" not in find_columns(list(flat), chosen):
            rows = max(lists, key=lambda rows: (_has_text(rows[0], chosen), len(rows)))
            if key not in columns or _has_text(rows[0], chosen):  # else a row, which lacks a text
                return iter(rows)
    return None


def _unwrapped(rows: list[Json]) -> list[Json]:
    """Reddit's API puts each member of a listing under `data`, beside its `kind`."""
    is_wrapped = all(
        one.keys() == {"kind", "data"} and isinstance(one["data"], dict) for one in rows
    )
    return [one["data"] for one in rows] if is_wrapped else rows


def _have_same_keys(objects: list[Json]) -> bool:
    return len(objects) > 1 and all(one and one.keys() == objects[0].keys() for one in objects)


def _all(value: object, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(one, kind) for one in value)


def _has_text(value: Json, chosen: Mapping[str, str]) -> bool:
    with suppress(BadRecord):
        return "text" in find_columns(list(flattened(value)), chosen)
    return False


def _row(value: Json, origin: str, chosen: Mapping[str, str]) -> tuple[str, Row] | Rejected:
    try:
        flat = flattened(value)
        names, values = list(flat), list(flat.values())
        columns = find_columns(names, chosen)
        for field in key_field(chosen), "text":
            if field not in columns:
                sample = [cell(one) for one in values if not isinstance(one, list)]
                raise missing_column(field, chosen.get(field), names, sample)
        row = {field: _cell(field, values[position]) for field, position in columns.items()}
    except BadRecord as error:
        return Rejected(origin, str(error))
    except RecursionError:
        return Rejected(origin, "nested too deeply")
    if "source" in value and "source" not in chosen and value["source"] is None:
        row.setdefault("source", "")
    return origin, row | zone_in_header(names, columns)


def _cell(field: str, value: object) -> str:
    if isinstance(value, list) and field not in _LISTS:
        if field in ("time", "text", "source", "id"):
            raise BadRecord(f"{field}: is a list, and must be one value")
        return ", ".join(one for one in value if isinstance(one, str))
    if len(text := cell(value)) > MAX_RECORD_BYTES:
        raise BadRecord(f"too large: {field} has over {MAX_RECORD_BYTES:,} characters")
    return text
