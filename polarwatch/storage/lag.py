"""Samples of how far each lane has read, and what they say about the database's completeness."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any

from polarwatch.storage.database import Connection, scalar

LIVE, BACKFILL = "live", "backfill"
REGARD_LANES = ("regard", "regard-backfill")
KEPT = timedelta(days=7)
SETTLING = timedelta(seconds=15)  # longer than the pause between two files, or two `ingest`s
FRESH = timedelta(minutes=1)  # an older sample says nothing about a backfill that began since


def keep_sample(db: Connection, time: datetime, lanes: Mapping[str, tuple[int, int]]) -> None:
    """Store each lane's (sent, waiting), which were read at `time` or just after."""
    with db.transaction():
        db.cursor().executemany(
            "INSERT INTO lag_samples VALUES (%s, %s, %s, %s)",
            [(time, lane, *counts) for lane, counts in lanes.items()],
        )
        db.execute("DELETE FROM lag_samples WHERE time < now() - %s", [KEPT])


def sample_at(db: Connection, time: datetime) -> dict[str, Any]:
    """Each lane's `time`, `sent`, `waiting` and `stored` in the last sample up to then."""
    rows = db.execute(
        "SELECT *, sent - waiting AS stored FROM lag_samples "
        "WHERE time = (SELECT max(time) FROM lag_samples WHERE time <= %s)",
        [time],
    )
    return {row.lane: row for row in rows}


def is_backfilling(db: Connection) -> bool:
    backfill = sample_at(db, scalar(db, "SELECT now()")).get(BACKFILL)
    return bool(backfill and backfill.waiting)


def has_caught_up(db: Connection, since: datetime, ignoring: Collection[str] = ()) -> bool:
    """Whether no backfill is under way, and all that Kafka held at `since` is stored."""
    now = scalar(db, "SELECT now()")
    latest = sample_at(db, now)
    if not (backfill := latest.get(BACKFILL)) or now - backfill.time > FRESH or backfill.waiting:
        return False
    earlier = sample_at(db, backfill.time - SETTLING).get(BACKFILL)
    if not earlier or earlier.sent != backfill.sent:
        return False
    # Not before the backfill's end, because it passes work on to other lanes until then.
    start = scalar(
        db,
        "SELECT min(time) FROM lag_samples "
        "WHERE time >= %s AND (lane, sent, waiting) = (%s, %s, 0)",
        *(since, BACKFILL, backfill.sent),
    )
    return start is not None and all(
        latest[lane].stored >= then.sent
        for lane, then in sample_at(db, start).items()
        if lane in latest and lane not in ignoring
    )
