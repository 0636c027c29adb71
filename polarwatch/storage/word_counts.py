"""Each side's records and words for each day, counted from the archive."""

from collections import defaultdict
from collections.abc import Callable, Container
from datetime import date

import numpy as np
from psycopg.rows import dict_row

from polarwatch.results import Speech
from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.stale import ALL_KEYWORDS

_COUNT = """
INSERT INTO day_counts
SELECT %(medium)s, %(day)s, side, sum(records), sum(words), sum(filtered), sum(uncounted), ARRAY(
    SELECT DISTINCT screened_under FROM archive a WHERE {day} AND a.side = units.side
    AND screened_under IS NOT NULL AND arrived IS NOT NULL
), coalesce(string_agg(int8send(hashtextextended(unit, 0)) || int8send(words), ''), '')
FROM (
    SELECT side, unit, count(*) FILTER (WHERE words > 0) AS records,
           coalesce(sum(words), 0) AS words, count(*) - count(words) AS uncounted,
           count(*) FILTER (WHERE words > 0 AND unfiltered = '{{}}') AS filtered
    FROM archive WHERE {day} AND side IS NOT NULL AND words IS DISTINCT FROM 0 GROUP BY side, unit
) units GROUP BY side
""".format(day="medium = %(medium)s AND time >= %(day)s AND time < %(day)s + 1")

# A keyword's mentions in records without a word count show only that it was used.
_MENTIONS = """
WITH said AS (
    SELECT keyword, s.side, a.unit, m.source, m.record_id, words > 0 AS counted
    FROM series s JOIN mentions m ON series_id = id, LATERAL (
        SELECT words, unit FROM archive a
        WHERE (a.medium, a.source, a.record_id) = (s.medium, m.source, m.record_id) OFFSET 0
    ) a WHERE current AND s.medium = %(medium)s AND m.time >= %(day)s AND m.time < %(day)s + 1
)
SELECT keyword, side, hashtextextended(unit, 0) AS unit, count(*) FILTER (WHERE counted) AS mentions
FROM said GROUP BY 1, 2, 3
UNION ALL SELECT NULL, side, NULL, count(DISTINCT (source, record_id)) FROM said WHERE counted
GROUP BY side
"""

_WRONG_DAYS = """
SELECT DISTINCT medium, day FROM (
    SELECT medium, time::date AS day, side, count(*) FILTER (WHERE words > 0) AS records,
           coalesce(sum(words), 0) AS words
    FROM archive WHERE side IS NOT NULL AND words IS DISTINCT FROM 0 GROUP BY 1, 2, 3
) expected FULL JOIN day_counts kept USING (medium, day, side)
WHERE (expected.records, expected.words) IS DISTINCT FROM (kept.records, kept.words) AND day >= %s
  AND (medium, day) NOT IN (SELECT medium, day FROM stale_work WHERE job = 'attention')
ORDER BY 1, 2
"""


def count_words(db: Connection, medium: str) -> None:
    """Count again each unsealed day whose records have changed. The days' marks stay."""
    given = (
        db.cursor(row_factory=dict_row)
        .execute(
            "SELECT DISTINCT medium, day FROM stale_work "
            "WHERE (job, keyword, medium) = ('attention', %s, %s) AND day >= %s",
            [ALL_KEYWORDS, medium, sealed_before(db)],
        )
        .fetchall()
    )
    cursor = db.cursor()
    cursor.executemany("DELETE FROM day_counts WHERE (medium, day) = (%(medium)s, %(day)s)", given)
    cursor.executemany(_COUNT, given)


def speech_on(
    db: Connection, medium: str, incomplete: Callable[[list[int]], Container[str]], day: date
) -> dict[str, Speech]:
    """By side. `incomplete` gives the keywords that posts dropped under some versions may hold."""
    given, said = {"medium": medium, "day": day}, defaultdict[str, Speech](Speech)
    query = "SELECT * FROM day_counts WHERE (medium, day) = (%(medium)s, %(day)s)"
    for row in db.execute(query, given, binary=True):
        said[row.side] = Speech(
            records=row.records,
            filtered=row.filtered,
            uncounted=row.uncounted,
            incomplete=incomplete(row.screened_under),
            words=np.frombuffer(row.unit_words or b"", ">i8"),
        )
    for row in db.execute(_MENTIONS, given) if said else ():
        if row.keyword is None:
            said[row.side].matched = row.mentions
        else:
            pairs = said[row.side].mentions.setdefault(row.keyword, [])
            pairs += [(row.unit, row.mentions)] * bool(row.mentions)
    return said


def wrong_word_counts(db: Connection) -> list[tuple[str, date]]:
    """Each medium and day whose counts differ from the archive, though no job is due to count."""
    return db.execute(_WRONG_DAYS, [sealed_before(db)]).fetchall()


def count_screened_days(db: Connection) -> int:
    """The days on which some records are missing from the archive's search."""
    query = (
        "SELECT count(DISTINCT day) FROM day_counts "
        "WHERE uncounted > 0 OR screened_under <> '{}' OR unit_words IS NULL"
    )
    return int(scalar(db, query))
