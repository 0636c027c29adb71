"""What is left out of a report or an export that is to hold no quoted text."""

from typing import Any

from polarwatch.storage.views import View

LEAST_UNITS = 3  # a harm or help pair from fewer speakers is as good as a quote


def is_unquoted(view: str, row: dict[str, Any]) -> bool:
    return view != "regard_pairs" or row["units"] >= LEAST_UNITS


def unquoted_columns(view: View) -> list[str]:
    """A list of spans holds their text, and the reason for a reject can cite the record."""
    quoting = {"passage", "keyword_start", "keyword_end"}
    if view.columns.get("spans") == "jsonb":
        quoting.add("spans")
    if view.name == "rejects":
        quoting.add("reason")
    return [column for column in view.columns if column not in quoting]
