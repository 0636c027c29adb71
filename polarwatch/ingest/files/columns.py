"""Which column of a table, or key of a JSON object, holds which field of a record."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from polarwatch.records import MAX_NAME_LENGTH, BadRecord

MAX_COLUMNS = 16_384  # as in a spreadsheet, which may save all of them, empty
MAX_TITLE_LINES = 100  # above the header
_DATE = re.compile(r"\d{8}|\d\d?[-/. ]\w{1,9}[-/., ]+\d\d|[A-Za-z]{3}\.? \d\d?\w{0,2},? .*\d{4}")
_ZONE_IN_NAME = re.compile(
    r"(?<=[ _(])([ecmp][sd]?t|utc|gmt|cet|bst|ist|eastern|central|pacific)\)?$", re.IGNORECASE
)
_ALL_YEAR = {f"{us}{season}T": f"{us}T" for us in "ECMP" for season in "SD"}
_ALL_YEAR |= {"CST": "CST", "CET": "Europe/Paris"}  # CST is also China's
_EXACT_INTEGERS = 2**53  # a larger float has lost digits

# For each field, the columns that may hold it, the likeliest first, in `_normalized` form.
# A row without an id gets one from its time, text, show, account, url and reply_to. A new name for
# one of the last four would change those ids, so it goes under a field of its own, as `author` has.
_NAMES = {
    "time": "time timeutc datetimeutc datetime matchdatetime timestamp createdat publishedat date "
    "createdutc starttime published pubdate",
    "date": "date",
    "zone": "timezone tz",
    "text": "fulltext text snippet content body tweet message transcript rawcontent",
    "source": "source station channel network outlet",
    "id": "idstr id tweetid",
    "medium": "medium",
    "show": "show programme program",
    "account": "account authorusername screenname username handle",
    "author": "author authorname authorhandle authorscreenname userscreenname userusername "
    "accountacct user byline authorid userid",
    "url": "url",
    "reply_to": "replyto inreplytoscreenname inreplytousername",
    "replied": "replieduser repliedauthor replytoscreenname inreplytouserusername",
    "mentions": "mentions entitiesmentions entitiesusermentions mentionedusers",
    "lang": "lang langs language languageguess",
    "deleted": "deleted",
    "is_edit": "isedit",
    "filtered": "filtered",
    "account_numbers": "accountnumbers",
    "group": "",  # no field of a record: see `key_field`
    "provider": "source",  # to Twitter this is the app, and to the Internet Archive the cable firm
    "item": "iashowid",  # GDELT's
    "clip": "httpsarchiveorgdetails",  # Third Eye's
    "identifier": "identifier",  # the Internet Archive's
    # The rest are in exports of posts.
    "tweets_only": "entitiesmentions referencedtweetsretweetedid isquotetweet userrtid sourcelabel",
    "original": "retweetedstatusextendedtweetfulltext retweetedstatusfulltext retweettext "
    "retweetedtweetrawcontent retweetedtweetcontent reblogcontent",
    "extended": "notetweettext extendedtweetfulltext",
    "account_number": "authorid useridstr userid",
    "reply_number": "inreplytouseridstr inreplytouserid",
    "edits": "edithistorytweetids edithistorypostids",
    "rules": "matchingrules",
}

Row = dict[str, str]  # by field


class MissingColumn(BadRecord):
    """In a table this stops the file. In JSON, where each object has its own keys, it does not."""


def find_columns(names: Sequence[str], chosen: Mapping[str, str]) -> dict[str, int]:
    """Each field's position among the names. `chosen` names columns; an empty name means none."""
    return _find_columns(tuple(names), tuple(chosen.items()))


@lru_cache(maxsize=16)
def _find_columns(names: tuple[str, ...], given: tuple[tuple[str, str], ...]) -> dict[str, int]:
    chosen = dict(given)
    positions = {_normalized(name): i for i, name in reversed(list(enumerate(names)))}
    positions.pop("", None)
    columns = {}
    for field, usual in _NAMES.items():
        if chosen.get(field) and chosen[field] in names:
            columns[field] = names.index(chosen[field])
            continue
        wanted = [_normalized(chosen[field])] if field in chosen else usual.split()
        if found := [positions[name] for name in wanted if name in positions]:
            columns[field] = found[0]
    if "time" not in chosen and columns.get("time") == columns.get("date"):  # at most a day so far
        columns |= _zoned(names, "time")
    if "time" in columns and _ZONE_IN_NAME.search(names[columns["time"]]):
        columns = _zoned(names, "date") | columns
    if "time" in columns and "utc" in _normalized(names[columns["time"]]):
        columns.pop("zone", None)
    return columns


