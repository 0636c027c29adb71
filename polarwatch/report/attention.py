"""Share of attention: which side uses a keyword more, for all that it says."""

from dataclasses import dataclass

from polarwatch.report.history import History, Point


@dataclass(frozen=True)
class SideRate:
    name: str
    rate: float
    words: int


@dataclass(frozen=True)
class Comparison:
    """One period's rates, turned so that the side with the higher one comes first."""

    point: Point
    more: SideRate
    less: SideRate
    ratio: float | None  # None if the second side did not use the keyword
    interval: tuple[float, float] | None


def latest_comparison(history: History) -> Comparison | None:
    """Of the last finished period with rates and mentions, or else the last unfinished one."""
    rated = [one for one in _used(history) if not one.row.no_rate]
    if not (point := max(rated, key=_recency, default=None)):
        return None
    row, (name_a, name_b) = point.row, history.subject.sides
    a, b = SideRate(name_a, row.rate_a, row.words_a), SideRate(name_b, row.rate_b, row.words_b)
    interval = (row.low, row.high) if point.has_interval else None
    if b.rate > a.rate:
        a, b, interval = b, a, interval and (1 / interval[1], 1 / interval[0])
    return Comparison(point, a, b, a.rate / b.rate if b.rate else None, interval)


def latest_without_rate(history: History) -> Point | None:
    """The last period with mentions, a finished one if possible, if it has no rate."""
    point = max(_used(history), key=_recency, default=None)
    return point if point and point.row.no_rate else None


def _used(history: History) -> list[Point]:
    """A row for a period without mentions always has rates, which are 0."""
    return [x for x in history.points if x.row and (x.row.no_rate or x.row.rate_a or x.row.rate_b)]


def _recency(point: Point) -> tuple[bool, int]:
    return point.period.is_finished, point.period.first.toordinal()
