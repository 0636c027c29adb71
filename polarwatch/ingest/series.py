"""A table of periods and values, however it was saved."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import pairwise
from pathlib import Path

from polarwatch.ingest.files.columns import Row
from polarwatch.ingest.files.options import FileFormat, SavedAs
from polarwatch.ingest.files.rows import read_rows
from polarwatch.ingest.files.sheets import read_sheets
from polarwatch.ingest.files.text import TextFile
from polarwatch.ingest.files.times import AmbiguousDate, is_day_first, read_time
from polarwatch.periods import Grain, Period
from polarwatch.records import BadRecord, InputError, Rejected

MAX_ROWS = 20_000  # over fifty years of days
_MAX_CELL_LENGTH = 80
MISSING = {"", "-", "–", "—", ".", "na", "n/a", "#n/a", "nan", "null", "none"}
FOOTERS = {"total", "grand total", "sum", "mean", "average"}
_TIME_OF_DAY = re.compile(r",?[ T]\d\d?:\d\d.*")  # dropped, so that no zone moves the day
_WEEK = re.compile(r"(\d{4})[- ]?W(\d\d?)", re.IGNORECASE)
_SHORT_MONTH = re.compile(r"([A-Za-z]{3})[- ]\d\d")  # Jun-19, a spreadsheet's form of 2019-06
_SPELLINGS = {
    Grain.YEAR: ["%Y"],
    Grain.MONTH: ["%Y %m", "%YM%m", "%m %Y", "%b %Y", "%B %Y", "%Y %b", "%Y %B", "%b %y"],
}
_LAST_YEAR = 9998  # the end of a later period may not be a date


@dataclass(frozen=True, kw_only=True)
class SeriesOptions(SavedAs):
    period_column: str = "period"
    value_column: str = "value"
    decimal_comma: bool | None = None  # None: the file has to show it


@dataclass(frozen=True)
class _Cell:
    origin: str
    text: str


def read_series(path: Path, options: SeriesOptions) -> dict[Period, float | None]:
    """Read values by period, with None for an empty one. Any bad row raises InputError."""
    rows = list(_rows(path, options))
    if not rows:
        raise InputError(
            f"{path}: holds no rows of {options.period_column},{options.value_column}."
        )
    periods = _periods([period for period, _ in rows], options.day_first)
    decimal_comma = options.decimal_comma
    if _typed_format(path) and not any("," in value.text for _, value in rows):
        decimal_comma = False  # these were numbers, not text
    values = _values([value for _, value in rows], decimal_comma)
    series: dict[Period, float | None] = {}
    for (cell, _), period, value in zip(rows, periods, values, strict=True):
        if period.grain is not periods[0].grain:
            raise InputError(
                f"{cell.origin}: {cell.text!r} is a {period.grain}, "
                f"but the first row is a {periods[0].grain}."
            )
        if series.setdefault(period, value) != value:
            raise InputError(f"{cell.origin}: a second value for {period.label}. Keep one.")
    return series


def _typed_format(path: Path) -> FileFormat | None:
    return {".xlsx": FileFormat.XLSX, ".parquet": FileFormat.PARQUET}.get(path.suffix.lower())


def table_rows(
    path: Path, encoding: str, columns: Mapping[str, str], option_names: Mapping[str, str]
) -> Iterator[tuple[str, Row]]:
    """As `read_rows`, for a workbook or Parquet too. Any bad row raises InputError."""
    file, format_ = TextFile(path, encoding), _typed_format(path)
    items: Iterator[tuple[str, Row] | Rejected] = (
        read_sheets(file, format_, columns, option_names)
        if format_
        else read_rows(file, columns, option_names)
    )
    for item in items:
        if isinstance(item, Rejected):
            raise InputError(f"{item.origin}: {item.reason}.")
        yield item


def _rows(path: Path, options: SeriesOptions) -> Iterator[tuple[_Cell, _Cell]]:
    columns = {"time": options.period_column, "text": options.value_column, "source": ""}
    called = {"time": "period", "text": "value"}
    for count, (origin, row) in enumerate(table_rows(path, options.encoding, columns, called), 1):
        if count > MAX_ROWS:
            raise InputError(f"{path}: over {MAX_ROWS:,} rows. Give one row to a period.")
        if max(len(row["time"]), len(row["text"])) > _MAX_CELL_LENGTH:
            raise InputError(f"{origin}: a cell is too long to be a period or a number.")
        is_units = count == 1 and not row["time"] and not re.search(r"\d", row["text"])
        if not is_units and row["time"].casefold() not in FOOTERS:
            yield _Cell(origin, row["time"]), _Cell(origin, row["text"])


def _periods(cells: list[_Cell], day_first: bool | None) -> list[Period]:
    for pair in pairwise(cells):
        one, other = (_SHORT_MONTH.fullmatch(cell.text) for cell in pair)
        if one and other and one[1] == other[1] and one[0] != other[0]:
            raise InputError(
                f"{pair[0].origin}: {one[0]!r} could be a day or a month. Write the year in full."
            )
    proven = {is_day_first(cell.text) for cell in cells} - {None}
    if day_first is None and len(proven) == 1:
        day_first = proven.pop()
    try:
        return _coarsened([_period(cell, day_first) for cell in cells])
    except AmbiguousDate:
        # 01/02/2019, 01/03/2019 … 01/01/2020 are months, not twelve days of each January.
        for order in () if proven else (True, False):
            periods = _coarsened([_period(cell, order) for cell in cells])
            if periods[0].grain is Grain.MONTH and len({p.first.year for p in periods}) > 1:
                return periods
        raise


def _period(cell: _Cell, day_first: bool | None) -> Period:
    try:
        period = _named_period(cell.text) or Period(
            Grain.DAY, read_time(_TIME_OF_DAY.sub("", cell.text), day_first, UTC).date()
        )
    except AmbiguousDate as error:
        raise AmbiguousDate(f"{cell.origin}: {error}") from None
    except BadRecord:
        period = None
    if not period or period.first.year > _LAST_YEAR:
        raise InputError(
            f"{cell.origin}: {cell.text!r} is not a period, "
            "as 2019, 2019-06, 2019-W23 and 2019-06-03 are."
        )
    return period


def _named_period(text: str) -> Period | None:
    """A year, month or week that is spelt as one."""
    if week := _WEEK.fullmatch(text):
        with suppress(ValueError):
            return Period(Grain.WEEK, date.fromisocalendar(int(week[1]), int(week[2]), 1))
    if re.fullmatch(r"(19|20)\d{4}", text):
        text = f"{text[:4]}-{text[4:]}"
    for grain, spellings in _SPELLINGS.items():
        for spelling in spellings:
            with suppress(ValueError):
                start = datetime.strptime(re.sub(r"[-/.,]", " ", text), spelling)  # noqa: DTZ007
                return Period(grain, start.date())
    return None


def _coarsened(periods: list[Period]) -> list[Period]:
    """Read dates that all fall on the same day of the year, month or week as those periods."""
    days = {period.first for period in periods}
    if len(days) < 2 or any(period.grain is not Grain.DAY for period in periods):
        return periods
    month_ends = all(day == Period.containing(Grain.MONTH, day).last for day in days)
    if month_ends or len({day.day for day in days}) == 1:
        grain = Grain.YEAR if len({day.month for day in days}) == 1 else Grain.MONTH
    else:
        grain = Grain.WEEK if len({day.weekday() for day in days}) == 1 else Grain.DAY
    return [Period.containing(grain, period.first) for period in periods]


def _values(cells: list[_Cell], decimal_comma: bool | None) -> list[float | None]:
    given = [cell for cell in cells if cell.text.casefold() not in MISSING]
    if decimal_comma is None:
        decimal_comma = _has_decimal_comma(given)
    numbers = {cell: read_number(cell.text, decimal_comma) for cell in given}
    for cell, number in numbers.items():
        if number is None:
            example = "0,25" if decimal_comma else "0.25"
            raise InputError(
                f"{cell.origin}: {cell.text!r} is not a number, as {example} is. "
                "Leave the cell empty for a missing period."
            )
    return [numbers.get(cell) for cell in cells]


def _has_decimal_comma(cells: list[_Cell]) -> bool:
    readings = {
        cell: (read_number(cell.text, False), read_number(cell.text, True)) for cell in cells
    }
    for point, comma in readings.values():
        if (point is None) != (comma is None):
            return point is None
    unclear = [cell for cell, (point, comma) in readings.items() if point != comma]
    if 0 < len(unclear) < len(cells):  # if all are ambiguous, a wrong guess only rescales them
        point, comma = readings[unclear[0]]
        raise InputError(
            f"{unclear[0].origin}: {unclear[0].text!r} could be {point:g} or {comma:g}. "
            "Pass --decimal-point or --decimal-comma."
        )
    return any("," in cell.text for cell in unclear)


def read_number(text: str, decimal_comma: bool) -> float | None:
    text = re.sub(r"^\((.*)\)$", r"-\1", text.replace("−", "-"))
    if decimal_comma:
        text = text.translate(str.maketrans(",.", ".,"))
    whole = r"\d*|[1-9]\d{0,2}(?:[,'’\s]\d{3})+"
    if not (found := re.fullmatch(rf"([-+]?(?:{whole})(?:\.\d*)?(?:[eE][-+]?\d+)?)\s?(%?)", text)):
        return None
    with suppress(ValueError):
        if math.isfinite(number := float(re.sub(r"[,'’\s]", "", found[1]))):
            return number / 100 if found[2] else number
    return None
