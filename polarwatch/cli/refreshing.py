"""How `export` and `report` bring results up to date, and count the records still waiting."""

import logging
import time
from contextlib import suppress
from dataclasses import replace

import psycopg

from polarwatch.cli.options import find_broker
from polarwatch.jobs.job import Job
from polarwatch.jobs.leads import LEADS
from polarwatch.records import InputError
from polarwatch.report.backlog import Backlog, sampled_backlog
from polarwatch.services.running import running_addresses
from polarwatch.settings import KAFKA_TIMEOUT_S
from polarwatch.storage.alerts import count_announced
from polarwatch.storage.database import Connection, now, snapshot
from polarwatch.storage.lag import REGARD_LANES

SAMPLE_TIMEOUT_S = 10  # a worker samples the lag every five seconds

log = logging.getLogger(__name__)


def measure_backlog(
    db: Connection, database: str | None, broker: str | None, namespace: str | None
) -> Backlog:
    """Count the records not yet stored, from Kafka or else from the workers' last sample.

    Call this before running the jobs. The last three arguments are the command's options.
    """
    if broker or database in (None, running_addresses().get("database")):
        with suppress(InputError):
            lanes = find_broker(broker, namespace).partitions_by_lane(KAFKA_TIMEOUT_S)
            counted = (partitions for lane, partitions in lanes.items() if lane not in REGARD_LANES)
            return Backlog(sum(one.waiting for partitions in counted for one in partitions))
    # A sample from before this command would miss the records of an `ingest` that has just ended.
    started, deadline = now(db), time.monotonic() + SAMPLE_TIMEOUT_S
    while True:
        backlog = sampled_backlog(db)
        if not backlog.is_current or (backlog.sampled and backlog.sampled >= started):
            return backlog
        if time.monotonic() > deadline:
            return replace(backlog, is_current=False)
        time.sleep(0.2)


def run_now(db: Connection, job: Job) -> None:
    """Run a job now. Roll back if it announces a lead that a worker would have held back."""
    if job is not LEADS or job.may_start(db):
        job.run(db, on_demand=True)
        return
    with job.lock(db, wait=True), snapshot(db):
        before = count_announced(db, "lead")
        job.run(db, on_demand=True)
        if count_announced(db, "lead") > before:
            log.warning(
                "The lead tests are not up to date: history may still be arriving, and they "
                "could raise a false alert. Try again half a minute after the last of it."
            )
            raise psycopg.Rollback
