"""How the page writes numbers. A missing one is a dash, never 0."""

import math

MISSING = "–"
MIN_P = 0.001


def fixed(value: float | None, digits: int = 4, sign: str = "") -> str:
    return MISSING if value is None else f"{value:{sign}z.{digits}f}".replace("-", "−")


def signed(value: float | None) -> str:
    return fixed(value, 2, "+")


def rounded(value: float) -> str:
    """As a newspaper would print it: `1,240`, `31`, `2.1`, `0.043`, `0`."""
    return f"{value:,.{max(0, 1 - math.floor(math.log10(value))) if value else 0}f}"


def both_counts(one: int, other: int) -> str:
    """`1.2 and 0.9 million`, or in full if one is small."""
    if max(one, other) < 1e6 or min(one, other) < 5e5:
        return f"{one:,} and {other:,}"
    return f"{one / 1e6:,.1f} and {other / 1e6:,.1f} million"


def percent(share: float | None) -> str:
    return MISSING if share is None else f"{share:.1%}"


def p(value: float | None) -> str:
    return f"<\N{NO-BREAK SPACE}{MIN_P}" if value is not None and value < MIN_P else fixed(value, 3)


def p_relation(value: float | None) -> str:
    """What follows "p" in a sentence."""
    return text if (text := p(value)).startswith("<") else f"=\N{NO-BREAK SPACE}{text}"
