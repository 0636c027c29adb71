"""Warns that records are still waiting in Kafka, so that periods may be incomplete."""

from dataclasses import dataclass
from datetime import datetime

from polarwatch.storage.database import Connection
from polarwatch.storage.lag import MAX_SAMPLE_AGE, REGARD_LANES
from polarwatch.storage.views import select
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
    [pulse] = select(db, "pulse")
    lanes = select(db, "consumer_lag", time=pulse.last_seen)
    is_fresh = pulse.silence_s <= MAX_SAMPLE_AGE.total_seconds()
    return Backlog(
        sum(row.waiting for row in lanes if row.lane not in REGARD_LANES),
        is_current=is_fresh and bool(select(db, "workers", alive=True)),
        sampled=pulse.last_seen,
    )
