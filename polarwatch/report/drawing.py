"""What all charts share: a sheet with title, legend and source, and the files that it becomes."""

import csv
import re
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from io import BytesIO, StringIO
from threading import RLock
from typing import Any
from xml.etree import ElementTree

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from polarwatch.report.text import tame
from polarwatch.wording import escape_formula

# page.css has a dark theme's colour for each. A marker or a dash repeats every colour.
INK, MUTED, GRID, REACH, BAND = "#1f2933", "#5f6b76", "#e6e4de", "#a9b8c6", "#eee8d5"
PAPER, ALARM, OUTAGE, OPPOSE, ADVOCATE = "#ffffff", "#b8430a", "#d9a441", "#d55e00", "#0072b2"
SIDES: tuple[dict[str, Any], ...] = (
    {"color": "#5b47b5", "marker": "o", "linestyle": "-"},
    {"color": "#12866f", "marker": "s", "linestyle": (0, (3, 1))},
)
# Lengths are in points. A sheet is narrow, so that one drawing serves a phone too.
WIDTH, MARGIN, FONT, LINE = 432, 8, 10, 13
DRAWING = RLock()  # matplotlib is not safe in threads, so a server holds this while it draws

_LEGEND: dict[str, Any] = {
    **{"loc": "upper left", "fontsize": 9.5, "labelcolor": INK, "frameon": False},
    **{"borderpad": 0, "borderaxespad": 0, "columnspacing": 1.4, "labelspacing": 0.45},
}
_SVG = "http://www.w3.org/2000/svg"


@dataclass(frozen=True)
class Spot:
    """A part of a chart that stands for some passages."""

    box: tuple[float, ...]  # left, top, width and height, as percentages of the sheet's
    label: str
    passages: dict[str, object]  # the parameters of their address


@dataclass
class Chart:
    figure: Figure
    top: float  # of the space below the legend
    table: list[Sequence[object]] = field(default_factory=list)  # its first row is the header
    spots: list[Spot] = field(default_factory=list)

    @property
    def height(self) -> float:
        return float(self.figure.get_figheight() * 72)

    def panel(self, top: float, height: float, left: float, right: float = WIDTH - MARGIN) -> Any:
        """Axes at this distance below the legend."""
        bottom = 1 - (self.top + top + height) / self.height
        box = left / WIDTH, bottom, (right - left) / WIDTH, height / self.height
        axes = self.figure.add_axes(box, frameon=False)
        axes.tick_params(length=0, labelsize=FONT, labelcolor=MUTED, grid_color=GRID)
        return axes

    def write(self, x: float, y: float, text: str, **style: Any) -> None:
        """One line, with its middle at this distance below the legend."""
        place = x / WIDTH, 1 - (self.top + y + FONT / 3) / self.height
        usual: dict[str, Any] = {"size": FONT, "color": INK}
        self.figure.text(*place, tame(text), parse_math=False, **usual | style)

    def link(self, box: tuple[float, ...], label: str, **passages: object) -> None:
        """`box` is the spot's left, top, width and height, with its top from the legend."""
        x, y, width, height = box
        shares = x / WIDTH, (self.top + y) / self.height, width / WIDTH, height / self.height
        self.spots.append(Spot(tuple(round(100 * x, 2) for x in shares), label, passages))


def new_chart(
    title: str, subtitle: str, legend: Sequence[Any], height: float, source: str, synthetic: bool
) -> Chart:
    """With `height` points for the drawing. `legend` has artists, such as those of `key`."""
    titles = wrap(title + " (synthetic data)" * synthetic, 54)
    subtitles = wrap(subtitle, 76)
    notes = wrap(f"{source} Made with polarwatch {version('polarwatch')}.", 92)
    columns = max(1, min(3, 66 // (6 + max((len(x.get_label()) for x in legend), default=0))))
    above = MARGIN + 15 * len(titles) + LINE * len(subtitles) + 4
    top = above + 14 * -(-len(legend) // columns) + 8
    whole = top + height + 11 * len(notes) + 2 * MARGIN
    chart = Chart(figure := Figure((WIDTH / 72, whole / 72), dpi=216, facecolor=PAPER), top)
    left, style = MARGIN / WIDTH, {"size": 12, "weight": "bold", "color": INK, "parse_math": False}
    figure.suptitle("\n".join(titles), x=left, y=1 - MARGIN / whole, ha="left", **style)
    for at, line in enumerate(reversed(subtitles)):
        chart.write(MARGIN, above - top - 9 - LINE * at, line, color=MUTED)
    for at, line in enumerate(notes):
        chart.write(MARGIN, height + MARGIN + 5 + 11 * at, line, color=MUTED, size=8.2)
    if legend:
        names, corner = [tame(one.get_label()) for one in legend], (left, 1 - (above + 2) / whole)
        keys = figure.legend(legend, names, bbox_to_anchor=corner, ncols=columns, **_LEGEND)
        for text in keys.get_texts():
            text.set_parse_math(False)
    return chart


def key(label: str, **style: Any) -> Line2D:
    """An entry of a legend. It has a line only if the style gives one."""
    usual: dict[str, Any] = {"linestyle": "", "markersize": 5}
    return Line2D([], [], label=label, **usual | style)


def interval_key() -> Line2D:
    return key("95% interval", color=REACH, marker="|", markersize=9, markeredgewidth=3)


def side_keys(sides: Sequence[str]) -> list[Line2D]:
    return [key(side, **style) for side, style in zip(sides, SIDES, strict=True)]


def wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(tame(text), width) or [""]


def figure_bytes(figure: Figure, kind: str) -> bytes:
    """As `png`, `svg` or `pdf`. Text in an SVG stays text, which an editor can change."""
    file, style = BytesIO(), {"svg.fonttype": "none", "svg.hashsalt": "polarwatch"}
    mark = {"png": {"Software": "polarwatch"}, "svg": {"Creator": "polarwatch", "Date": None}}
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # such as an emoji in a label
        figure.savefig(file, format=kind, metadata=mark.get(kind, {"Creator": "polarwatch"}))
    return file.getvalue()


def as_csv(chart: Chart) -> str:
    def cell(value: object) -> object:
        return f"{value:.6g}" if isinstance(value, float) else escape_formula(value)

    file = StringIO()
    csv.writer(file, lineterminator="\n").writerows(map(cell, row) for row in chart.table)
    return file.getvalue()


def inline_svg(chart: Chart) -> str:
    """For a page. Styles become attributes, which its policy allows and its themes can override."""
    root = ElementTree.fromstring(figure_bytes(chart.figure, "svg"))
    for unneeded in root.findall("{*}metadata") + root.findall("{*}defs[{*}style]"):
        root.remove(unneeded)
    for element in root.iter():
        element.tag, given = element.tag.rpartition("}")[2], element.attrib
        styles = re.findall(r"([\w-]+): *([^;]+)", given.pop("style", ""))
        element.attrib = {
            name.rpartition("}")[2]: " ".join(re.sub(r"(\.\d\d)\d+", r"\1", value).split())
            for name, value in [*given.items(), *styles]
            if name not in ("font-family", "white-space") and (element.tag, name) != ("g", "id")
        }
        element.tail, element.text = None, element.text if element.tag == "text" else None
    root.attrib |= {"xmlns": _SVG, "font-family": "DejaVu Sans, Verdana, sans-serif"}
    return ElementTree.tostring(root, encoding="unicode")
