"""A worker's periodic check on the health of the monitor itself."""

import asyncio
import logging
from collections.abc import Iterable
from datetime import datetime

from polarwatch.alerts.operations import check_operations
from polarwatch.jobs.job import Job
from polarwatch.jobs.notify import targets
from polarwatch.records import InputError
from polarwatch.settings import KAFKA_TIMEOUT_S
from polarwatch.storage import database
from polarwatch.storage.database import Connection, Session, try_session_lock
from polarwatch.storage.lag import save_sample
from polarwatch.storage.offsets import missed_by_lane, record_missed
from polarwatch.storage.settings import ENCODER, setting
from polarwatch.storage.studies import provenance, stored_study
from polarwatch.streams.kafka.topics import Broker
from polarwatch.streams.metrics import MISSED, WAITING

HEALTH_CHECK_S = 5

log = logging.getLogger(__name__)


class HealthCheck:
    """Samples the lanes' lag and raises operational alerts. A lock lets only one worker do so.

    It is not a job, because it has to notice when jobs cannot start.
    """

    def __init__(self, broker: Broker, database_url: str, jobs: Iterable[Job]) -> None:
        targets()  # a bad URL must stop the worker now, not lose an alert later
        self._broker, self._database, self._jobs = broker, Session(database_url), list(jobs)
        self._due_since: dict[str, datetime] = {}

    async def tick(self) -> None:
        try:
            await asyncio.to_thread(self._database.run, self.look)
        except Exception:  # an error in a timer would crash the app
            log.exception("Could not check on the monitor")

    def look(self, db: Connection) -> None:
        if not try_session_lock(db, "polarwatch watch"):
            WAITING.clear()  # this worker may have held the lock until the database restarted
            MISSED.clear()
            return
        now = database.now(db)
        try:
            self._sample(db, now)
        except InputError as error:  # if it lasts, the age of the last sample raises an alert
            log.warning("%s", error)
        due = [job.name for job in self._jobs if job.is_due(db)]
        self._due_since = {name: self._due_since.get(name, now) for name in due}
        if study := stored_study(db):
            origin = {"model": setting(db, ENCODER), **provenance(study)}
            check_operations(db, self._due_since, origin)

    def _sample(self, db: Connection, now: datetime) -> None:
        lanes = self._broker.partitions_by_lane(KAFKA_TIMEOUT_S)
        record_missed(db, lanes)
        missed, sample = missed_by_lane(db), {}
        for lane, partitions in lanes.items():
            waiting = sum(one.waiting for one in partitions)
            sample[lane] = sum(one.end for one in partitions), waiting
            WAITING.labels(lane).set(waiting)
            MISSED.labels(lane).set(missed.get(lane, 0))
        save_sample(db, now, sample)
