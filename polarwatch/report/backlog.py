"""Whether records are still on their way to the database, so that periods may be half loaded."""

from dataclasses import dataclass
from datetime import datetime

from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.lag import FRESH, REGARD_LANES, sample_at
from polarwatch.wording import count


@dataclass(frozen=True)
class Backlog:
    waiting: int  # records in Kafka that are not in the scores yet
    is_current: bool = True
    sampled: datetime | None = None  # when a worker counted them

    @property
    def warning(self) -> str | None:
        records = count(self.waiting, "record")
        if self.is_current:
            cause = f"Kafka holds {records} still waiting to be stored" if self.waiting else None
        elif self.sampled:
            cause = (
                f"No worker has checked Kafka since {self.sampled:%Y-%m-%d %H:%M:%S} UTC, when it "
                f"held {records} waiting. More may be waiting now"
            )
        else:
            cause = "No worker has checked Kafka yet. Records may be waiting there"
        return cause and f"{cause}, so periods may be half loaded."


def sampled_backlog(db: Connection) -> Backlog:
    """From the last lag sample, which is current only while it is fresh and a worker runs."""
    now = scalar(db, "SELECT now()")
    if not (lanes := sample_at(db, now)):
        return Backlog(0, is_current=False)
    sampled = max(lane.time for lane in lanes.values())
    has_worker = scalar(db, "SELECT bool_or(alive) FROM polarwatch.workers")
    return Backlog(
        sum(lane.waiting for name, lane in lanes.items() if name not in REGARD_LANES),
        is_current=bool(has_worker) and now - sampled <= FRESH,
        sampled=sampled,
    )
