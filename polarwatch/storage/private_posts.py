"""Dropping the text of private people's posts that have no mention. Their word counts stay."""

from datetime import timedelta

from polarwatch.storage.archive import mark_words_changed
from polarwatch.storage.database import Connection, writing
from polarwatch.storage.stale import FILL

BATCH = 5000  # records, so that workers never wait long for the writing lock

# Not while the fill job may yet find a mention in them.
_DUE = f"""
FROM archive a WHERE private AND screened_under IS NULL AND arrived < now() - %(age)s
AND medium NOT IN (SELECT medium FROM stale_work WHERE job = '{FILL}')
"""

# A mention that is set aside keeps its post too. A post on no side was never searched, so its
# words cannot count on any side later.
_DROP = f"""
UPDATE archive SET screened_under = (SELECT max(id) FROM study_versions),
    text = CASE WHEN has_mention THEN text END, show = CASE WHEN has_mention THEN show END,
    words = CASE WHEN has_mention OR side IS NOT NULL THEN words ELSE 0 END
FROM (
    SELECT ctid AS place, EXISTS (
        SELECT FROM ledger l
        WHERE (l.medium, l.source, l.record_id) = (a.medium, a.source, a.record_id)
    ) AS has_mention {_DUE} ORDER BY arrived LIMIT %(batch)s
) due WHERE ctid = place RETURNING medium, time
"""


def has_posts_to_drop(db: Connection, age: timedelta) -> bool:
    return bool(db.execute(f"SELECT {_DUE} LIMIT 1", {"age": age}).rowcount)


def drop_private_posts(db: Connection, age: timedelta) -> None:
    while has_posts_to_drop(db, age):
        with writing(db):
            mark_words_changed(db, db.execute(_DROP, {"age": age, "batch": BATCH}).fetchall())
