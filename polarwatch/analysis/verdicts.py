"""Whether sides are apart, adjusted for the other scores that are shown with theirs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

SIGNIFICANCE_LEVEL = 0.05
_DIGITS = 12  # so that rounding cannot put 0.01 × 15 / 3 over the level

Label = Literal["apart", "no clear gap", "too little data"]


@dataclass(frozen=True)
class Verdict:
    label: Label
    p_adjusted: float | None = None


def verdicts(scores: Sequence[Any]) -> list[Verdict]:
    """One for each `Score`, row of the view `scores`, or None, by Benjamini and Hochberg's rule.

    Only scores with an interval count as tests. An interval that was sealed by the first release
    can span 0 beside a small p-value, and such a row is not called apart. Grafana's overview has
    the same rule in SQL.
    """
    found = [Verdict("too little data")] * len(scores)
    tested = [place for place, score in enumerate(scores) if score and score.low is not None]
    tested.sort(key=lambda place: scores[place].p_value)
    adjusted = 1.0
    for rank, place in reversed(list(enumerate(tested, 1))):
        adjusted = min(adjusted, round(scores[place].p_value * len(tested) / rank, _DIGITS))
        is_apart = adjusted <= SIGNIFICANCE_LEVEL and scores[place].low > 0
        found[place] = Verdict("apart" if is_apart else "no clear gap", adjusted)
    return found
