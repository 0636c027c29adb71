"""How the monitor itself is doing: rejects, heartbeats and counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from polarwatch.records import InputError, Rejected
from polarwatch.storage.database import Connection, scalar, writing
from polarwatch.storage.gaps import missed_by_lane
from polarwatch.storage.tombstones import unforgotten


@dataclass(frozen=True)
class Health:
    workers: list[str]  # the backend of each one that is alive
    mentions: int  # in the sums
    rejects: dict[str, int]  # by the kind of reason, most frequent first
    missed: dict[str, int]  # the messages in each lane's gaps
    failed_jobs: dict[str, str]  # the error of each job whose last run failed


def keep_rejects(db: Connection, rejects: Sequence[Rejected]) -> None:
    with writing(db):  # so that nobody is forgotten between the look and the write
        db.cursor().executemany(
            "INSERT INTO rejected_messages (origin, reason, content) VALUES (%s, %s, %s) "
            "ON CONFLICT DO NOTHING",
            [(reject.origin, reject.reason, reject.content) for reject in unforgotten(db, rejects)],
        )


def rejects_in_order(db: Connection, ids: Sequence[int] = ()) -> Iterator[Any]:
    """Each one's id, time, origin, reason and content: of all, or of those with these ids."""
    strays = "SELECT unnest(%s::numeric[]) EXCEPT SELECT id FROM rejected_messages"
    if (unknown := scalar(db, strays, list(ids))) is not None:
        raise InputError(f"No reject has the id {unknown}.")
    return db.cursor().stream(
        "SELECT id, time, origin, reason, content FROM rejected_messages "
        "WHERE %s OR id = ANY (%s) ORDER BY id",
        [not ids, list(ids)],
    )


def beat(db: Connection, worker: str, backend: str) -> None:
    db.execute(
        "INSERT INTO heartbeats VALUES (%s, %s, now()) "
        "ON CONFLICT (worker) DO UPDATE SET time = now()",
        [worker, backend],
    )
    db.execute("DELETE FROM heartbeats WHERE time < now() - interval '1 day'")


def last_heartbeat(db: Connection) -> datetime | None:
    time: datetime | None = scalar(db, "SELECT max(time) FROM heartbeats")
    return time


def sign_off(db: Connection, worker: str) -> None:
    db.execute("DELETE FROM heartbeats WHERE worker = %s", [worker])


def read_health(db: Connection) -> Health:
    workers = db.execute("SELECT backend FROM polarwatch.workers WHERE alive ORDER BY worker")
    counted = "SELECT sum(n) FROM sums JOIN series ON id = series_id WHERE current AND grain = %s"
    rejects = db.execute(
        "SELECT split_part(reason, ':', 1), count(*) FROM rejected_messages "
        "GROUP BY 1 ORDER BY 2 DESC, 1"
    )
    last_runs = db.execute(
        "SELECT DISTINCT ON (job) job, error FROM job_runs WHERE finished IS NOT NULL "
        "ORDER BY job, id DESC"
    )
    return Health(
        workers=[row.backend for row in workers],
        mentions=int(scalar(db, counted, "month") or 0),
        rejects=dict(rejects.fetchall()),
        missed=missed_by_lane(db),
        failed_jobs={run.job: run.error for run in last_runs if run.error},
    )
