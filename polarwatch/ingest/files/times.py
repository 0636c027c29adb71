"""Times as people and spreadsheets spell them. Nothing that a value lacks is filled in."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache, partial
from zoneinfo import ZoneInfo

from polarwatch.records import BadRecord, InputError

_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_UNIX_TIME = re.compile(r"(\d{9,10})(?:[.,](\d{1,9}))?|(1\d{9})(\d{3}|\d{6})")
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
_OFFSET_NAME = re.compile(r"\b(?:GMT|UTC) ?(?=[+-]\d)")  # dateutil would reverse the sign
_SHORT_HOUR = re.compile(r" (?=\d:)")
_HOURS_EAST = {"UTC": 0, "GMT": 0, "Z": 0, "EST": -5, "EDT": -4, "CDT": -5}
_HOURS_EAST |= {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
_HOURS_EAST |= {"AKST": -9, "AKDT": -8, "HST": -10}
_US_ZONES = {  # these follow daylight saving time
    "ET": "America/New_York",
    "CT": "America/Chicago",
    "MT": "America/Denver",
    "PT": "America/Los_Angeles",
}
_SPELT_ZONE = re.compile(
    r"\(?\b(?<!/)(?:(eastern|central|mountain|pacific)(?: (standard|daylight))?(?: time)?"
    r"|([ecmp])\.?t\.?)\)?$",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"(?:GMT|UTC)? ?([+-])(\d\d?)(?::?(?<!\D\d)([0-5]\d)|:([0-5]\d))?")
# Parsing with both shows whether a value lacks its year, month or day.
_TWO_DEFAULTS = datetime(4, 1, 1), datetime(8, 3, 2)  # noqa: DTZ001
_SEASONS = datetime(2020, 1, 1), datetime(2020, 7, 1)  # noqa: DTZ001
_USED_IN = {"CST": "America/Chicago", "IST": "Asia/Kolkata", "BST": "Europe/London"}
_FARTHEST_WEST = timedelta(hours=-12)
_MONTHS = 12
_MAX_LENGTH = 80


class AmbiguousDate(InputError):
    """Day and month could be either way round."""


def is_day_first(value: str) -> bool | None:
    """What a value proves about the order of day and month, if anything."""
    if (date := _NUMERIC_DATE.search(value)) and not _may_start_with_year(date):
        first, second = int(date[1]), int(date[3])
        if 0 < min(first, second) <= _MONTHS < max(first, second) <= 31:
            return first > _MONTHS
    return None


def read_time(value: str, day_first: bool | None, zone: tzinfo, named: str = "") -> datetime:
    """A time that names no zone is in the one `named` beside it, or else in `zone`.

    Raises BadRecord, or AmbiguousDate if the order is needed and `day_first` is None.
    """
    value = value.strip()
    if unix := _UNIX_TIME.fullmatch(value):
        fraction = (unix[2] or unix[4] or "").ljust(6, "0")[:6]
        return datetime.fromtimestamp(int(unix[1] or unix[3]), UTC) + timedelta(0, 0, int(fraction))
    if _SERIAL.fullmatch(value):  # spreadsheets count from 1900 or from 1904
        raise BadRecord(f"time: {value!r:.60} is a spreadsheet's day number; format it as a date")
    try:
        time = _parse(value, day_first, zone)
        if not time.tzinfo:
            time = time.replace(tzinfo=_zone(zone, named, None) if named else zone)
        if (time.utcoffset() or timedelta()) < _FARTHEST_WEST:  # a range, such as 20:00-21:00
            raise ValueError(value)
        return time.astimezone(UTC)
    except (ValueError, ArithmeticError):
        raise BadRecord(f"time: {value!r:.60} is not a full, valid date") from None


def read_start(value: str, day_first: bool | None, zone: tzinfo) -> datetime:
    try:
        return read_time(value, day_first, zone)
    except InputError as error:
        raise InputError(f"--start: {str(error).removeprefix('time: ')}") from None


def zone_option(name: str) -> tzinfo:
    with suppress(KeyError, OSError, ValueError):
        return ZoneInfo(name)  # first, as its CET has summer time
    if not (zone := zone_named(name)):
        raise InputError(f"--timezone: {name!r} is not a time zone such as America/New_York.")
    return zone


def _parse(value: str, day_first: bool | None, zone: tzinfo) -> datetime:
    if len(value) > _MAX_LENGTH:
        raise ValueError(value)
    if date := _NUMERIC_DATE.search(value):
        value = f"{_iso_date(date, day_first)} {value[: date.start()]} {value[date.end() :]}"
        value = " ".join(value.split())
    if not value.isdigit() or len(value) == len("20190603"):
        with suppress(ValueError):
            return datetime.fromisoformat(_SHORT_HOUR.sub(" 0", value))
    from dateutil import parser

    value, zones = _OFFSET_NAME.sub("", _abbreviated(value)), partial(_zone, zone)
    one, other = (parser.parse(value, default=day, tzinfos=zones) for day in _TWO_DEFAULTS)
    if one != other or (value.isdigit() and not value.startswith(f"{one:%Y%m%d}")):
        raise ValueError(value)
    return one  # type: ignore[no-any-return]


def _iso_date(date: re.Match[str], day_first: bool | None) -> str:
    first, second, year = int(date[1]), int(date[3]), int(date[4])
    if day_first is None and _may_start_with_year(date):
        raise AmbiguousDate(
            f'"{date[0]}" could begin or end with its year. '
            "If it ends with it, pass --day-first or --month-first; if not, write the year in full."
        )
    if day_first is None:
        day_first = is_day_first(date[0])
    if day_first is None and first != second and 0 < first <= _MONTHS and 0 < second <= _MONTHS:
        one, other = (
            f"{day} {datetime(2000, month, 1, tzinfo=UTC):%B}"
            for day, month in ((first, second), (second, first))
        )
        raise AmbiguousDate(
            f'"{date[0]}" could be {one} or {other}. Pass --day-first or --month-first.'
        )
    if len(date[4]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX has it
    day, month = (first, second) if day_first else (second, first)
    return f"{year:04}-{month:02}-{day:02}"


def _may_start_with_year(date: re.Match[str]) -> bool:
    return date[2] == "-" and len(date[1]) == len(date[4]) == 2


def _abbreviated(value: str) -> str:
    """With "ET" for a final "Eastern Time" or "e.t.", and so on."""
    if not (spelt := _SPELT_ZONE.search(value)):
        return value
    name = f"{(spelt[1] or spelt[3])[0]}{(spelt[2] or '')[:1]}T".upper()
    return value[: spelt.start()] + ("-06:00" if name == "CST" else name)


@lru_cache(maxsize=256)
def zone_named(name: str) -> tzinfo | None:
    """The zone for an offset, an abbreviation that means only one, or America/New_York."""
    name = _abbreviated(name.strip())
    if name == "0":  # what pandas makes of +0000
        return UTC
    if (offset := _OFFSET.fullmatch(name)) and int(offset[2]) < 24:
        east = timedelta(hours=int(offset[2]), minutes=int(offset[3] or offset[4] or 0))
        return timezone(east if offset[1] == "+" else -east)
    if name.upper() in _HOURS_EAST:
        return timezone(timedelta(hours=_HOURS_EAST[name.upper()]))
    with suppress(KeyError, OSError, ValueError):
        return ZoneInfo(_US_ZONES.get(name, name))
    return None


def _zone(given: tzinfo, name: str | None, offset: int | None) -> tzinfo | None:
    """CST, IST and BST each name several zones, so only the `given` one can say which."""
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name is None:
        return None
    if len(name) <= _MAX_LENGTH and (zone := zone_named(name)):
        return zone
    for season in _SEASONS:
        if given.tzname(season) == name:
            return timezone(given.utcoffset(season) or timedelta(0))
    advice = f"Pass a --timezone that uses it, such as {_USED_IN[name]}" if name in _USED_IN else ""
    raise BadRecord(
        f"time: the zone {name!r:.60} is unknown or ambiguous. {advice or 'Write its offset'}."
    )
