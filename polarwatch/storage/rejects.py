"""Rejected messages, which are kept as they came until they expire, and the limit on them."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import psycopg
import tenacity

from polarwatch.records import InputError, Rejected
from polarwatch.storage.database import Connection, scalar, writing
from polarwatch.storage.tombstones import without_forgotten

LIFETIME = timedelta(days=30)  # long enough to notice them, fix the cause and replay them


def insert_rejects(db: Connection, rejects: Sequence[Rejected]) -> None:
    with writing(db):  # so that `forget` cannot run between the check and the insert
        db.cursor().executemany(
            "INSERT INTO rejected_messages (origin, reason, content) VALUES (%s, %s, %s) "
            "ON CONFLICT DO NOTHING",
            [
                (reject.origin, reject.reason, reject.content)
                for reject in without_forgotten(db, rejects)
            ],
        )


def rejects_in_order(db: Connection, ids: Sequence[int] = ()) -> Iterator[Any]:
    """The rejects with these ids, or all of them, oldest first."""
    unknown_ids = "SELECT unnest(%s::numeric[]) EXCEPT SELECT id FROM rejected_messages"
    if (unknown := scalar(db, unknown_ids, list(ids))) is not None:
        raise InputError(f"No reject has the id {unknown}.")
    return db.cursor().stream(
        "SELECT id, time, origin, reason, content FROM rejected_messages "
        "WHERE %s OR id = ANY (%s) ORDER BY id",
        [not ids, list(ids)],
    )


def count_rejects_since(db: Connection, since: datetime) -> int:
    return int(scalar(db, "SELECT count(*) FROM rejected_messages WHERE time > %s", since))


def has_expired_rejects(db: Connection) -> bool:
    return bool(scalar(db, "SELECT min(time) < now() - %s FROM rejected_messages", LIFETIME))


# A backup holds the table for as long as it runs. Workers would queue behind a request for the
# lock, so the request is withdrawn and made again.
@tenacity.retry(
    retry=tenacity.retry_if_exception_type(psycopg.errors.LockNotAvailable),
    wait=tenacity.wait_fixed(2),
)
def erase_rejects(db: Connection, ids: Sequence[int] = ()) -> None:
    """Remove these rejects and the expired ones, and copy the rest to a new file.

    That also erases those that were deleted earlier. VACUUM FULL would not, while any older
    transaction is open. It waits for readers of the table, so call it outside a transaction.
    """
    with db.transaction():
        db.execute("SET LOCAL lock_timeout = '500ms'; LOCK rejected_messages")
        db.execute("CREATE TEMPORARY TABLE kept_rejects (LIKE rejected_messages) ON COMMIT DROP")
        db.execute(
            "INSERT INTO kept_rejects SELECT * FROM rejected_messages "
            "WHERE time >= now() - %s AND id <> ALL (%s)",
            [LIFETIME, list(ids)],
        )
        db.execute("TRUNCATE rejected_messages")
        db.execute("INSERT INTO rejected_messages OVERRIDING SYSTEM VALUE TABLE kept_rejects")


MAX_EXCESS = 1000  # rejects; a burst of up to so many stops nothing
REJECTS_PER_GOOD = 9  # that one good message makes up for, so only a share above 90% adds up


class TooManyRejects(InputError):
    EXIT_STATUS = 3  # of a worker, which tells `up` that a restart would not help

    def __init__(self, lane: str) -> None:
        super().__init__(
            f"Nearly all of the last {MAX_EXCESS:,} messages in the {lane} lane were rejected, so "
            "the rest are left in Kafka. `polarwatch rejects list` says why. If the cause is here, "
            "such as a wrong clock, fix it, start again and run `polarwatch rejects replay`. If "
            "the messages are bad, `polarwatch rejects allow` lets workers read on past them."
        )


def count_rejects(db: Connection, lane: str, messages: int, rejects: int) -> None:
    """Count a batch. Raises TooManyRejects, and counts nothing, if it must not be acked.

    The same batch then fails again after every restart, unless its messages have become readable.
    """
    with db.transaction():
        if rejects:
            db.execute(
                "INSERT INTO reject_limits (lane) VALUES (%s) ON CONFLICT DO NOTHING", [lane]
            )
        query = "SELECT * FROM reject_limits WHERE lane = %s FOR UPDATE"
        if not (row := db.execute(query, [lane]).fetchone()):
            return
        change = 0 if row.exempt else rejects - REJECTS_PER_GOOD * (messages - rejects)
        excess, exempt = max(0, row.excess + change), max(0, row.exempt - messages)
        if reached := excess > MAX_EXCESS:
            excess = row.excess
        if excess or exempt or reached:
            db.execute(
                "UPDATE reject_limits SET excess = %s, exempt = %s, reached = %s WHERE lane = %s",
                [excess, exempt, reached, lane],
            )
        else:
            db.execute("DELETE FROM reject_limits WHERE lane = %s", [lane])
    if reached:
        raise TooManyRejects(lane)


def stopped_lanes(db: Connection) -> list[str]:
    rows = db.execute("SELECT lane FROM reject_limits WHERE reached ORDER BY lane")
    return [row.lane for row in rows]


def allow_rejects(db: Connection, lane: str, messages: int) -> None:
    """Let the lane's next messages be read, however many of them are rejected."""
    db.execute(
        "UPDATE reject_limits SET excess = 0, exempt = %s, reached = false WHERE lane = %s",
        [messages, lane],
    )
