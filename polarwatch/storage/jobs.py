"""Locks and the record of runs for periodic jobs."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.lag import backfill_began

# The cooldown after a run: (multiple of its duration, minimum, maximum). The maximum is short, so
# that one long run cannot delay the next alert. It is longer during a backfill, which soon makes a
# job's results stale again.
USUAL_COOLDOWN = 3, timedelta(0), timedelta(seconds=30)
BACKFILL_COOLDOWN = 10, timedelta(seconds=30), timedelta(minutes=5)
COOLDOWN_IF_KILLED = timedelta(seconds=30)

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
    """Yield whether this connection now holds the job's lock. Disconnecting releases it too."""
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
    """Wait for the jobs that write results, and pause them. Take the writing lock after this.

    A job works from a snapshot, and would otherwise publish results for data since replaced.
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


def cooldown_is_over(db: Connection, job: str, interval: timedelta, *, is_urgent: bool) -> bool:
    """Whether the job may run again. A run whose process died counts as ending when it began."""
    in_backfill = not is_urgent and backfill_began(db)
    times, least, most = BACKFILL_COOLDOWN if in_backfill else USUAL_COOLDOWN
    cooling_down = scalar(
        db,
        "SELECT now() < coalesce(finished, started) "
        "+ greatest(%s, least(coalesce((finished - started) * %s, %s), %s)) "
        "FROM job_runs WHERE job = %s ORDER BY id DESC LIMIT 1",
        *(max(interval, least), times, COOLDOWN_IF_KILLED, most, job),
    )
    return not cooling_down


def last_run_failed(db: Connection, job: str) -> bool:
    """Whether it raised an error or was killed. Hold the job's lock, so that none is under way."""
    query = (
        "SELECT finished IS NULL OR error IS NOT NULL FROM job_runs WHERE job = %s "
        "ORDER BY id DESC LIMIT 1"
    )
    return bool(scalar(db, query, job))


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
