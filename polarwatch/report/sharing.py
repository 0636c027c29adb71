"""What is left out of a report or an export that is to hold no quoted text."""

import re
from collections.abc import Mapping
from typing import Any

from polarwatch.storage.views import View

LEAST_UNITS = 3  # a harm or help pair from fewer speakers is as good as a quote

_NAMING_COLUMNS = ("actor", "recipient", "target", "word")
# An @, or what only a handle has without one, as in jane_doe and jane.bsky.social.
_LIKE_A_HANDLE = re.compile(r"[@＠_]|\w\.[^\W\d]{2}")


def is_shareable(row: Mapping[str, Any]) -> bool:
    """Whether a row of any view is free of handles, and is no pair from a few speakers."""
    row = row.get("result", row)  # `sealed_results` holds its rows as JSON
    if "actor" in row and row["units"] < LEAST_UNITS:
        return False
    return not any(_LIKE_A_HANDLE.search(row.get(column) or "") for column in _NAMING_COLUMNS)


def shown_rows(rows: list[Any], *, quotes: bool) -> list[Any]:
    return [row for row in rows if quotes or is_shareable(row._asdict())]


def unquoted_columns(view: View) -> list[str]:
    """A list of spans holds their text, and the reason for a reject can cite the record."""
    quoting = {"passage", "keyword_start", "keyword_end"}
    if view.columns.get("spans") == "jsonb":
        quoting.add("spans")
    if view.name == "rejects":
        quoting.add("reason")
    return [column for column in view.columns if column not in quoting]
