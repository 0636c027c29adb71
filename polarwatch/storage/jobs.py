"""Locks and the record of runs for periodic jobs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.lag import is_backfilling

# A job rests so many times as long as it ran, between a least and a most. The most is short, or
# one long catch-up would hold back the next alert. It is longer in a backfill, which soon
# outdates what a job makes of it, except for the job that finds live spikes.
USUAL_REST = 3, timedelta(0), timedelta(seconds=30)
BACKFILL_REST = 10, timedelta(seconds=30), timedelta(minutes=5)
REST_IF_KILLED = timedelta(seconds=30)


@contextmanager
def job_lock(db: Connection, job: str, *, wait: bool) -> Iterator[bool]:
    """Yield whether this connection now holds the job's lock. Its death releases the lock too."""
    key = "hashtext('polarwatch job'), hashtext(%s)"
    if wait:
        db.execute(f"SELECT pg_advisory_lock({key})", [job])
    elif not scalar(db, f"SELECT pg_try_advisory_lock({key})", job):
        yield False
        return
    try:
        yield True
    finally:
        if not db.closed:
            db.execute(f"SELECT pg_advisory_unlock({key})", [job])


@contextmanager
def jobs_paused(db: Connection) -> Iterator[None]:
    """Wait for the jobs that write results, and hold them off. Take the writing lock after it.

    A job works from a snapshot, and would otherwise publish what has since been replaced.
    """
    with ExitStack() as locks:
        for job in ("scores", "regard", "spikes", "leads"):
            locks.enter_context(job_lock(db, job, wait=True))
        yield


def has_rested(db: Connection, job: str, interval: timedelta) -> bool:
    """Whether the job may run again. A run whose process died counts as ending when it began.

    The spikes job, and any without an interval, is urgent and does not give way to a backfill.
    """
    urgent = job == "spikes" or not interval
    times, least, most = BACKFILL_REST if not urgent and is_backfilling(db) else USUAL_REST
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
