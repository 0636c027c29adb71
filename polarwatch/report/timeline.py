"""The parts of a chart over time: panels, lines, marks, dates, links and a table."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from itertools import pairwise
from statistics import median
from typing import Any

import numpy as np
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from polarwatch.periods import Grain, Period
from polarwatch.report import drawing
from polarwatch.report.drawing import INK, MARGIN, MUTED, SIDES, WIDTH, Chart, key, side_keys
from polarwatch.report.history import History, Point
from polarwatch.wording import GRAIN_NAMES

CROWDED = 60  # with more periods than this, lines have no markers
_LEFT, _HEADING, _STRIP, _DATES = 46, 25, 10, 18  # room for numbers, a panel's name, marks, dates
_TICKS = 5
ESTIMATE: dict[str, Any] = {"color": INK, "marker": "o", "linestyle": "-"}
_UNFINISHED: dict[str, Any] = {"marker": "D", "markerfacecolor": drawing.PAPER, "markersize": 5}
_MISSING: dict[str, Any] = {"color": MUTED, "marker": "x", "markersize": 3.5}
_ALERT: dict[str, Any] = {"color": drawing.ALARM, "marker": "^", "markersize": 6}
_OUTAGE: dict[str, Any] = {"facecolor": "none", "edgecolor": drawing.OUTAGE, "hatch": "////"}


def over_time(
    history: History,
    title: str,
    panels: dict[str, int],
    legend: Sequence[Any] = (),
    note: str = "",
    *,
    missing: tuple[str, list[Point]] | None = None,
    has_sides: bool = True,
) -> tuple[Chart, list[Any]]:
    """Panels of these names and heights, with marks for what has no value under the first."""
    subject, points = history.subject, history.points
    first, last = points[0].period, points[-1].period
    lacking, unscored = missing or ("too little data", [x for x in points if not x.has_interval])
    keys = [*side_keys(subject.sides) * has_sides, *legend]
    keys += [key("unfinished", color=INK, **_UNFINISHED)] * (not last.is_finished)
    keys += [key(lacking, **_MISSING)] * bool(unscored)
    keys += [key("alert opened", **_ALERT)] * bool(history.spikes)
    keys += [Patch(label="a feed was down", **_OUTAGE)] * bool(history.outages)
    by = GRAIN_NAMES.get(first.grain) or f"{len(first.days)}-day window"
    chart = drawing.new_chart(
        title,
        f"In {subject.medium}, by {by}, {first.first} to {last.last}",
        keys,
        sum(panels.values()) + _HEADING * len(panels) + _STRIP + _DATES,
        f"Source: {subject.medium} records of {' and '.join(subject.sides)}.{note}",
        history.synthetic,
    )
    top, drawn = 0, list[Any]()
    for name, height in panels.items():
        chart.write(MARGIN, top + _HEADING / 2 + 1, name, weight="bold", size=9.5)
        axes = chart.panel(top + _HEADING, height, _LEFT)
        axes.set(xlim=_time_range(history), xticks=[])
        axes.yaxis.set_major_locator(MaxNLocator(6 if height > 80 else 2, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(_short_number)
        axes.grid(axis="y")
        axes.set_axisbelow(True)
        top += _HEADING + height + _STRIP * (not drawn)
        drawn.append(axes)
    below = {"transform": drawn[0].get_xaxis_transform(), "clip_on": False, "linestyle": ""}
    spikes = [day.toordinal() + 0.5 for day in history.spikes]
    for places, style in ([_place(x.period) for x in unscored], _MISSING), (spikes, _ALERT):
        drawn[0].plot(places, [-8 / next(iter(panels.values()))] * len(places), **below, **style)
    down = sorted(day.toordinal() for day in history.outages)
    for run in np.split(down, np.flatnonzero(np.diff(down) > 1) + 1) if down else ():
        drawn[0].axvspan(run[0], run[-1] + 1, linewidth=0.5, **_OUTAGE)
    drawn[-1].set_xticks(*date_ticks([point.period for point in points]))
    drawn[-1].tick_params("x", length=3, color=MUTED, pad=3 + _STRIP * (len(panels) == 1))
    return chart, drawn


def date_ticks(periods: Sequence[Period], most: int = _TICKS) -> tuple[list[float], list[str]]:
    """Places and labels. A month is named as a month, and a year as a year."""
    grain, first, last = periods[0].grain, _shown(periods[0]).first, periods[-1].last
    if grain is Grain.YEAR or (last - first).days > 366 * most:
        years = range(first.year, last.year + 1)
        named, form = [Period(Grain.YEAR, date(year, 1, 1)) for year in years], "%Y"
    elif grain is Grain.MONTH or (last - first).days > 31 * most:
        days = Period.between(first, last).days
        named, form = [Period(Grain.MONTH, day) for day in days if day.day == 1], "%b %Y"
    else:
        named, form = [Period(Grain.DAY, _shown(x).first) for x in periods], "%-d %b"
    named = [x for x in named if first.toordinal() <= _place(x) <= last.toordinal() + 1]
    step = -(-len(named) // most)
    chosen = named[step // 2 :: step]
    return [_place(x) for x in chosen], [x.first.strftime(form) for x in chosen]


def _shown(period: Period) -> Period:
    """Windows overlap, so each stands on its last day."""
    return Period(Grain.DAY, period.last) if period.grain in (Grain.ROLLING, Grain.ALL) else period


def _place(period: Period) -> float:
    return (_shown(period).first.toordinal() + period.last.toordinal() + 1) / 2


def _time_range(history: History) -> tuple[int, int]:
    end = max([history.points[-1].period.last, *history.outages]) + timedelta(1)
    return _shown(history.points[0].period).first.toordinal(), end.toordinal()


def _short_number(value: float, _: object) -> str:
    size, suffix = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
    return f"{value / size:z.4g}{suffix}".replace("-", "−")


def column_of(name: str, absent: int | None = None) -> Callable[[Point], float | None]:
    return lambda point: getattr(point.row, name) if point.row else absent


def draw_line(
    axes: Any, points: Sequence[Point], value: Callable[[Point], Any], style: dict[str, Any]
) -> None:
    """A missing value breaks the line, and an unfinished period stands apart from it."""
    x, y = np.array([_place(x.period) for x in points]), np.array([*map(value, points)], float)
    done = np.array([point.period.is_finished for point in points])
    known = np.pad(done & ~np.isnan(y), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    marked, size = (list(alone), 2) if len(points) > CROWDED else (None, 3.5)
    axes.plot(x, np.where(done, y, np.nan), lw=1.2, ms=size, markevery=marked, **style)
    axes.plot(x[~done], y[~done], **style | _UNFINISHED | {"linestyle": ""})
    for line in axes.lines[-2:]:
        line.set_clip_on(False)


def draw_sides(axes: Any, points: Sequence[Point], column: str, absent: int | None = None) -> None:
    for end, style in zip("ab", SIDES, strict=True):
        draw_line(axes, points, column_of(f"{column}_{end}", absent), style)
    axes.axhline(0, color=MUTED, linewidth=0.6)


def draw_estimates(axes: Any, points: Sequence[Point], also: Sequence[float] = ()) -> None:
    """The scale holds 0, every value, and intervals of typical width. Wider ones are cut off."""
    scored = [point for point in points if point.has_interval]
    x = np.repeat([_place(one.period) for one in scored], 3)
    y = [end for one in scored for end in (one.row.low, one.row.high, np.nan)]
    width = float(np.clip(200 / len(points), 0.6, 4))
    axes.plot(x, y, color=drawing.REACH, linewidth=width, solid_capstyle="butt")
    axes.axhline(0, color=MUTED, linewidth=0.6)
    draw_line(axes, points, lambda point: point.value if point.has_interval else None, ESTIMATE)
    typical = median([one.row.high - one.row.low for one in scored] or [0])
    low = min([0, *(max(one.row.low, one.value - typical) for one in scored)])
    high = max([0, *also, *(min(one.row.high, one.value + typical) for one in scored)])
    margin = (high - low) * 0.05 or 1
    axes.set_ylim(low - margin, high + margin)


def tabulate(chart: Chart, history: History, columns: str) -> None:
    """Columns are named as in `export`, but with the sides' own names for a and b."""
    names, sides = columns.split(), dict(zip(("_a", "_b"), history.subject.sides, strict=True))
    header = [f"{x[:-2]}_{sides[x[-2:]]}" if x[-2:] in sides else x for x in names]
    chart.table = [["first_day", "last_day", "finished", *header]]
    for point in history.points:
        if period := point.row and point.period:
            values = [getattr(point.row, name) for name in names]
            chart.table.append([period.first, period.last, period.is_finished, *values])


def link_points(chart: Chart, history: History, describe: Callable[[Point], str]) -> None:
    (start, end), periods = _time_range(history), [point.period for point in history.points]
    days = [start, *(period.last.toordinal() + 1 for period in periods)]
    edges = np.interp(days, (start, end), (_LEFT, WIDTH - MARGIN)).tolist()
    height = chart.height * (1 - chart.figure.axes[-1].get_position().y0) - chart.top - _HEADING
    for point, (left, right) in zip(history.points, pairwise(edges), strict=True):
        if period := point.row and point.period:
            name = period.label if _shown(period) == period else f"{period.first} to {period.last}"
            label = f"{name}{' (unfinished)' * (not period.is_finished)}: {describe(point)}"
            box = left, _HEADING, right - left, height
            chart.link(box, label, since=period.first, until=period.last)
