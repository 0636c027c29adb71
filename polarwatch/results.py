"""The rows that `analyze` gives and the monitor stores."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Score:
    """One keyword's polarization in one period. What there is too little data for is None."""

    keyword: str
    medium: str
    period: str
    side_a: str
    side_b: str
    n_a: int
    n_b: int
    sp: float | None = None  # needs a mention a side
    divergence: float | None = None  # two units a side
    low: float | None = None  # three units a side
    high: float | None = None
    p_value: float | None = None  # two units a side
