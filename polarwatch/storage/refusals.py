"""Counts of the mentions that were found but not stored."""

from collections import Counter

from polarwatch.storage.database import Connection

NOT_ENGLISH, SEALED = "it is not in English", "its period is sealed"

Refusals = Counter[tuple[str, str, str]]  # mentions, by medium, source and reason


def count_refusals(db: Connection, refused: Refusals) -> None:
    db.cursor().executemany(
        "INSERT INTO refusals VALUES (%s, %s, %s, %s) ON CONFLICT (medium, source, reason) "
        "DO UPDATE SET mentions = refusals.mentions + excluded.mentions, latest = now()",
        [(*key, count) for key, count in sorted(refused.items())],
    )
