"""An alert as plain text that no chat or mail program will take for markup or a mention."""

import re
import unicodedata
from typing import Any
from urllib.parse import quote

from polarwatch.storage.database import Connection
from polarwatch.storage.settings import stored_study
from polarwatch.wording import ALERT_TITLES, speaker, web_link

QUOTE_REACH = 140  # characters on each side of the keyword
QUOTES = 2  # a side; with these a message fits Discord's 2,000 characters unless links are long

# Each service escapes differently, and a webhook may feed any of them. Look-alikes suit them all.
_LOOK_ALIKES = str.maketrans("@<>&*_~`|[]\\#{}", "＠‹›＆∗＿∼ˋ∣［］＼＃｛｝")
_LINK = re.compile(r"\b[a-z][a-z0-9+.-]{0,15}://\S*|\bwww\.\S+", re.IGNORECASE)


def inert(text: str) -> str:
    """On one line, with no markup, mention, link or hidden character."""
    visible = "".join(c for c in " ".join(text.split()) if unicodedata.category(c)[0] != "C")
    return _LINK.sub("(link)", visible).translate(_LOOK_ALIKES)


def compose(db: Connection, alert: Any) -> tuple[str, str]:
    """The title and body for a row of `polarwatch.alerts`."""
    lines = [inert(alert.summary)]
    for side in filter(None, (alert.side_a, alert.side_b)):
        of_side = "WHERE (alert_id, side) = (%s, %s) ORDER BY rank"
        words = db.execute(f"SELECT word FROM polarwatch.alert_words {of_side}", [alert.id, side])
        listed = ", ".join(row.word for row in words) or "no word stands out"
        lines += ["", inert(f"{side}: {listed}")]
        quotes = db.execute(f"SELECT * FROM polarwatch.alert_quotes {of_side}", [alert.id, side])
        lines += map(_quotation, quotes.fetchmany(QUOTES))
    synthetic = " (synthetic)" if (study := stored_study(db)) and study.synthetic else ""
    return inert(f"{ALERT_TITLES[alert.kind]}: {alert.subject}{synthetic}"), "\n".join(lines)


def _quotation(row: Any) -> str:
    start, end = max(0, row.keyword_start - QUOTE_REACH), row.keyword_end + QUOTE_REACH
    text = "…" * (start > 0) + row.passage[start:end] + "…" * (end < len(row.passage))
    line = f"“{inert(text)}” ({inert(speaker(row))}, {row.time:%Y-%m-%d %H:%M} UTC)"
    return f"{line} {quote(url, safe='/:?=&#%+,')}" if (url := web_link(row)) else line
