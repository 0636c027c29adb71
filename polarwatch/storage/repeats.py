"""The repeat flags of stored mentions."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from polarwatch.records import READING_VERSION, REPEAT_WINDOW, Mention, Passage
from polarwatch.storage.database import Connection
from polarwatch.storage.rows import columns
from polarwatch.study import is_personal

LONGEST_TURN = timedelta(minutes=10)  # so far can a mention's time move when captions are cut anew
SAME_TURN = timedelta(seconds=1)  # two decoders may time a row so far apart
CONTEXT_WORDS = 6  # on each side of the keyword
LEAST_SHARED = 0.7  # of those words, for two readings of one passage
FEWEST_WORDS = 4  # a shorter context must not match every longer one that contains it

Place = tuple[int, int, datetime]  # series id, fingerprint and time

_WORD = re.compile(r"\w+")

# `counted` steps from each copy that counts to the first one past its window. It begins at the
# earliest change, and ends once it is past the last and meets a copy that counted already. So it
# reads about one copy for each 48 hours, however many there are.
_REFLAG = """
WITH RECURSIVE changed AS (
    SELECT series_id, fingerprint, min(time) AS first, max(time) AS last
    FROM unnest(%(series)s::int[], %(fingerprints)s::int8[], %(times)s::timestamptz[])
         AS given (series_id, fingerprint, time)
    GROUP BY series_id, fingerprint
), counted AS (
    SELECT c.*, copy.* FROM changed c LEFT JOIN LATERAL (
        SELECT time FROM mentions m
        WHERE (m.series_id, m.fingerprint) = (c.series_id, c.fingerprint) AND NOT repeat
          AND m.time >= c.first - %(window)s AND m.time < c.first AND m.time >= %(since)s
        LIMIT 1
    ) earlier ON true, LATERAL (
        SELECT time, precedence, repeat FROM mentions m
        WHERE (m.series_id, m.fingerprint) = (c.series_id, c.fingerprint) AND m.time >= %(since)s
          AND m.time >= coalesce(earlier.time + %(window)s + '1 microsecond', c.first)
        ORDER BY time, precedence LIMIT 1
    ) copy
    UNION ALL
    SELECT series_id, fingerprint, first, last, copy.* FROM counted c, LATERAL (
        SELECT time, precedence, repeat FROM mentions m
        WHERE (m.series_id, m.fingerprint) = (c.series_id, c.fingerprint) AND m.time >= %(since)s
          AND m.time > c.time + %(window)s
        ORDER BY time, precedence LIMIT 1
    ) copy WHERE c.repeat OR c.time <= c.last
), walked AS (
    SELECT c.series_id, c.fingerprint, c.first,
           greatest(max(counted.time) + %(window)s, c.last) AS last
    FROM changed c LEFT JOIN counted USING (series_id, fingerprint) GROUP BY 1, 2, 3, c.last
), superseded AS (
    SELECT series_id, fingerprint, copy.* FROM walked w, LATERAL (
        SELECT time, precedence FROM mentions m
        WHERE (m.series_id, m.fingerprint) = (w.series_id, w.fingerprint) AND NOT repeat
          AND m.time BETWEEN w.first AND w.last AND m.time >= %(since)s OFFSET 0
    ) copy
    EXCEPT SELECT series_id, fingerprint, time, precedence FROM counted
)
SELECT *, true AS repeat FROM superseded
UNION ALL SELECT series_id, fingerprint, time, precedence, false FROM counted
"""

_FLIP = """
UPDATE mentions m SET repeat = f.repeat
FROM unnest(%s::int[], %s::int8[], %s::timestamptz[], %s::text[], %s::bool[])
     AS f (series_id, fingerprint, time, precedence, repeat)
WHERE (m.series_id, m.fingerprint, m.time, m.precedence)
    = (f.series_id, f.fingerprint, f.time, f.precedence COLLATE "C")
  AND m.repeat <> f.repeat AND m.time BETWEEN %s AND %s
