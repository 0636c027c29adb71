"""Periodic jobs. Each runs on one worker at a time, in a process apart from the stream."""

import logging
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from polarwatch.storage.database import Connection, open_database
from polarwatch.storage.jobs import has_rested, job_lock, recorded_run
from polarwatch.streams.scoring import has_stale_scores, refresh_scores


@dataclass(frozen=True)
class Job:
    """Work that is found in the database, not by the clock, so downtime loses none of it."""

    name: str
    interval: timedelta  # the least time between two runs
    has_work: Callable[[Connection], bool]  # must be cheap: every worker asks every few seconds
    work: Callable[[Connection], None]

    def is_due(self, db: Connection) -> bool:
        with job_lock(db, self.name, wait=False) as free:
            return free and has_rested(db, self.name, self.interval) and self.has_work(db)

    def run(self, db: Connection, *, on_demand: bool = False) -> None:
        """Do the work if it is due. On demand, wait for a run in progress, and skip the rest."""
        with job_lock(db, self.name, wait=on_demand) as held:
            if held and (self.has_work(db) if on_demand else self.is_due(db)):
                with recorded_run(db, self.name):
                    self.work(db)


SCORES = Job("scores", timedelta(seconds=10), has_stale_scores, refresh_scores)

JOBS = {job.name: job for job in [SCORES]}

if __name__ == "__main__":
    logging.basicConfig()
    with open_database(os.environ["POLARWATCH_DATABASE"]) as connection:
        JOBS[sys.argv[1]].run(connection)
