"""The job that tests for spikes, and the watch that a worker keeps over the monitor itself."""

import asyncio
import logging
from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

from polarwatch.alerts.notify import targets
from polarwatch.alerts.operations import check_operations
from polarwatch.records import InputError
from polarwatch.storage.alerts import announce, unannounced_spikes
from polarwatch.storage.database import Connection, Session, scalar
from polarwatch.storage.lag import REGARD_LANES, has_caught_up, keep_sample
from polarwatch.storage.leads import provenance
from polarwatch.storage.regard import MODEL as REGARD_MODEL
from polarwatch.storage.settings import setting, stored_study
from polarwatch.storage.spikes import pairs, take_untested_days, untested

if TYPE_CHECKING:
    from polarwatch.streams.jobs import Job
    from polarwatch.streams.topics import Broker

WATCH_S = 5
KAFKA_PATIENCE_S = 3
MODELS = {"divergence": "encoder", "regard": REGARD_MODEL}  # by measure, the names of settings

log = logging.getLogger(__name__)


def has_spike_work(db: Connection) -> bool:
    today = datetime.now(UTC).date()
    return bool(untested(db, today) or _ready_to_announce(db, today))


def refresh_spikes(db: Connection, today: date | None = None) -> None:
    """Each keyword is tested from one snapshot. What arrives meanwhile leaves new marks."""
    from polarwatch.alerts.spikes import revise

    today = today or datetime.now(UTC).date()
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
            return
        now = scalar(db, "SELECT now()")
        try:
            keep_sample(db, now, sample_lanes(self._broker))
        except InputError as error:  # if it lasts, the age of the last sample raises an alert
            log.warning("%s", error)
        due = [job.name for job in self._jobs if job.is_due(db)]
        self._due_since = {name: self._due_since.get(name, now) for name in due}
        if study := stored_study(db):
            origin = {"model": setting(db, "encoder"), **provenance(study)}
            check_operations(db, self._due_since, origin)


def sample_lanes(broker: "Broker") -> dict[str, tuple[int, int]]:
    """How many messages each lane was ever sent, and how many of those are waiting."""
    from kafka import TopicPartition
    from kafka.admin import OffsetSpec

    from polarwatch.streams.topics import Lane

    sample = {}
    with broker.admin(KAFKA_PATIENCE_S) as admin:
        for lane in Lane:
            asked = {
                TopicPartition(topic["name"], partition["partition_index"]): OffsetSpec.LATEST
                for topic in admin.describe_topics(broker.topics(lane))
                for partition in topic["partitions"]
            }
            ends = {key: end.offset for key, end in admin.list_partition_offsets(asked).items()}
            sample[lane.value] = sum(ends.values()), broker.lag(admin, lane, ends)
    return sample
