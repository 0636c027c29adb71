"""Locks and the record of runs for periodic jobs."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.lag import backfill_began

# A job rests so many times as long as it ran, between a least and a most. The most is short, or
# one long catch-up would hold back the next alert. It is longer in a backfill, which soon
# outdates what a job makes of it.
USUAL_REST = 3, timedelta(0), timedelta(seconds=30)
BACKFILL_REST = 10, timedelta(seconds=30), timedelta(minutes=5)
REST_IF_KILLED = timedelta(seconds=30)

_KEY = "hashtext('polarwatch job'), hashtext(%s)"
_PAUSE = "all that write results"

# A run that never finished, though another began, was killed.
_FAILURES = """
SELECT job, count(*) AS count, min(started) AS since,
       (array_agg(split_part(error, ':', 1) ORDER BY id DESC))[1] AS error
FROM job_runs r JOIN (
    SELECT job, max(id) AS latest,
           max(id) FILTER (WHERE finished IS NOT NULL AND error IS NULL) AS good
    FROM job_runs GROUP BY job
) ends USING (job)
WHERE id > coalesce(good, 0) AND (error IS NOT NULL OR id < latest) GROUP BY job
"""


@contextmanager
def job_lock(db: Connection, job: str, *, wait: bool) -> Iterator[bool]:
    """Yield whether this connection now holds the job's lock. Its death releases the lock too."""
    if wait:
        db.execute(f"SELECT pg_advisory_lock({_KEY})", [job])
    elif not scalar(db, f"SELECT pg_try_advisory_lock({_KEY})", job):
        yield False
        return
    try:
        yield True
    finally:
        if not db.closed:
            db.execute(f"SELECT pg_advisory_unlock({_KEY})", [job])


@contextmanager
def jobs_paused(db: Connection) -> Iterator[None]:
    """Wait for the jobs that write results, and hold them off. Take the writing lock after it.

    A job works from a snapshot, and would otherwise publish what has since been replaced.
    """
    with job_lock(db, _PAUSE, wait=True):
        yield


@contextmanager
def pausable(db: Connection) -> Iterator[None]:
    """Wait until the jobs are not paused, and keep `jobs_paused` waiting during the block."""
    db.execute(f"SELECT pg_advisory_lock_shared({_KEY})", [_PAUSE])
    try:
        yield
    finally:
        if not db.closed:
            db.execute(f"SELECT pg_advisory_unlock_shared({_KEY})", [_PAUSE])


def has_rested(db: Connection, job: str, interval: timedelta, *, is_urgent: bool) -> bool:
    """Whether the job may run again. A run whose process died counts as ending when it began."""
    gives_way = not is_urgent and backfill_began(db)
    times, least, most = BACKFILL_REST if gives_way else USUAL_REST
    resting = scalar(
        db,
        "SELECT now() < coalesce(finished, started) "
        "+ greatest(%s, least(coalesce((finished - started) * %s, %s), %s)) "
        "FROM job_runs WHERE job = %s ORDER BY id DESC LIMIT 1",
        *(max(interval, least), times, REST_IF_KILLED, most, job),
    )
    return not resting


@contextmanager
def recorded_run(db: Connection, job: str) -> Iterator[None]:
    run = scalar(db, "INSERT INTO job_runs (job) VALUES (%s) RETURNING id", job)
    finish = "UPDATE job_runs SET finished = now(), error = %s WHERE id = %s"
    try:
        yield
    except Exception as error:
        db.execute(finish, [f"{type(error).__name__}: {error}", run])
        raise
    db.execute(finish, [None, run])
    db.execute("DELETE FROM job_runs WHERE job = %s AND started < now() - interval '7 days'", [job])


def last_runs(db: Connection) -> list[Any]:
    return db.execute("SELECT DISTINCT ON (job) * FROM job_runs ORDER BY job, id DESC").fetchall()


def failing_jobs(db: Connection) -> list[Any]:
    """Each `job` that has failed since its last good run: `count`, `since` and last `error`."""
    return db.execute(_FAILURES).fetchall()
