"""Plotly figures, as the plain dictionaries that plotly.js reads."""

import html
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from statistics import median
from typing import Any

from polarwatch.periods import Grain, Period
from polarwatch.report import numbers
from polarwatch.report.history import History, Point

Figure = dict[str, Any]

# The colours of page.css. Shapes and dashes repeat them, for colour-blind readers.
INK, MUTED, GRID, ALARM = "#1f2933", "#5f6b76", "#eceae4", "#b8430a"
SIDES = (("#4b3a9b", "solid", "circle"), ("#1d9a85", "dot", "square"))
CROWDED = 150  # with more periods than this, markers and intervals are drawn thinner
SPARSE = 24  # with no more than this, markers are drawn larger

_CROSS = {"symbol": "x-thin", "size": 5, "line": {"color": MUTED, "width": 1}}
_STRIP_AXIS = "y2"
_OUTAGE_AXIS = "y9"  # overlays the top panel


def divergence_chart(history: History) -> Figure:
    def explain(row: Any) -> str:
        return f"p {numbers.p_relation(row.p_value)}"

    points, (a, b) = history.points, history.subject.sides
    return _figure(
        history,
        [
            *_estimates(history, "divergence", explain, digits=4),
            _line(points, "y3", "sp", "sp", (MUTED, "solid", "circle"), ".4f"),
            _line(points, "y4", a, "n_a", SIDES[0], ",", absent=0),
            _line(points, "y4", b, "n_b", SIDES[1], ",", absent=0),
        ],
        {"Divergence": (0.55, 1), "": (0.5, 0.54), "sp": (0.26, 0.42), "Mentions": (0, 0.17)},
    )


def regard_chart(history: History) -> Figure:
    def explain(row: Any) -> str:
        return f"adjusted p {numbers.p_relation(row.p_adjusted)}"

    points, (a, b) = history.points, history.subject.sides
    return _figure(
        history,
        [
            *_estimates(history, "regard gap", explain, digits=2),
            _line(points, "y3", a, "regard_a", SIDES[0], ".2f"),
            _line(points, "y3", b, "regard_b", SIDES[1], ".2f"),
        ],
        {"Regard gap": (0.5, 1), "": (0.43, 0.49), "Each side’s regard": (0, 0.31)},
    )


def attention_chart(history: History) -> Figure:
    points, (a, b) = history.points, history.subject.sides
    unrated = [point for point in points if point.row and point.row.no_rate]
    figure = _figure(
        history,
        [
            _line(points, "y", a, "rate_a", SIDES[0], ",.3~r"),
            _line(points, "y", b, "rate_b", SIDES[1], ",.3~r"),
            _marks(
                "no rate",
                [_midpoint(point.period) for point in unrated],
                [_label(point.period.label, f"no rate: {point.row.no_rate}") for point in unrated],
                _CROSS,
            ),
            _line(points, "y3", f"words of {a}", "words_a", SIDES[0], ","),
            _line(points, "y3", f"words of {b}", "words_b", SIDES[1], ","),
        ],
        {"Mentions per 10,000 words": (0.45, 1), "": (0.36, 0.42), "Total words": (0, 0.24)},
    )
    del figure["layout"]["yaxis"]["range"]  # there are no intervals to clip
    figure["layout"]["yaxis3"]["separatethousands"] = True
    return figure


