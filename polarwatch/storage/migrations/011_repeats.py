"""Count the mentions that were repeats only of other repeats. Sealed days stay as they are."""

from datetime import timedelta
from itertools import groupby
from typing import Any

import numpy as np
from psycopg import Connection

WINDOW = timedelta(hours=48)

_COPIES = """
SELECT DISTINCT series_id, fingerprint, time, precedence, repeat,
       time < coalesce((SELECT max(before) FROM seals), '-infinity') AS sealed
FROM mentions WHERE (series_id, fingerprint) IN (
    SELECT series_id, fingerprint FROM mentions WHERE repeat)
ORDER BY 1, 2, 3, 4
"""

_COUNT = """
UPDATE mentions SET repeat = false
WHERE (series_id, fingerprint, time, precedence) = (%s, %s, %s, %s) RETURNING vector
"""

_ADD = """
INSERT INTO sums AS old
SELECT %s, grain, date_trunc(grain, %s::timestamptz)::date, 1, %b
FROM unnest('{day, month}'::text[]) AS grain
ON CONFLICT (series_id, grain, first_day) DO UPDATE SET
    n = old.n + 1,
    total = ARRAY(SELECT a + b FROM unnest(old.total, excluded.total)
                  WITH ORDINALITY AS pair (a, b, position) ORDER BY position)
"""

_MARK = """
WITH changed AS (SELECT keyword, medium, %s::date FROM series WHERE id = %s),
regard AS (
    INSERT INTO stale_regard SELECT changed.* FROM changed, settings WHERE name = 'regard model'
)
INSERT INTO stale_days SELECT * FROM changed
"""


def migrate(db: Connection[Any]) -> None:
    with db.cursor("copies") as cursor:
        for _, copies in groupby(cursor.execute(_COPIES), lambda row: row[:2]):
            counted = None
            for copy in copies:
                if not copy.repeat:
                    counted = copy.time
                elif not copy.sealed and (counted is None or copy.time - counted > WINDOW):
                    counted = copy.time
                    for (vector,) in db.execute(_COUNT, copy[:4]).fetchall():
                        total = np.frombuffer(vector, "<f4").astype(float).tolist()
                        db.execute(_ADD, [copy.series_id, copy.time, total])
                    db.execute(_MARK, [copy.time.date(), copy.series_id])
