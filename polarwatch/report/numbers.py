"""How the page writes numbers. A missing one is a dash, never 0."""

MISSING = "–"
MIN_P = 0.001


def fixed(value: float | None, digits: int = 4, sign: str = "") -> str:
    return MISSING if value is None else f"{value:{sign}z.{digits}f}".replace("-", "−")


def signed(value: float | None) -> str:
    return fixed(value, 2, "+")


def percent(share: float | None) -> str:
    return MISSING if share is None else f"{share:.1%}"


def p(value: float | None) -> str:
    return f"<\N{NO-BREAK SPACE}{MIN_P}" if value is not None and value < MIN_P else fixed(value, 3)


def p_relation(value: float | None) -> str:
    """What follows "p" in a sentence."""
    return text if (text := p(value)).startswith("<") else f"=\N{NO-BREAK SPACE}{text}"
