"""How the monitor itself is doing: rejects, heartbeats and counts."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.offsets import missed_by_lane


@dataclass(frozen=True)
class Health:
    workers: list[str]  # the backend of each one that is alive
    mentions: int  # in the sums
    rejects: dict[str, int]  # by the kind of reason, most frequent first
    missed: dict[str, int]  # the number of missed messages, by lane
    failed_jobs: dict[str, str]  # the error of each job whose last run failed


def save_heartbeat(db: Connection, worker: str, backend: str) -> None:
    db.execute(
        "INSERT INTO heartbeats (worker, backend, time) VALUES (%s, %s, now()) "
        "ON CONFLICT (worker) DO UPDATE SET time = now()",
        [worker, backend],
    )
    db.execute("DELETE FROM heartbeats WHERE time < now() - interval '1 day'")


def last_heartbeat(db: Connection) -> datetime | None:
    time: datetime | None = scalar(db, "SELECT max(time) FROM heartbeats")
    return time


def delete_heartbeat(db: Connection, worker: str) -> None:
    db.execute("DELETE FROM heartbeats WHERE worker = %s", [worker])


def read_health(db: Connection) -> Health:
    workers = db.execute("SELECT backend FROM polarwatch.workers WHERE alive ORDER BY worker")
    counted = "SELECT sum(n) FROM sums JOIN series ON id = series_id WHERE current AND grain = %s"
    rejects = db.execute(
        "SELECT split_part(reason, ':', 1), count(*) FROM rejected_messages "
        "GROUP BY 1 ORDER BY 2 DESC, 1"
    )
    finished_runs = db.execute(
        "SELECT DISTINCT ON (job) job, error FROM job_runs WHERE finished IS NOT NULL "
        "ORDER BY job, id DESC"
    )
    return Health(
        workers=[row.backend for row in workers],
        mentions=int(scalar(db, counted, "month") or 0),
        rejects=dict(rejects.fetchall()),
        missed=missed_by_lane(db),
        failed_jobs={run.job: run.error for run in finished_runs if run.error},
    )


def read_refusals(db: Connection) -> list[Any]:
    return db.execute("SELECT * FROM polarwatch.refused ORDER BY 1, 2, 3").fetchall()


def count_set_aside(db: Connection, before: date = date.max) -> int:
    """The mentions from before that day which the study no longer counts."""
    query = (
        "SELECT sum(n) FROM sums JOIN series ON id = series_id "
        "WHERE NOT current AND grain = 'day' AND first_day < %s"
    )
    return int(scalar(db, query, before) or 0)
