"""The chart of a keyword's frames, and that of the scores which `analyze` gives."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from polarwatch.analysis.explanation import Description, Frame
from polarwatch.periods import Grain, Period
from polarwatch.records import InputError
from polarwatch.report import drawing
from polarwatch.report.drawing import INK, LINE, MARGIN, MUTED, SIDES, WIDTH, Chart, wrap
from polarwatch.report.timeline import date_ticks
from polarwatch.results import Score
from polarwatch.subjects import Subject
from polarwatch.wording import count, units

FEWEST_MENTIONS = 10  # of a side in a period, for its share to be drawn
MOST_PANELS = 12
_HEADING, _ROW, _GAP = 34, 28, 9  # heights: the columns' names, a frame's drawing, and between
_BARS, _LINES = (40, 186), (206, WIDTH - 36)  # the left and right edge of each column


def frames_chart(found: Description, synthetic: bool = False, split: date | None = None) -> Chart:
    """A row for each frame, with each side's share of it in all and over time."""
    score, subject = found.score, Subject.of(found.score)
    if not found.frames:
        raise InputError(
            f"There is no figure, as the mentions of “{score.keyword}” form no frames."
        )
    frames = by_side(found.frames)
    labels = [wrap(frame.label, 76) for frame in frames]
    bottoms = _HEADING + np.cumsum([LINE * len(lines) + _ROW + _GAP for lines in labels]) - _GAP
    label = frames[0].history[0].period
    grain = Grain.WEEK if "W" in label else Grain.MONTH if "-" in label else Grain.YEAR
    periods = [Period(grain, one.first_day) for one in frames[0].history]
    legend = drawing.side_keys(subject.sides)
    legend += [drawing.key(str(split), color=MUTED, linestyle=":")] * bool(split)
    chart = drawing.new_chart(
        f"How {score.side_a} and {score.side_b} use “{score.keyword}”",
        f"Frames in {score.medium}, {found.first_day} to {found.last_day}",
        legend,
        bottoms[-1] + 4,
        f"Source: {count(score.n_a)} and {count(score.n_b, 'mention')} in {score.medium}, from "
        f"{units(score)}. A frame is a cluster of mentions, named by its most typical phrases. "
        f"Thin lines are 95% intervals. A {grain} with under {FEWEST_MENTIONS} mentions is left "
        "out, and each row has its own scale.",
        synthetic,
    )
    chart.write(MARGIN, 8, "Share of the side’s mentions", weight="bold", size=9.5)
    chart.write(_LINES[0], 8, f"By {grain}", weight="bold", size=9.5)
    sheet = chart.panel(0, bottoms[-1], 0, WIDTH)  # one set of axes, in points, draws every row
    sheet.set(xlim=(0, WIDTH), ylim=(bottoms[-1], 0), xticks=[], yticks=[])
    for lines, bottom in zip(labels, bottoms, strict=True):
        for at, line in enumerate(reversed(lines)):
            chart.write(MARGIN, bottom - _ROW - 7 - LINE * at, line)
    _draw_shares(chart, sheet, subject, frames, bottoms)
    _draw_histories(chart, sheet, frames, bottoms, periods, split)
    _tabulate(chart, found, frames, periods)
    return chart


def by_side(frames: Sequence[Frame]) -> list[Frame]:
    """From the one in which the first side is furthest ahead, to the second side's."""
    return sorted(frames, key=lambda x: (x.share_b or 0) - (x.share_a or 0))


def _draw_shares(
    chart: Chart, sheet: Any, subject: Subject, frames: Sequence[Frame], bottoms: Any
) -> None:
    rows = [[x.share_a, x.low_a, x.high_a, x.share_b, x.low_b, x.high_b] for x in frames]
    shares = np.array(rows, float)
    ends = np.interp(shares, (0, np.nanmax(shares)), _BARS)
    for at, style in enumerate(SIDES):
        y, (value, low, high) = bottoms - _ROW + 8 + 12 * at, ends[:, 3 * at : 3 * at + 3].T
        sheet.hlines(y, _BARS[0], value, color=style["color"], linewidth=8, alpha=0.25)
        sheet.hlines(y, low, high, color=style["color"], linewidth=1)
        sheet.plot(value, y, **style | {"linestyle": "", "markersize": 4})
        for place, share in zip(y, np.nan_to_num(shares[:, 3 * at]), strict=True):
            chart.write(_BARS[0] - 4, place, f"{share:.0%}", color=style["color"], ha="right")
    for frame, bottom in zip(frames, bottoms, strict=True):
        said = _both(subject.sides, frame.share_a, frame.share_b)
        box = 0, bottom - _ROW - LINE, _LINES[0] - 4, _ROW + LINE
        chart.link(box, f"{frame.label}: {said}", frame=frame.number)


