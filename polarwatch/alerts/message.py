"""An alert as plain text that no chat or mail program will take for markup or a mention."""

import re
import sys
import unicodedata
from typing import Any
from urllib.parse import quote

from polarwatch.storage.alerts import others_in_event, read_evidence, read_moved_frames
from polarwatch.storage.database import Connection
from polarwatch.storage.studies import stored_study
from polarwatch.wording import ALERT_TITLES, moved_frame, speaker, web_link

FRAMES = 3  # of those that moved, the largest changes
# Longest first: (quotes per side, characters on each side of the keyword).
LAYOUTS = ((2, 140), (1, 140), (1, 70), (1, 30), (0, 0))

# Each service escapes differently, and a webhook may feed any of them. Look-alikes suit them all.
_LOOK_ALIKES = str.maketrans("@<>&*_~`|[]\\#{}", "＠‹›＆∗＿∼ˋ∣［］＼＃｛｝")
_LINK = re.compile(r"\b[a-z][a-z0-9+.-]{0,15}://\S*|\bwww\.\S+", re.IGNORECASE)


def sanitized(text: str) -> str:
    """The text on one line, with no markup, @-mention, link or hidden character."""
    visible = "".join(c for c in " ".join(text.split()) if unicodedata.category(c)[0] != "C")
    return _LINK.sub("(link)", visible).translate(_LOOK_ALIKES)


def compose(db: Connection, alert: Any, room: int = sys.maxsize) -> tuple[str, str]:
    """The title and body for a row of `polarwatch.alerts`, together at most `room` long.

    The summary is followed by the frames that moved, and the other alerts of its event. To fit,
    quotes are cut first, then the word lists, and those sentences last, from their end.
    """
    synthetic = " (synthetic)" if (study := stored_study(db)) and study.synthetic else ""
    title = shortened(sanitized(_heading(alert) + synthetic), room // 2)
    sentences = [alert.summary, *map(moved_frame, read_moved_frames(db, alert.id)[:FRAMES])]
    if others := [_heading(other) for other in others_in_event(db, alert)]:
        sentences.append(f"Part of the same event: {'; '.join(others)}.")
    summary, room, sides = "\n".join(map(sanitized, sentences)), room - _length(title), []
    for side in filter(None, (alert.side_a, alert.side_b)):
        words, quotes = read_evidence(db, alert.id, side)
        sides.append((sanitized(f"{side}: {', '.join(words) or 'no word stands out'}"), quotes))
    for count, reach in LAYOUTS:
        lines = [summary]
        for word_list, rows in sides:
            lines += ["", word_list, *(_quotation(row, reach) for row in rows[:count])]
        if _length(body := "\n".join(lines)) <= room:
            return title, body
    return title, shortened(summary, room)


def shortened(text: str, room: int) -> str:
    """If it is too long, the whole words that fit, and an ellipsis."""
    words = text.split(" ")
    while words and _length(text) > room:
        words.pop()
        text = " ".join(words) + "…"
    return text


def _heading(alert: Any) -> str:
    return f"{ALERT_TITLES[alert.kind]}: {alert.subject}"


def _length(text: str) -> int:
    """In UTF-16 units, as some services count an emoji twice."""
    return len(text.encode("utf-16-le")) // 2


def _quotation(row: Any, reach: int) -> str:
    """The whole words within `reach` of the keyword, with an ellipsis where more was said."""
    passage, start, end = row.passage, row.keyword_start - reach, row.keyword_end + reach
    words = list(re.finditer(r"\S+", passage))
    kept = [
        word
        for word in words
        if (start <= word.start() and word.end() <= end)
        or (word.start() < row.keyword_end and word.end() > row.keyword_start)
    ]
    text = " ".join(word[0] for word in kept)
    text = "…" * (kept[:1] != words[:1]) + text + "…" * (kept[-1:] != words[-1:])
    line = f"“{sanitized(text)}” ({sanitized(speaker(row))}, {row.time:%Y-%m-%d %H:%M} UTC)"
    return f"{line} {quote(url, safe='/:?=&#%+,')}" if (url := web_link(row)) else line
