"""Periods of whole UTC days."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum
from typing import Self

from polarwatch.records import CLOCK_SKEW, EARLIEST_TIME, InputError

ROLLING_DAYS = 30


class Grain(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"
    ROLLING = "rolling30"
    ALL = "all"  # one period, of any days


STORED_GRAINS = (Grain.DAY, Grain.WEEK, Grain.MONTH, Grain.YEAR, Grain.ROLLING)  # by the monitor
_MONTHS_IN = {Grain.MONTH: 1, Grain.QUARTER: 3, Grain.YEAR: 12}


def utc_today() -> date:
    return datetime.now(UTC).date()


def latest_day() -> date:
    """The last day on which a record can fall at present."""
    return (datetime.now(UTC) + CLOCK_SKEW).date()


@dataclass(frozen=True, order=True)
class Period:
    grain: Grain
    first: date
    _last: date = date.min  # of the grain `all`, whose length is not fixed

    @classmethod
    def between(cls, first: date, last: date) -> Self:
        return cls(Grain.ALL, first, last)

    @classmethod
    def containing(cls, grain: Grain, day: date) -> Self:
        """The period that holds the day; of the rolling windows, the one that ends on it."""
        first = {
            Grain.DAY: day,
            Grain.WEEK: day - timedelta(day.weekday()),
            Grain.MONTH: day.replace(day=1),
            Grain.QUARTER: day.replace(month=day.month - (day.month - 1) % 3, day=1),
            Grain.YEAR: day.replace(month=1, day=1),
            Grain.ROLLING: day - timedelta(ROLLING_DAYS - 1),
        }
        return cls(grain, first[grain])

    @classmethod
    def all_containing(cls, grain: Grain, day: date) -> list[Self]:
        """Every period that holds the day, except rolling windows that end in the future."""
        reach = min(ROLLING_DAYS, (latest_day() - day).days + 1) if grain is Grain.ROLLING else 1
        return [cls.containing(grain, day + timedelta(ahead)) for ahead in range(reach)]

    @property
    def last(self) -> date:
        if self.grain is Grain.ALL:
            return self._last
        if months := _MONTHS_IN.get(self.grain):
            return (self.first + timedelta(31 * months)).replace(day=1) - timedelta(1)
        length = {Grain.DAY: 1, Grain.WEEK: 7, Grain.ROLLING: ROLLING_DAYS}[self.grain]
        return self.first + timedelta(length - 1)

    def __contains__(self, day: date) -> bool:
        return self.first <= day <= self.last

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(n) for n in range((self.last - self.first).days + 1)]

    @property
    def since(self) -> datetime:
        return datetime.combine(self.first, time(), UTC)

    @property
    def until(self) -> datetime:
        """The first moment after the period."""
        return datetime.combine(self.last + timedelta(1), time(), UTC)

    @property
    def is_finished(self) -> bool:
        return self.last < utc_today()

    @property
    def previous(self) -> "Period":
        """The period of as many whole months, or else as many days, that ends before this one."""
        first, after = self.first, self.last + timedelta(1)
        if first.day == after.day == 1 and self.grain is not Grain.ROLLING:
            start = 2 * (12 * first.year + first.month) - (12 * after.year + after.month) - 1
            earlier = date(start // 12, start % 12 + 1, 1)
        else:
            earlier = first - (after - first)
        if self.grain is Grain.ALL:
            return Period.between(earlier, first - timedelta(1))
        return Period(self.grain, earlier)

    @property
    def label(self) -> str:
        """`2019`, `2019-Q2`, `2019-06`, `2019-W23`, `all`, or else the period's last day."""
        formats = {
            Grain.WEEK: "%G-W%V",
            Grain.MONTH: "%Y-%m",
            Grain.QUARTER: f"%Y-Q{self.last.month // 3}",
            Grain.YEAR: "%Y",
            Grain.ALL: "all",
        }
        return self.last.strftime(formats.get(self.grain, "%Y-%m-%d"))


ALWAYS = Period.between(EARLIEST_TIME.date(), date(9000, 1, 1))


def read_period(text: str | date, option: str) -> Period:
    """A year, month or day as the user wrote it. Raises InputError, which names the option."""
    written = text.strftime("%Y-%m-%d") if isinstance(text, date) else str(text).strip()
    if parts := re.fullmatch(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?", written):
        with suppress(ValueError):
            first = date(*(int(part or 1) for part in parts.groups()))
            if first in ALWAYS:
                return Period(
                    Grain.DAY if parts[3] else Grain.MONTH if parts[2] else Grain.YEAR, first
                )
    raise InputError(
        f"{option}: {written!r:.60} is not a date such as 2020-06-30, 2020-06 or 2020."
    )


def halves(dates: Period, split: date | None) -> list[Period]:
    """The days before the split, and those from it on."""
    if not split:
        return []
    if not dates.first < split <= dates.last:
        raise InputError(f"--split {split} leaves no days on one side of it.")
    return [Period.between(dates.first, split - timedelta(1)), Period.between(split, dates.last)]


def chosen_dates(since: str | date | None, until: str | date | None) -> Period:
    """From the first day of `since` to the last day of `until`. Raises InputError."""
    first = read_period(since, "--since").first if since else ALWAYS.first
    last = read_period(until, "--until").last if until else ALWAYS.last
    if last < first:
        raise InputError(f"--until {until} is before --since {since}.")
    return Period.between(first, last)
