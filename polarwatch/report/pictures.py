"""Charts as a page shows them. One is drawn again only when its figures have changed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from hashlib import sha256

from markupsafe import Markup

from polarwatch.periods import utc_today
from polarwatch.report.drawing import DRAWING, Chart, Spot, as_csv, figure_bytes, inline_svg

KINDS = {"svg": "image/svg+xml", "png": "image/png", "csv": "text/csv"}

Drawing = partial[Chart]  # a chart's function with its arguments, whose reprs must be complete


@dataclass(frozen=True)
class Picture:
    title: str
    svg: Markup
    spots: list[Spot]
    csv: str


def picture(drawing: Drawing) -> Picture:
    """The day is part of the key, as it decides which periods are finished."""
    return _picture(_Keyed(sha256(f"{drawing!a} {utc_today()}".encode()).digest(), drawing))


def chart_file(drawing: Drawing, kind: str) -> bytes:
    with DRAWING:
        chart = drawing()
        return as_csv(chart).encode() if kind == "csv" else figure_bytes(chart.figure, kind)


@dataclass(frozen=True)
class _Keyed:
    key: bytes
    draw: Callable[[], Chart] = field(compare=False)


@lru_cache(maxsize=64)
def _picture(keyed: _Keyed) -> Picture:
    with DRAWING:
        chart = keyed.draw()
        title = chart.figure.get_suptitle().replace("\n", " ")
        return Picture(title, Markup(inline_svg(chart)), chart.spots, as_csv(chart))
