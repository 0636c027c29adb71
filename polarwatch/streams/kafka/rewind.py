"""After a restore, Kafka's committed offsets are ahead of the database. This sets them back."""

import logging

import tenacity
from kafka.admin import OffsetSpec
from kafka.errors import NoError

from polarwatch.records import InputError
from polarwatch.storage.backup import RESTORED
from polarwatch.storage.database import Connection
from polarwatch.storage.jobs import job_lock
from polarwatch.storage.offsets import OffsetRange, record_read
from polarwatch.storage.settings import delete_setting, setting
from polarwatch.streams.kafka.topics import Broker, Lane

TIMEOUT_S = 30  # for the groups to give up on workers that were killed

# Segments are not read again: their turns are already among the live records. Joining them again
# could split the turns at other places, and the text would then count twice.
_LANES = [lane for lane in Lane if lane is not Lane.SEGMENTS]

log = logging.getLogger(__name__)


def rewind_if_restored(db: Connection, broker: Broker) -> None:
    """Call it before joining a group. All that Kafka holds is then read again, once.

    That includes records older than the backup, as they may have been unread at that time.
    """
    with job_lock(db, "rewind", wait=True):
        if setting(db, RESTORED):
            for lane in _LANES:
                _rewind(broker, broker.group(lane))
            _skip_joined_segments(db, broker)
            delete_setting(db, RESTORED)
            log.info("The database was restored, so all that Kafka still holds is read again")


def _skip_joined_segments(db: Connection, broker: Broker) -> None:
    """Record them as read rather than missed, because their turns are read again."""
    group = broker.group(Lane.SEGMENTS)
    with broker.admin() as admin:
        read = admin.list_group_offsets(group)[group]
    places = [
        OffsetRange(at.topic, at.partition, answer.offset, answer.offset, None, None)
        for at, answer in read.items()
    ]
    record_read(db, places, skip=True)


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(InputError),
    wait=tenacity.wait_fixed(1),
    stop=tenacity.stop_after_delay(TIMEOUT_S),
    reraise=True,
)
def _rewind(broker: Broker, group: str) -> None:
    with broker.admin() as admin:
        read = admin.list_group_offsets(group)[group]
        answers = admin.reset_group_offsets(group, dict.fromkeys(read, OffsetSpec.EARLIEST))
    if errors := {answer["error"] for answer in answers.values()} - {NoError}:
        raise InputError(
            f"The database was restored, but Kafka would not set the group {group} back "
            f"({errors.pop().__name__}). Stop the workers of the old database, or give this one "
            "another --namespace."
        )
