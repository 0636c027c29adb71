"""What `--no-quotes` leaves out of a report or an export."""

import re
from collections.abc import Mapping
from typing import Any

from polarwatch.storage.views import View

MIN_UNITS = 3  # a harm or help pair from fewer speakers reveals as much as a quote

_NAMING_COLUMNS = ("actor", "recipient", "target", "word", "label", "term")
# An @, or a spelling that only handles have, as in jane_doe and jane.bsky.social.
_LIKE_A_HANDLE = re.compile(r"[@＠_]|\w\.[^\W\d]{2}")


def is_shareable(row: Mapping[str, Any]) -> bool:
    """False for a row that names a handle, and for a harm or help pair from too few units."""
    row = row.get("result", row)  # `sealed_results` holds its rows as JSON
    if "actor" in row and row["units"] < MIN_UNITS:
        return False
    return not any(_LIKE_A_HANDLE.search(row.get(column) or "") for column in _NAMING_COLUMNS)


def shown_rows(rows: list[Any], *, quotes: bool) -> list[Any]:
    return [row for row in rows if quotes or is_shareable(row._asdict())]


def unquoted_columns(view: View) -> list[str]:
    """The columns that cannot quote a record, as passages, spans and a reject's reason can."""
    quoting = {"passage", "keyword_start", "keyword_end"}
    if view.columns.get("spans") == "jsonb":
        quoting.add("spans")
    if view.name == "rejects":
        quoting.add("reason")
    return [column for column in view.columns if column not in quoting]
