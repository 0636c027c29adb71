"""The limit on rejects, which keeps a wrong clock or a broken producer from emptying a lane."""

from polarwatch.records import InputError
from polarwatch.storage.database import Connection

MOST_EXCESS = 1000  # rejects; a burst of up to so many stops nothing
REJECTS_PER_GOOD = 9  # that one good message makes up for, so only a share above 90% adds up


class TooManyRejects(InputError):
    EXIT_STATUS = 3  # of a worker, which tells `up` that a restart would not help

    def __init__(self, lane: str) -> None:
        super().__init__(
            f"Nearly all of the last {MOST_EXCESS:,} messages in the {lane} lane were rejected, so "
            "the rest are left in Kafka. `polarwatch rejects list` says why. If the cause is here, "
            "such as a wrong clock, mend it, start again and run `polarwatch rejects replay`. If "
            "the messages are bad, `polarwatch rejects allow` lets workers read on past them."
        )


def count_rejects(db: Connection, lane: str, messages: int, rejects: int) -> None:
    """Count a batch. Raises TooManyRejects, and counts nothing, if it must not be acked.

    The same batch then fails again after every restart, unless its messages have become readable.
    """
    with db.transaction():
        if rejects:
            db.execute("INSERT INTO reject_limits VALUES (%s) ON CONFLICT DO NOTHING", [lane])
        query = "SELECT * FROM reject_limits WHERE lane = %s FOR UPDATE"
        if not (row := db.execute(query, [lane]).fetchone()):
            return
        change = 0 if row.exempt else rejects - REJECTS_PER_GOOD * (messages - rejects)
        excess, exempt = max(0, row.excess + change), max(0, row.exempt - messages)
        if reached := excess > MOST_EXCESS:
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