def _zoned(names: Sequence[str], field: str) -> dict[str, int]:
    """The field's position, if one of its usual names comes with a zone, as in "Time (ET)"."""
    positions = {
        _normalized(name[: zone.start()]): i
        for i, name in reversed(list(enumerate(names)))
        if (zone := _ZONE_IN_NAME.search(name))
    }
    found = [positions[name] for name in _NAMES[field].split() if name in positions]
    return {field: found[0]} if found else {}


def zone_in_header(names: Sequence[str], columns: Mapping[str, int]) -> Row:
    """What the name of the time's column adds to each row. It holds for all seasons."""
    if not (zone := "time" in columns and _ZONE_IN_NAME.search(names[columns["time"]])):
        return {}
    name = zone[1].upper()
    return {"header_zone": _ALL_YEAR.get(name, name)}


def _normalized(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def key_field(chosen: Mapping[str, str]) -> str:
    """The field that tells a row from a header or a page. Texts in groups need no time."""
    return "text" if "group" in chosen else "time"


def is_header(names: Sequence[str], chosen: Mapping[str, str]) -> bool:
    return len(names) > 1 and {key_field(chosen), "text"} <= find_columns(names, chosen).keys()


def likelihood(names: Sequence[str], columns: Mapping[str, int]) -> tuple[int, bool]:
    """Of rows that are no full header, the likeliest is the one to name in the error."""
    return len(set(columns.values())), len(names) > 1


def check_header(
    names: Sequence[str],
    first_row: Sequence[str],
    chosen: Mapping[str, str],
    option_names: Mapping[str, str] = {},
) -> None:
    """Raise MissingColumn unless the key field, the text and each chosen column is there just once.

    `option_names` gives a field's name in the message, such as `period` for --period-column.
    """
    columns = find_columns(names, chosen)
    for field in (key_field(chosen), "text", *(field for field, name in chosen.items() if name)):
        if field not in columns:
            raise missing_column(
                option_names.get(field, field), chosen.get(field), names, first_row
            )
        if names.count(name := names[columns[field]]) > 1:
            raise BadRecord(f"two columns are named {name!r}. Rename one.")


def missing_column(
    word: str, name: str | None, names: Sequence[str], cells: Sequence[str] = ()
) -> MissingColumn:
    wanted = repr(name) if name else f"for the {word}"
    advice = f"Pass --{word}-column."
    if not word:  # no option can name this column
        advice = "Give it that name again."
    elif word not in _NAMES:  # granger's, whose other file may have the column
        advice = f"Pass --{word}-column, once for both files or twice for one each."
    elif word == "time" and cells and not any(_DATE.search(one[:80]) for one in cells):
        advice = "None holds a full date, which each row needs."
    return MissingColumn(f"no column {wanted} among {', '.join(names):.300}. {advice}")


def flattened(value: Mapping[str, object]) -> dict[str, object]:
    """A JSON object's values under dotted paths, such as `user.name`. Raises BadRecord."""
    flat: dict[str, object] = {}
    objects = [("", value)]
    for prefix, members in objects:
        for key, member in members.items():
            if len(path := f"{prefix}{key}") > MAX_NAME_LENGTH:
                continue
            if isinstance(member, dict):
                objects.append((f"{path}.", member))
            elif member is not None:
                flat[path] = member
            if len(flat) + len(objects) > MAX_COLUMNS:
                raise BadRecord(f"too large: over {MAX_COLUMNS:,} keys")
    return flat


def cell(value: object) -> str:
    """A value from JSON, a workbook or Parquet, as a CSV file would have it."""
    match value:
        case None:
            return ""
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer() and abs(value) < _EXACT_INTEGERS:
            return str(int(value))
        case float() if abs(value) >= _EXACT_INTEGERS:
            return f"{value:.16e}"
        case list() | tuple():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value).strip()
