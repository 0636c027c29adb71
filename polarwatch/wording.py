"""Names and phrases that the page, notifications, Grafana and the terminal share."""

from typing import Any

PSEUDONYM_PREFIX = "anon-"
PRIVATE_ACCOUNT = "a private account"  # shown in place of a pseudonym
GRAIN_NAMES = {
    "day": "day",
    "week": "week",
    "month": "month",
    "year": "year",
    "rolling30": "30 days",
}
ALERT_TITLES = {
    "divergence": "Divergence spike",
    "regard": "Regard spike",
    "lead": "New lead",
    "silent_feed": "Silent feed",
    "consumer_lag": "Consumer lag",
    "gap": "Missed messages",
    "rejects": "Many rejects",
    "job": "Job in trouble",
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def speaker(quote: Any) -> str:
    """Who said a quote. A pseudonym is never shown, as it would link a person's posts."""
    is_private = quote.account and quote.account.startswith(PSEUDONYM_PREFIX)
    return str(quote.show or (PRIVATE_ACCOUNT if is_private else quote.account or quote.source))


def web_link(quote: Any) -> str | None:
    """The quote's URL if it is http or https. Other schemes could run code in a browser."""
    url: str = quote.url or ""
    return url if url.lower().startswith(("http://", "https://")) else None


def moved_frame(move: Any) -> str:
    """A sentence on a row of `polarwatch.alert_frames`."""
    return (
        f'The frame "{move.label}" went from {move.before:.0%} to {move.after:.0%} '
        f"of the mentions by {move.side}."
    )


def units(score: Any) -> str:
    """`12 and 9 accounts`, for a score that has its units."""
    kind = "units of mixed kinds" if score.unit_kind == "mixed" else score.unit_kind
    return f"{score.units_a:,} and {score.units_b:,} {kind}"


def escape_formula(value: object) -> object:
    """A cell of a CSV file, such that no spreadsheet runs it."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if risky else value


def count(number: int, noun: str = "") -> str:
    """`1 month`, `1,200 months`, or with no noun `1,200`."""
    return f"{number:,} {noun}{'s' * (number != 1)}" if noun else f"{number:,}"
