"""The harm and help graph: actors in the left column, and recipients in the right.

Unlike a force layout, two columns keep forty pairs legible and in place between refreshes.
"""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from polarwatch.analysis.regard_spans import THRESHOLD

ROW_HEIGHT = 20
MAX_EDGE_WIDTH = 6


@dataclass(frozen=True)
class Node:
    name: str
    y: float
    regard: float

    @property
    def stance(self) -> str:
        if abs(self.regard) < THRESHOLD:
            return "neutral"
        return "advocate" if self.regard > 0 else "oppose"


@dataclass(frozen=True)
class Edge:
    pair: Any  # a row of `polarwatch.regard_pairs`
    start: float
    end: float
    width: float


@dataclass(frozen=True)
class Graph:
    height: int
    actors: list[Node]
    recipients: list[Node]
    edges: list[Edge]


def lay_out(pairs: list[Any]) -> Graph | None:
    """Actors are sorted by their number of records, and recipients by their actors' positions."""
    if not pairs:
        return None
    records: Counter[str] = Counter()
    for pair in pairs:
        records[pair.actor] += pair.records
    height = ROW_HEIGHT * max(len(records), len({pair.recipient for pair in pairs}))
    starts = _spread([name for name, _ in records.most_common()], height)

    def mean_actor_y(recipient: str) -> float:
        own = [pair for pair in pairs if pair.recipient == recipient]
        return fmean([starts[pair.actor] for pair in own], [pair.records for pair in own])

    actors = {pair.actor: pair.actor_regard for pair in pairs}
    recipients = {pair.recipient: pair.recipient_regard for pair in pairs}
    ends = _spread(sorted(recipients, key=mean_actor_y), height)
    scale = min(1, MAX_EDGE_WIDTH / max(pair.records for pair in pairs))
    return Graph(
        height,
        [Node(name, y, actors[name]) for name, y in starts.items()],
        [Node(name, y, recipients[name]) for name, y in ends.items()],
        [
            Edge(pair, starts[pair.actor], ends[pair.recipient], max(1, scale * pair.records))
            for pair in pairs
        ],
    )


def _spread(names: list[str], height: int) -> dict[str, float]:
    return {name: round((at + 0.5) * height / len(names), 1) for at, name in enumerate(names)}
