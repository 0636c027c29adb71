"""The job that tests for spikes, and the watch that a worker keeps over the monitor itself."""

import asyncio
import logging
from collections.abc import Iterable
from datetime import date, datetime
from typing import TYPE_CHECKING

from polarwatch.alerts.notify import targets
from polarwatch.alerts.operations import check_operations
from polarwatch.periods import utc_today
from polarwatch.records import InputError
from polarwatch.storage.alerts import announce, unannounced_spikes
from polarwatch.storage.database import Connection, Session, scalar
from polarwatch.storage.gaps import missed_by_lane, note_gaps
from polarwatch.storage.lag import REGARD_LANES, has_caught_up, keep_sample
from polarwatch.storage.leads import provenance
from polarwatch.storage.regard import MODEL as REGARD_MODEL
from polarwatch.storage.settings import setting, stored_study
from polarwatch.storage.spikes import pairs, take_untested_days, untested
from polarwatch.streams.metrics import MISSED, WAITING

if TYPE_CHECKING:
    from polarwatch.streams.jobs import Job
    from polarwatch.streams.topics import Broker

WATCH_S = 5
KAFKA_PATIENCE_S = 3
MODELS = {"divergence": "encoder", "regard": REGARD_MODEL}  # by measure, the names of settings

log = logging.getLogger(__name__)


def has_spike_work(db: Connection) -> bool:
    today = utc_today()
    return bool(untested(db, today) or _ready_to_announce(db, today))


def refresh_spikes(db: Connection, today: date | None = None) -> None:
    """Each keyword is tested from one snapshot. What arrives meanwhile leaves new marks."""
    from polarwatch.alerts.spikes import revise

    today = today or utc_today()
    for subject in sorted(untested(db, today).union(_ready_to_announce(db, today).values())):
        with db.transaction():
            db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            changed = take_untested_days(db, subject, today)
            study, model = stored_study(db), setting(db, MODELS[subject[2]])
            if changed and study and model:
                for pair in pairs(db, study, *subject):
                    revise(db, pair, changed, today, {"model": model, **provenance(study)})
            # In the same snapshot, so that the alert has been tested on all that the samples count.
            for alert, its_subject in _ready_to_announce(db, today).items():
                if its_subject == subject:
                    announce(db, alert)


def _ready_to_announce(db: Connection, today: date) -> dict[int, tuple[str, str, str]]:
    """The new alerts that nothing still in Kafka when they were found could undo."""
    return {
        alert.id: (alert.keyword, alert.medium, alert.kind)
        for alert in unannounced_spikes(db, today)
        if has_caught_up(db, alert.found, () if alert.kind == "regard" else REGARD_LANES)
    }


class Watch:
    """Samples the lanes' lag and raises operational alerts, on one worker until that one dies.

    It is not a job, because it has to notice when jobs cannot start.
    """

    def __init__(self, broker: "Broker", database_url: str, jobs: Iterable["Job"]) -> None:
        targets()  # a bad URL must stop the worker now, not lose an alert later
        self._broker, self._database, self._jobs = broker, Session(database_url), list(jobs)
        self._due_since: dict[str, datetime] = {}

    async def tick(self) -> None:
        try:
            await asyncio.to_thread(self._database.run, self.look)
        except Exception:  # an error in a timer would crash the app
            log.exception("Could not check on the monitor")

    def look(self, db: Connection) -> None:
        if not scalar(db, "SELECT pg_try_advisory_lock(hashtext('polarwatch watch'))"):
            WAITING.clear()  # in case it was this worker's to watch, until the database restarted
            MISSED.clear()
            return
        now = scalar(db, "SELECT now()")
        try:
            self._sample(db, now)
        except InputError as error:  # if it lasts, the age of the last sample raises an alert
            log.warning("%s", error)
        due = [job.name for job in self._jobs if job.is_due(db)]
        self._due_since = {name: self._due_since.get(name, now) for name in due}
        if study := stored_study(db):
            origin = {"model": setting(db, "encoder"), **provenance(study)}
            check_operations(db, self._due_since, origin)

    def _sample(self, db: Connection, now: datetime) -> None:
        lanes = self._broker.survey(KAFKA_PATIENCE_S)
        note_gaps(db, lanes)
        missed, sample = missed_by_lane(db), {}
        for lane, partitions in lanes.items():
            waiting = sum(one.waiting for one in partitions)
            sample[lane] = sum(one.end for one in partitions), waiting
            WAITING.labels(lane).set(waiting)
            MISSED.labels(lane).set(missed.get(lane, 0))
        keep_sample(db, now, sample)
