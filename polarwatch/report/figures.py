"""Figures to print. Each carries its title, sides, period and source."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from importlib.metadata import version
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from polarwatch.analysis.explanation import Findings, Frame
from polarwatch.analysis.summary import leading_frames, phrase
from polarwatch.records import InputError, printable
from polarwatch.results import Score
from polarwatch.subjects import Subject
from polarwatch.wording import count, units

COLOURS = "#0072b2", "#d55e00"  # Okabe and Ito's; a marker repeats each
MARKERS = "o", "s"
FEWEST_MENTIONS = 10  # of a side in a period, for its share to be drawn
MOST_PANELS = 12
_STYLE = {
    "text.parse_math": False,  # a label with two dollar signs is only text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "legend.frameon": False,
}


@rc_context(_STYLE)
def frames_figure(found: Findings, *, synthetic: bool = False) -> Figure:
    """Each side's share of each frame, and the history of the two in which they differ most."""
    score, frames = found.score, found.frames
    if not frames:
        raise InputError(
            f"There is no figure, as the mentions of “{score.keyword}” form no frames."
        )
    figure = Figure((11, max(4.4, 1.8 + 0.42 * len(frames))), layout="constrained")
    axes = figure.subplot_mosaic("SA;SB", width_ratios=[1.1, 1])
    ordered = sorted(frames, key=lambda x: (x.share_a or 0) - (x.share_b or 0))
    _draw_shares(axes["S"], ordered, score)
    shown = [x or y for x, y in zip(leading_frames(found), (ordered[-1], ordered[0]), strict=True)]
    for name, frame in zip("AB", shown, strict=True):
        _draw_history(axes[name], frame, found.change.date if found.change else None)
    title = f"How {score.side_a} and {score.side_b} use “{score.keyword}”"
    source = (
        f"{count(score.n_a)} and {count(score.n_b, 'mention')} in {score.medium}, from "
        f"{units(score)}, {found.first_day} to {found.last_day}. Periods with under "
        f"{FEWEST_MENTIONS} mentions are left out."
    )
    return _signed(figure, title, source, synthetic)


@rc_context(_STYLE)
def scores_figure(scores: Sequence[Score], *, synthetic: bool = False) -> Figure:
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
    figure = Figure((9, 1 + 2.2 * len(by_subject)), layout="constrained")
    panels = figure.subplots(len(by_subject), sharex=True, squeeze=False)[:, 0]
    for axes, (subject, own) in zip(panels, by_subject.items(), strict=True):
        # Points are not joined, so that a period without a score is not bridged.
        x = [periods.index(score.period) for score in own]
        value, low, high = np.array([(s.divergence, s.low, s.high) for s in own], float).T
        axes.vlines(x, low, high, color="grey", label="95% interval")
        axes.plot(x, np.where(np.isnan(low), np.nan, value), "o", color="black", markersize=4)
        axes.axhline(0, color="grey", linewidth=0.5)
        axes.set(title=printable(str(subject)), ylabel="divergence")
    places = MaxNLocator(8, integer=True).tick_values(0, len(periods) - 1)
    ticks = sorted({int(x) for x in places if 0 <= x < len(periods)})
    panels[-1].set_xticks(ticks, [periods[at] for at in ticks])
    source = f"{periods[0]} to {periods[-1]}, where each side has 3 units. Lines are 95% intervals."
    return _signed(figure, "How differently the sides use each keyword", source, synthetic)


def figure_bytes(figure: Figure, kind: str) -> bytes:
    """As `png`, `svg` or `pdf`."""
    file = BytesIO()
    mark = {"Software" if kind == "png" else "Creator": "polarwatch"}
    figure.savefig(file, format=kind, dpi=120, metadata=mark)
    return file.getvalue()


def _signed(figure: Figure, title: str, source: str, synthetic: bool) -> Figure:
    title += " (synthetic data)" * synthetic
    source = textwrap.fill(
        printable(f"{source} Made with polarwatch {version('polarwatch')}."), 150
    )
    figure.suptitle(printable(title), x=0.01, ha="left", weight="bold")
    figure.supxlabel(source, x=0.01, ha="left", size="small", color="#555")
    return figure


def _draw_shares(axes: Any, frames: Sequence[Frame], score: Score) -> None:
    sides = (
        (score.side_a, [(x.share_a, x.low_a, x.high_a) for x in frames]),
        (score.side_b, [(x.share_b, x.low_b, x.high_b) for x in frames]),
    )
    for at, (side, rows) in enumerate(sides):
        y, (share, low, high) = np.arange(len(frames)) + 0.12 - 0.24 * at, np.array(rows, float).T
        axes.hlines(y, low, high, color=COLOURS[at])
        axes.plot(share, y, MARKERS[at], color=COLOURS[at], label=f" {printable(side)}")
    labels = [textwrap.fill(printable(frame.label), 34, max_lines=2) for frame in frames]
    axes.set_yticks(range(len(frames)), labels, size="small")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1.05), ncols=2, borderaxespad=0)
    axes.set(xlim=(0, None), title="Share of mentions, with 95% interval")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _draw_history(axes: Any, frame: Frame, split: date | None) -> None:
    days = [one.first_day for one in frame.history]
    sides = [(x.n_a, x.share_a) for x in frame.history], [(x.n_b, x.share_b) for x in frame.history]
    for at, rows in enumerate(sides):
        shares = [share if n >= FEWEST_MENTIONS else np.nan for n, share in rows]
        axes.plot(days, shares, f"{MARKERS[at]}-", color=COLOURS[at], markersize=4, clip_on=False)
    if split:
        axes.axvline(split, color="grey", linestyle=":")
    label = frame.history[0].period
    grain = "week" if "W" in label else "month" if "-" in label else "year"
    marked = f" (dotted: {split})" if split else ""
    axes.set(ylim=(0, None), title=printable(f"{phrase(frame.label)} by {grain}{marked}"))
    locator = AutoDateLocator(minticks=2, maxticks=7)
    axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