def _figure(
    history: History, traces: list[Figure], panels: dict[str, tuple[float, float]]
) -> Figure:
    """Panels share their time axis. The second is a strip for marks that have no value."""
    axes: dict[str, Figure] = {
        f"yaxis{number if number > 1 else ''}": {
            "domain": domain,
            "fixedrange": True,
            "automargin": True,
            "gridcolor": GRID,
            "zerolinecolor": "#9aa3ab",
            "nticks": 6 if number == 1 else 4,
            "exponentformat": "none",
            "rangemode": "normal" if title == "sp" else "tozero",
            "visible": bool(title),
        }
        for number, (title, domain) in enumerate(panels.items(), 1)
    }
    axes["yaxis"]["range"] = _value_range(history.points)
    titles = [
        {"text": title, "x": 0, "y": top, "xref": "paper", "yref": "paper", "showarrow": False}
        | {"xanchor": "left", "yanchor": "bottom", "font": {"color": INK, "weight": 600}}
        for title, (_, top) in panels.items()
        if title
    ]
    layout = {
        **axes,
        "yaxis9": {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        "xaxis": {"type": "date", "anchor": f"y{len(panels)}", "gridcolor": GRID}
        | {"range": _time_range(history), "automargin": True},
        "annotations": titles,
        "margin": {"l": 8, "r": 8, "t": 24, "b": 24},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": MUTED},
        "hoverlabel": {"bgcolor": "white", "bordercolor": MUTED, "font": {"color": INK}},
        "showlegend": False,
        "uirevision": f"{history.subject} {history.points[0].period.grain}",  # keeps the zoom
    }
    return {"data": [*traces, _spikes(history), _outages(history)], "layout": layout}


def _estimates(
    history: History, name: str, explain: Callable[[Any], str], digits: int
) -> list[Figure]:
    """Three traces: finished periods, unfinished ones, and those with too little data."""

    def hover(point: Point) -> str:
        row, period = point.row, point.period
        label = period.label + ("" if period.is_finished else " (unfinished)")
        if row is None:
            return _label(label, "no mentions")
        a, b = history.subject.sides
        counts = f"mentions: {a} {row.n_a:,}, {b} {row.n_b:,}"
        if not point.has_interval:
            return _label(label, "too little data", counts)
        value, low, high = (numbers.fixed(x, digits) for x in (point.value, row.low, row.high))
        return _label(label, f"{name} {value} ({low} to {high})", explain(row), counts)

    def trace(title: str, points: Sequence[Point], **style: Any) -> Figure:
        drawn = [point if point.has_interval else None for point in points]
        return {
            "name": title,
            "x": [_midpoint(point.period) for point in points],
            "y": [one and _rounded(one.value) for one in drawn],
            "error_y": {
                "array": [one and _rounded(one.row.high - one.value) for one in drawn],
                "arrayminus": [one and _rounded(one.value - one.row.low) for one in drawn],
                "color": "rgba(70, 100, 130, 0.3)",
                "width": 0,
                "thickness": 1.2 if crowded else 3.5,
            },
            "hovertext": [one and hover(one) for one in drawn],
            "hoverinfo": "text",
            **style,
        }

    crowded = len(history.points) > CROWDED
    finished = [point for point in history.points if point.period.is_finished]
    unfinished = [one for one in history.points if one.has_interval and not one.period.is_finished]
    unscored = [point for point in history.points if not point.has_interval]
    return [
        trace(
            name,
            finished,
            mode="lines+markers",
            line={"color": INK, "width": 1.2},
            marker={"size": 2.5 if crowded else 5},
        ),
        trace(
            "unfinished",
            unfinished,
            mode="markers",
            marker={"symbol": "diamond", "size": 9, "color": "white"}
            | {"line": {"color": INK, "width": 1.5}},
        ),
        _marks(
            "too little data",
            [_midpoint(point.period) for point in unscored],
            [*map(hover, unscored)],
            _CROSS,
        ),
    ]


def _line(
    points: Sequence[Point],
    axis: str,
    name: str,
    column: str,
    style: tuple[str, str, str],
    number_format: str,
    absent: int | None = None,
) -> Figure:
    colour, dash, symbol = style
    values = [getattr(point.row, column) if point.row else absent for point in points]
    finished = [point.period.is_finished for point in points]
    size = 2 if len(points) > CROWDED else 3 if len(points) > SPARSE else 6
    return {
        "name": _label(name),
        "x": [_midpoint(point.period) for point in points],
        "y": [value and _rounded(value) for value in values],
        "yaxis": axis,
        "mode": "lines+markers",
        "line": {"color": colour, "dash": dash, "width": 1.4},
        "marker": {
            "symbol": [symbol if done else "diamond-open" for done in finished],
            "size": [size if done else 8 for done in finished],
            "line": {"width": [int(not done) for done in finished]},
            "opacity": 1,
        },
        "text": [point.period.label for point in points],
        "hovertemplate": f"%{{text}}: %{{y:{number_format}}}",
        "hoverlabel": {"namelength": -1},
    }


def _marks(name: str, places: list[str], hovers: list[str], marker: Figure) -> Figure:
    position = {"x": places, "y": [0] * len(places), "yaxis": _STRIP_AXIS, "cliponaxis": False}
    hover = {"hovertext": hovers, "hoverinfo": "text"}
    return {"name": name, "mode": "markers", "marker": marker, **position, **hover}


def _spikes(history: History) -> Figure:
    return _marks(
        "alert",
        [_midpoint(Period(Grain.DAY, day)) for day in history.spikes],
        [f"alert opened on {day}" for day in history.spikes],
        {"symbol": "triangle-up", "size": 10, "color": ALARM},
    )


def _outages(history: History) -> Figure:
    """A hatched box over each run of days on which a feed was down."""
    days, day = history.outages, timedelta(1)
    starts = sorted(one for one in days if one - day not in days)
    ends = sorted(one + day for one in days if one + day not in days)
    corners = [
        corner
        for start, end in zip(starts, ends, strict=True)
        for corner in (str(start), str(start), str(end), str(end), str(start), None)
    ]
    return {
        "name": "outage",
        "x": corners,
        "y": [0, 1, 1, 0, 0, None] * len(starts),
        "yaxis": _OUTAGE_AXIS,
        "mode": "lines",
        "line": {"color": "rgba(176, 122, 0, 0.45)", "width": 1},
        "fill": "toself",
        "fillcolor": "rgba(230, 159, 0, 0.1)",
        "fillpattern": {"shape": "/", "size": 7, "solidity": 0.15, "fgcolor": "#d9a441"},
        "hoverinfo": "skip",
    }


def _value_range(points: Sequence[Point]) -> list[float]:
    """The y range holds 0, every value and intervals of typical width. Wider ones are clipped."""
    if not (scored := [point for point in points if point.has_interval]):
        return [-1, 1]
    typical = median(one.row.high - one.row.low for one in scored)
    low = min(0, *(max(one.row.low, one.value - typical) for one in scored))
    high = max(0, *(min(one.row.high, one.value + typical) for one in scored))
    margin = (high - low) * 0.05 or 1
    return [low - margin, high + margin]


def _time_range(history: History) -> list[str]:
    first, last = history.points[0].period, history.points[-1].period
    start: date = first.last if first.grain is Grain.ROLLING else first.first
    end = max([last.last, *history.outages]) + timedelta(1)
    margin = timedelta((end - start).days // 80)
    return [str(start - margin), str(end + margin)]


def _midpoint(period: Period) -> str:
    """The middle of the period; of a rolling window, the middle of its last day."""
    if period.grain is Grain.ROLLING:
        period = Period(Grain.DAY, period.last)
    middle: datetime = period.since + (period.until - period.since) / 2
    return f"{middle:%Y-%m-%d %H:%M}"


def _label(*lines: str) -> str:
    """Plotly reads its labels as HTML, but does not decode the entities for quotes."""
    return "<br>".join(html.escape(line, quote=False) for line in lines)


def _rounded(value: float) -> float:
    return round(value, 6)