RETURNING m.series_id, m.time, m.vector, m.repeat
"""

_READ_EARLIER = """
SELECT near.series_id, near.source, near.time, m.*
FROM unnest(%s::int[], %s::text[], %s::timestamptz[], %s::interval[])
     AS near (series_id, source, time, reach), LATERAL (
    SELECT time AS said, fingerprint, passage, keyword_start, keyword_end FROM mentions m
    WHERE (m.series_id, m.source) = (near.series_id, near.source) AND reading_version < %s
      AND m.time BETWEEN near.time - reach AND near.time + reach AND m.time BETWEEN %s AND %s
    OFFSET 0
) m
"""


def reflag(db: Connection, places: Sequence[Place]) -> list[Any]:
    """Correct the flags after mentions were added at these places, or counted ones removed.

    Returns the `series_id`, `time`, `vector` and new `repeat` of those whose flag changed.
    """
    if not places:
        return []
    given = dict(zip(("series", "fingerprints", "times"), columns(places, 3), strict=True))
    since = min(given["times"]) - REPEAT_WINDOW  # so that the planner skips older chunks
    flags = db.execute(_REFLAG, {**given, "since": since, "window": REPEAT_WINDOW}).fetchall()
    if not flags:
        return []
    times = [flag.time for flag in flags]
    return db.execute(_FLIP, [*columns(flags, 5), min(times), max(times)], binary=True).fetchall()


def fingerprints(db: Connection, mentions: Sequence[tuple[int, Mention]]) -> list[int]:
    """The fingerprint under which to store each new mention, given with its series id.

    An earlier release may have stored the same passage under another id, time or wording. The new
    mention then takes that one's fingerprint, and so only one of the two counts.
    """
    near = {
        (series_id, m.record.source, m.record.time, LONGEST_TURN * (not is_personal(m.record)))
        for series_id, m in mentions
    }
    times = [time for _, _, time, _ in near]
    bounds = min(times) - LONGEST_TURN, max(times) + LONGEST_TURN
    earlier, same_turn = defaultdict(list), dict[tuple[Any, ...], int]()
    for row in db.execute(_READ_EARLIER, [*columns(near, 4), READING_VERSION, *bounds]):
        passage = Passage(row.passage, row.keyword_start, row.keyword_end)
        earlier[row[:3]].append((_context(passage), row.fingerprint))
        if abs(row.said - row.time) <= SAME_TURN:
            same_turn[(*row[:3], _lead(passage))] = row.fingerprint

    def fingerprint(series_id: int, mention: Mention) -> int:
        if mention.reading_version < READING_VERSION:
            return mention.fingerprint
        words = _context(mention.passage)
        shared, found = max(
            (
                (len(words & theirs) / max(FEWEST_WORDS, min(len(words), len(theirs))), its)
                for theirs, its in earlier[series_id, mention.record.source, mention.record.time]
            ),
            default=(0, 0),
        )
        if shared >= LEAST_SHARED:
            return found
        # The earlier reading may have lost the row that follows the keyword.
        place = series_id, mention.record.source, mention.record.time, _lead(mention.passage)
        is_found = place in same_turn and not is_personal(mention.record)
        return same_turn[place] if is_found else mention.fingerprint

    return [fingerprint(*one) for one in mentions]


def _lead(passage: Passage) -> tuple[str, ...]:
    return tuple(_WORD.findall(passage.text[: passage.start].casefold()))


def _context(passage: Passage) -> set[tuple[bool, str]]:
    """The words near the keyword, each with whether it comes after it."""
    before = _WORD.findall(passage.text[: passage.start].casefold())[-CONTEXT_WORDS:]
    after = _WORD.findall(passage.text[passage.end :].casefold())[:CONTEXT_WORDS]
    return {(False, word) for word in before} | {(True, word) for word in after}
