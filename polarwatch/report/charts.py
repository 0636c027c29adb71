"""Charts of a subject over time: divergence, attention, regard, and the windows around a spike."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from matplotlib.patches import Patch

from polarwatch.report import drawing
from polarwatch.report.drawing import MUTED, Chart, key
from polarwatch.report.history import History, Point
from polarwatch.report.numbers import fixed, p_relation, rounded
from polarwatch.report.timeline import (
    ESTIMATE,
    column_of,
    draw_estimates,
    draw_line,
    draw_sides,
    link_points,
    over_time,
    tabulate,
)
from polarwatch.wording import count

_STRONGEST: dict[str, Any] = {
    "color": drawing.ALARM,
    "marker": "o",
    "markersize": 9,
    "fillstyle": "none",
}
_BASELINE: dict[str, Any] = {"color": MUTED, "marker": "", "linestyle": ":"}


def divergence_chart(history: History, bands: Sequence[Any]) -> Chart:
    """`bands` are rows of `polarwatch.ordinary_words`."""
    keyword, (a, b) = history.subject.keyword, history.subject.sides
    bands = [x for x in bands if x.last_day >= history.points[0].period.first]
    legend: list[Any] = [drawing.interval_key()]
    legend += [Patch(color=drawing.BAND, label="ordinary words")] * bool(bands)
    note = " The band holds the middle half of each month's ordinary words." * bool(bands)
    title = f"How differently {a} and {b} use “{keyword}”"
    panels = {"Divergence": 120, "sp": 30, "Mentions": 40}
    chart, (top, sp, mentions) = over_time(history, title, panels, legend, note)
    for band in bands:
        ends = band.first_day.toordinal(), band.last_day.toordinal() + 1
        top.fill_between(ends, band.lower_quartile, band.upper_quartile, color=drawing.BAND, lw=0)
    draw_estimates(top, history.points, [band.upper_quartile for band in bands])
    draw_line(sp, history.points, column_of("sp"), ESTIMATE | {"color": MUTED})
    draw_sides(mentions, history.points, "n", absent=0)
    tabulate(chart, history, "divergence low high p_value sp n_a n_b units_a units_b")
    link_points(chart, history, lambda point: _estimate("divergence", point, 4, "p", "p_value"))
    return chart


def regard_chart(history: History) -> Chart:
    keyword, (a, b) = history.subject.keyword, history.subject.sides
    legend = [drawing.interval_key()]
    note = " Regard is a model's reading, from −1 (opposes) to +1 (advocates)."
    scored = [point for point in history.points if point.row]
    changes = [(x, y) for x, y in pairwise(scored) if x.row.model != y.row.model]
    for last, _ in changes:
        note += f" Up to {last.period.label} it is an earlier model's, and cannot be compared."
    legend += [key("a new model", **_BASELINE)] * bool(changes)
    panels = {"Regard gap": 100, "Each side’s regard": 70}
    title = f"How {a} and {b} regard “{keyword}”"
    chart, (top, each) = over_time(history, title, panels, legend, note)
    # A point without a row, after each model's last, keeps a line from joining two models.
    breaks = [Point(last.period, None, None) for last, _ in changes]
    points = sorted([*history.points, *breaks], key=lambda point: point.period)
    draw_estimates(top, points)
    draw_sides(each, points, "regard")
    for last, _ in changes:
        top.axvline(last.period.last.toordinal() + 1, **_BASELINE)
    tabulate(chart, history, "gap low high p_adjusted regard_a regard_b n_a n_b model")
    link_points(chart, history, lambda x: _estimate("regard gap", x, 2, "adjusted p", "p_adjusted"))
    return chart


def attention_chart(history: History) -> Chart:
    def describe(point: Point) -> str:
        if (row := point.row).no_rate:
            return f"no rate, because {row.no_rate}"
        return f"{rounded(row.rate_a)} and {rounded(row.rate_b)} mentions per 10,000 words"

    keyword, (a, b) = history.subject.keyword, history.subject.sides
    panels = {"Mentions per 10,000 words": 120, "All words said": 44}
    title = f"How often {a} and {b} say “{keyword}”"
    unrated = [point for point in history.points if point.row and point.row.no_rate]
    chart, (rates, words) = over_time(history, title, panels, missing=("no rate", unrated))
    draw_sides(rates, history.points, "rate")
    draw_sides(words, history.points, "words")
    columns = "rate_a rate_b ratio low high mentions_a mentions_b words_a words_b no_rate"
    tabulate(chart, history, columns)
    link_points(chart, history, describe)
    return chart


def spike_chart(history: History, alert: Any) -> Chart:
    """`history` has the spike tests of the alert's window length."""
    keyword, (a, b) = history.subject.keyword, history.subject.sides
    name, digits = ("Divergence", 4) if alert.kind == "divergence" else ("Regard gap", 2)
    title = f"The spike between {a} and {b} on “{keyword}”"
    legend = [key("each window", **ESTIMATE), key("its baseline", **_BASELINE)]
    legend += [key("the strongest", **_STRONGEST)]
    chart, [axes] = over_time(history, title, {name: 170}, legend, has_sides=False)
    draw_line(axes, history.points, column_of("baseline"), _BASELINE)
    first = next(point for point in history.points if point.row)  # its baseline is of earlier days
    untested = axes.get_xlim()[0], first.period.last.toordinal() + 0.5
    axes.plot(untested, [first.row.baseline] * 2, linewidth=1.2, **_BASELINE)
    draw_line(axes, history.points, column_of("value"), ESTIMATE)
    axes.plot(alert.window_last_day.toordinal() + 0.5, alert.value, clip_on=False, **_STRONGEST)
    axes.axhline(0, color=MUTED, linewidth=0.6)
    tabulate(chart, history, "value baseline rise low high units_a units_b")

    def describe(point: Point) -> str:
        value, baseline = (fixed(x, digits) for x in (point.value, point.row.baseline))
        return f"{name.lower()} {value}, against {baseline} before"

    link_points(chart, history, describe)
    return chart


def _estimate(name: str, point: Point, digits: int, test: str, column: str) -> str:
    row = point.row
    counts = f"{count(row.n_a)} and {count(row.n_b, 'mention')}"
    if not point.has_interval:
        return f"too little data, {counts}"
    value, low, high = (fixed(x, digits) for x in (point.value, row.low, row.high))
    return f"{name} {value} ({low} to {high}), {test} {p_relation(getattr(row, column))}, {counts}"
