"""Samples of how far each lane has read, and what they say about the database's completeness."""

from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any

from polarwatch.storage.database import Connection, now, scalar

LIVE, BACKFILL = "live", "backfill"
REGARD_LANES = ("regard", "regard-backfill")
SAMPLE_LIFETIME = timedelta(days=7)
BACKFILL_PAUSE = timedelta(seconds=15)  # longer than the pause between two files, or two `ingest`s
BETWEEN_FILES = timedelta(minutes=10)  # the same, for work that is too costly to do twice
# An older sample says nothing about a backfill that began since.
MAX_SAMPLE_AGE = timedelta(minutes=1)
CATCH_UP_TIME = timedelta(hours=1)  # for the jobs to catch up after a backfill has ended

# The last sample in which the lanes were empty, and nothing had been sent to them for a while.
_LAST_IDLE = """
SELECT time FROM lag_samples s WHERE lane = %(backfill)s AND time <= %(at)s AND waiting = 0
AND NOT EXISTS (SELECT FROM lag_samples
                WHERE time = s.time AND lane = ANY (%(lanes)s) AND waiting > 0)
AND sent = coalesce((SELECT sent FROM lag_samples WHERE lane = s.lane
                     AND time <= s.time - %(settling)s ORDER BY time DESC LIMIT 1), 0)
ORDER BY time DESC LIMIT 1
"""


def save_sample(db: Connection, time: datetime, lanes: Mapping[str, tuple[int, int]]) -> None:
    """Store each lane's (sent, waiting), which were read at `time` or just after."""
    with db.transaction():
        db.cursor().executemany(
            "INSERT INTO lag_samples (time, lane, sent, waiting) VALUES (%s, %s, %s, %s)",
            [(time, lane, *counts) for lane, counts in lanes.items()],
        )
        db.execute("DELETE FROM lag_samples WHERE time < now() - %s", [SAMPLE_LIFETIME])


def sample_at(db: Connection, time: datetime) -> dict[str, Any]:
    """Each lane's `time`, `sent`, `waiting` and `stored` in the last sample up to then."""
    rows = db.execute(
        "SELECT *, sent - waiting AS stored FROM lag_samples "
        "WHERE time = (SELECT max(time) FROM lag_samples WHERE time <= %s)",
        [time],
    )
    return {row.lane: row for row in rows}


def backfill_began(
    db: Connection,
    lanes: Collection[str] = (BACKFILL,),
    *,
    pause: timedelta = BACKFILL_PAUSE,
    ago: timedelta = timedelta(0),
) -> datetime | None:
    """A time just before the start of the backfill that is under way, or None if there is none.

    A backfill is over once its lanes are empty, and nothing has been sent to them for `pause`.
    """
    at = now(db) - ago
    if not (latest := sample_at(db, at).get(BACKFILL)):
        return None
    given = {"backfill": BACKFILL, "lanes": list(lanes), "at": at, "settling": pause}
    if not (idle := db.execute(_LAST_IDLE, given).fetchone()):
        return datetime.fromtimestamp(0, UTC)
    return None if idle.time == latest.time else idle.time


def backfill_is_over(db: Connection, pause: timedelta) -> bool:
    """Whether no backfill is under way. False until a worker has sampled the lag."""
    return bool(sample_at(db, now(db))) and not backfill_began(db, pause=pause)


def alert_reference_day(db: Connection, lanes: Collection[str], today: date) -> date:
    """The day from which an alert's age counts: today, or the start of a recent backfill."""
    starts = (backfill_began(db, lanes, ago=ago) for ago in (timedelta(0), CATCH_UP_TIME))
    # Use the first sample after the start: no worker may have run for days before it.
    query = "SELECT min(time)::date FROM lag_samples WHERE time > %s"
    return min([today, *(scalar(db, query, start) for start in starts if start)])


def has_caught_up(db: Connection, since: datetime, lanes: Collection[str]) -> bool:
    """Whether the lanes have stored all that Kafka held for them at `since`."""
    latest = sample_at(db, present := now(db))
    start = scalar(db, "SELECT min(time) FROM lag_samples WHERE time >= %s", since)
    return start is not None and all(
        present - latest[lane].time <= MAX_SAMPLE_AGE and latest[lane].stored >= then.sent
        for lane, then in sample_at(db, start).items()
        if lane in latest and lane in lanes
    )


def count_read_since(db: Connection, since: datetime) -> int:
    """How many messages the workers have read, not counting those forwarded for regard."""
    query = (
        "SELECT sum(stored) FROM (SELECT max(sent - waiting) - min(sent - waiting) AS stored "
        "FROM lag_samples WHERE time > %s AND lane <> ALL (%s) GROUP BY lane) lanes"
    )
    return int(scalar(db, query, since, list(REGARD_LANES)) or 0)
