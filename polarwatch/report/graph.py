"""The harm and help graph: actors in the left column, and recipients in the right.

Unlike a force layout, two columns keep forty pairs legible and in place between refreshes.
"""

from collections import Counter
from statistics import fmean
from typing import Any

import numpy as np

from polarwatch.analysis.regard_spans import THRESHOLD
from polarwatch.periods import Period
from polarwatch.report.drawing import ADVOCATE, MUTED, OPPOSE, WIDTH, Chart, key, new_chart, wrap
from polarwatch.wording import count

LABEL_WIDTH = 22  # characters on a line; a longer label takes more lines, and is never cut
MAX_EDGE_WIDTH = 6
_LEFT, _RIGHT, _LINE, _GAP = 150, WIDTH - 150, 11.5, 4
_COLUMNS = "side", "actor", "relation", "recipient", "records", "units"
_RELATIONS: dict[str, dict[str, Any]] = {
    "harm": {"color": OPPOSE, "linestyle": (0, (3, 1))},
    "help": {"color": ADVOCATE, "linestyle": "-"},
}
_STANCES: dict[str, dict[str, Any]] = {
    "opposed": {"color": OPPOSE, "marker": "v"},
    "advocated": {"color": ADVOCATE, "marker": "^"},
    "neither": {"color": MUTED, "marker": "o"},
}


def graph_chart(pairs: list[Any], about: str, period: Period, synthetic: bool) -> Chart:
    """`pairs` are one side's rows of `polarwatch.regard_pairs`.

    Actors are sorted by their number of records, and recipients by their actors' positions.
    """
    records: Counter[str] = Counter()
    for pair in pairs:
        records[pair.actor] += pair.records
    actors = {pair.actor: pair.actor_regard for pair in pairs}
    recipients = {pair.recipient: pair.recipient_regard for pair in pairs}
    height = max(sum(map(_room, names)) for names in (actors, recipients))
    starts = _spread([name for name, _ in records.most_common()], height)

    def mean_actor_y(recipient: str) -> float:
        own = [pair for pair in pairs if pair.recipient == recipient]
        return fmean([starts[pair.actor] for pair in own], [pair.records for pair in own])

    ends = _spread(sorted(recipients, key=mean_actor_y), height)
    side, medium, most = pairs[0].side, pairs[0].medium, max(pair.records for pair in pairs)
    legend = [key(f"{name}s", linewidth=2, **style) for name, style in _RELATIONS.items()]
    chart = new_chart(
        f"Who harms or helps whom, as {side} tells it",
        f"In {medium} records with {about}, {period.first} to {period.last}",
        [*legend, *(key(name, **style) for name, style in _STANCES.items())],
        height,
        f"Source: a model's reading of {medium} records of {side}. The one who acts is on the "
        f"left, and the thickest line is {count(most, 'record')}.",
        synthetic,
    )
    sheet = chart.panel(0, height, 0, WIDTH)
    sheet.set(xlim=(0, WIDTH), ylim=(height, 0), xticks=[], yticks=[])
    x, scale = np.linspace(0, 1, 17), min(1, MAX_EDGE_WIDTH / most)
    for pair in pairs:
        y = np.interp(x * x * (3 - 2 * x), (0, 1), (starts[pair.actor], ends[pair.recipient]))
        style = _RELATIONS[pair.relation] | {"linewidth": max(0.8, scale * pair.records)}
        sheet.plot(_LEFT + 5 + x * (_RIGHT - _LEFT - 10), y, alpha=0.6, **style)
    _draw_names(chart, sheet, starts, actors, _LEFT)
    _draw_names(chart, sheet, ends, recipients, _RIGHT)
    chart.table = [_COLUMNS, *([getattr(pair, name) for name in _COLUMNS] for pair in pairs)]
    return chart


def _room(name: str) -> float:
    return _LINE * len(wrap(name, LABEL_WIDTH)) + _GAP


def _spread(names: list[str], height: float) -> dict[str, float]:
    """The middle of each label."""
    rooms = np.array([_room(name) for name in names])
    middles = (rooms.cumsum() - rooms / 2) * height / rooms.sum()
    return dict(zip(names, middles.tolist(), strict=True))


def _draw_names(
    chart: Chart, sheet: Any, places: dict[str, float], regard: dict[str, float], x: float
) -> None:
    start, align, left = (x - 8, "right", 0.0) if x == _LEFT else (x + 8, "left", x)
    for name, y in places.items():
        is_mild, lines = abs(regard[name]) < THRESHOLD, wrap(name, LABEL_WIDTH)
        stance = "neither" if is_mild else "advocated" if regard[name] > 0 else "opposed"
        sheet.plot(x, y, markersize=5, **_STANCES[stance])
        for at, line in enumerate(lines):
            chart.write(start, y + _LINE * (at - (len(lines) - 1) / 2), line, ha=align)
        box = left, y - _room(name) / 2, _LEFT, _room(name)
        chart.link(box, f"{name}: regard {regard[name]:+.2f}", target=name)