def _draw_histories(
    chart: Chart,
    sheet: Any,
    frames: Sequence[Frame],
    bottoms: Any,
    periods: Sequence[Period],
    split: date | None,
) -> None:
    """Each row has its own scale, whose top is written at its right."""
    days = [*(period.first.toordinal() for period in periods), periods[-1].last.toordinal() + 1]
    span = days[0], days[-1]
    edges = np.interp(days, span, _LINES)
    middles = (edges[1:] + edges[:-1]) / 2
    for day, name in zip(*date_ticks(periods, 3), strict=True):
        chart.write(float(np.interp(day, span, _LINES)), 23, name, color=MUTED, ha="center")
    sheet.hlines([*bottoms, *(bottoms - _ROW + 2)], *_LINES, color=drawing.GRID, linewidth=0.8)
    if split:
        x = np.interp(split.toordinal(), span, _LINES)
        sheet.vlines([x] * len(frames), bottoms - _ROW, bottoms, color=MUTED, lw=1, linestyle=":")
    for frame, bottom in zip(frames, bottoms, strict=True):
        rows = np.array([[x.share_a, x.share_b, x.n_a, x.n_b] for x in frame.history], float)
        shares = np.where(rows[:, 2:] >= FEWEST_MENTIONS, rows[:, :2], np.nan)
        top = max(0.1, np.ceil(10 * np.nanmax(shares, initial=0)) / 10)
        chart.write(_LINES[1] + 3, bottom - _ROW + 4, f"{top:.0%}", color=MUTED, size=8.5)
        for own, style in zip(shares.T, SIDES, strict=True):
            y = bottom - (_ROW - 2) * own / top
            sheet.plot(middles, y, lw=1.1, ms=1.8, clip_on=False, **style)
        for period, one, left, right in zip(periods, frame.history, edges, edges[1:], strict=False):
            if one.share_a or one.share_b:
                a, b = f"{one.share_a or 0:.0%}", f"{one.share_b or 0:.0%}"
                said = f"{one.period}: {a} of {one.n_a:,} and {b} of {count(one.n_b, 'mention')}"
                box = left, bottom - _ROW, right - left, _ROW
                chart.link(box, said, frame=frame.number, since=period.first, until=period.last)


def _both(sides: Sequence[str], *shares: float | None) -> str:
    return ", ".join(f"{side} {x or 0:.0%}" for side, x in zip(sides, shares, strict=True))


def _tabulate(
    chart: Chart, found: Description, frames: Sequence[Frame], periods: Sequence[Period]
) -> None:
    """For each frame, a row for all the days, and then one for each period."""
    sides, whole = Subject.of(found.score).sides, (found.first_day, found.last_day)
    names = [f"{x}_{side}" for x in ("n", "share", "low", "high") for side in sides]
    chart.table = [["frame", "period", "first_day", "last_day", *names]]
    for x in frames:
        shares = x.share_a, x.share_b, x.low_a, x.low_b, x.high_a, x.high_b
        chart.table.append([x.label, "all", *whole, found.score.n_a, found.score.n_b, *shares])
        for period, one in zip(periods, x.history, strict=True):
            own = one.n_a, one.n_b, one.share_a, one.share_b, *[None] * 4
            chart.table.append([x.label, one.period, period.first, period.last, *own])


def scores_chart(scores: Sequence[Score], synthetic: bool = False) -> Chart:
    """A panel for each keyword, medium and pair of sides: divergence, with its interval."""
    by_subject = defaultdict(list)
    for score in scores:
        by_subject[Subject.of(score)].append(score)
    if not 0 < len(by_subject) <= MOST_PANELS:
        raise InputError(
            f"A figure takes the scores of 1 to {MOST_PANELS} keywords, media and pairs of sides, "
            f"and these have {len(by_subject)}."
        )
    periods = sorted({score.period for score in scores})
    chart = drawing.new_chart(
        "How differently the sides use each keyword",
        f"Divergence, {periods[0]} to {periods[-1]}",
        [drawing.interval_key()],
        140 * len(by_subject),
        "Periods in which a side has fewer than 3 units are left out.",
        synthetic,
    )
    places = MaxNLocator(4, integer=True).tick_values(0, len(periods) - 1)
    ticks = sorted({int(x) for x in places if 0 <= x < len(periods)})
    for at, (subject, own) in enumerate(by_subject.items()):
        chart.write(MARGIN, 140 * at + 10, str(subject), weight="bold", size=9.5)
        axes = chart.panel(140 * at + 22, 96, 54, WIDTH - 24)
        # Points are not joined, so that a period without a score is not bridged.
        x = [periods.index(score.period) for score in own]
        value, low, high = np.array([(s.divergence, s.low, s.high) for s in own], float).T
        axes.vlines(x, low, high, color=drawing.REACH, linewidth=3)
        axes.plot(x, np.where(np.isnan(low), np.nan, value), "o", color=INK, markersize=3.5)
        axes.axhline(0, color=MUTED, linewidth=0.6)
        axes.set_xticks(ticks, [periods[tick] for tick in ticks])
        axes.set_xlim(-0.5, len(periods) - 0.5)
    return chart
