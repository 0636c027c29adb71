"""Give respelled passages their author's words back, from the whole text of their records."""

import re
from difflib import SequenceMatcher
from typing import Any

from psycopg import Connection

REACH = 600  # characters on each side of the keyword
_TOKEN = re.compile(r"\w+|\S")
_KEY = "(series_id, time, source, record_id, ordinal) = (%s, %s, %s, %s, %s)"

_RESPELLED = """
SELECT series_id, m.time, m.source, m.record_id, ordinal, medium,
       passage, keyword_start, keyword_end, text
FROM mentions m JOIN series ON id = series_id JOIN texts t USING (medium)
WHERE (t.source, t.record_id) = (m.source, m.record_id)
  AND strpos(' ' || text || ' ', ' ' || passage || ' ') = 0
"""

_RESTORE = f"""
UPDATE mentions SET respelled = passage, respelled_start = keyword_start,
       respelled_end = keyword_end, passage = %s, keyword_start = %s, keyword_end = %s
WHERE {_KEY}
"""

# The spans of the whole text were found in the author's words, so the passage can have those.
_MOVE_SPANS = f"""
UPDATE {{stage}}mention_regard SET spans = ARRAY(
    SELECT (start - bounds.first, "end" - bounds.first, text, kind,
            s.oppose_advocate, s.harmful_helpful, s.victimized_aided, target)::span
    FROM {{stage}}record_regard r, unnest(r.spans) s, (VALUES (%s, %s)) AS bounds (first, last)
    WHERE (r.medium, r.source, r.record_id) = (%s, %s, %s)
      AND start >= bounds.first AND "end" <= bounds.last ORDER BY start
) WHERE {_KEY}
"""


def migrate(db: Connection[Any]) -> None:
    with db.cursor("respelled") as cursor:
        for row in cursor.execute(_RESPELLED):
            start, end = _keyword_in_text(row)
            left = max(start - REACH, 0)
            left = left and (row.text.find(" ", left, start) + 1 or left)
            right = end + REACH
            if right < len(row.text) and (space := row.text.rfind(" ", end, right)) > 0:
                right = space
            db.execute(_RESTORE, [row.text[left:right], start - left, end - left, *row[:5]])
            for stage in ("", "next_"):
                record = row.medium, row.source, row.record_id
                db.execute(_MOVE_SPANS.format(stage=stage), [left, right, *record, *row[:5]])


def _keyword_in_text(row: Any) -> tuple[int, int]:
    """Align the passage with the text. The keyword is what lies between its neighbours there."""
    ours, theirs = list(_TOKEN.finditer(row.passage)), list(_TOKEN.finditer(row.text))
    words = [[token[0] for token in tokens] for tokens in (ours, theirs)]
    blocks = SequenceMatcher(None, words[0], words[1], autojunk=False).get_matching_blocks()
    pairs = [(ours[i + n], theirs[j + n]) for i, j, size in blocks for n in range(size)]
    start = max((its.end() for own, its in pairs if own.end() <= row.keyword_start), default=0)
    end = min(
        (its.start() for own, its in pairs if own.start() >= row.keyword_end), default=len(row.text)
    )
    words_between = re.search(r"\w(?:.{0,255}\w)?", row.text[start:end])
    first, last = words_between.span() if words_between else (0, 0)
    return start + first, start + last
