"""Periods of whole UTC days."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum
from typing import Self

from polarwatch.records import CLOCK_SKEW

ROLLING_DAYS = 30


class Grain(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    YEAR = "year"
    ROLLING = "rolling30"


def utc_today() -> date:
    return datetime.now(UTC).date()


def latest_day() -> date:
    """The last day on which a record can fall at present."""
    return (datetime.now(UTC) + CLOCK_SKEW).date()


@dataclass(frozen=True, order=True)
class Period:
    grain: Grain
    first: date

    @classmethod
    def containing(cls, grain: Grain, day: date) -> Self:
        """The period that holds the day; of the rolling windows, the one that ends on it."""
        first = {
            Grain.DAY: day,
            Grain.WEEK: day - timedelta(day.weekday()),
            Grain.MONTH: day.replace(day=1),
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
        match self.grain:
            case Grain.MONTH:
                return (self.first + timedelta(31)).replace(day=1) - timedelta(1)
            case Grain.YEAR:
                return self.first.replace(month=12, day=31)
            case _:
                length = {Grain.DAY: 1, Grain.WEEK: 7, Grain.ROLLING: ROLLING_DAYS}[self.grain]
                return self.first + timedelta(length - 1)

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
    def label(self) -> str:
        """`2019`, `2019-06`, `2019-W23`, or for a day or a rolling window its last day."""
        formats = {Grain.WEEK: "%G-W%V", Grain.MONTH: "%Y-%m", Grain.YEAR: "%Y"}
        return self.last.strftime(formats.get(self.grain, "%Y-%m-%d"))
