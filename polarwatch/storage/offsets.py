"""Tracks whether each Kafka offset was read into this database or missed.

Kafka's committed offsets cannot tell: they expire, and a consumer whose position has been deleted
skips ahead silently.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from polarwatch.storage.database import Connection
from polarwatch.storage.rows import columns

_READ = """
WITH moved AS (
    UPDATE read_positions
    SET position = greatest(position, %(end)s), last_sent = greatest(last_sent, %(last_sent)s)
    WHERE (topic, partition) = (%(topic)s, %(partition)s) AND (position >= %(first)s OR %(skip)s)
    RETURNING topic_id
), filled AS (
    UPDATE missed_offsets m
    SET offsets = offsets - int8multirange(int8range(%(first)s, %(end)s)),
        sent_before = CASE WHEN upper(offsets) <= %(first)s
                      THEN coalesce(sent_before, %(first_sent)s) ELSE sent_before END
    FROM moved WHERE (m.topic_id, partition) = (moved.topic_id, %(partition)s)
      AND (offsets && int8range(%(first)s, %(end)s)
           OR sent_before IS NULL AND upper(offsets) <= %(first)s)
)
SELECT FROM moved
"""

_GIVEN = """
unnest(%s::text[], %s::int[], %s::text[], %s::bigint[]) AS given (topic, partition, topic_id, next)
"""

_ADD_PARTITIONS = f"""
INSERT INTO read_positions AS old (topic, partition, topic_id)
SELECT topic, partition, topic_id FROM {_GIVEN} ORDER BY 1, 2
ON CONFLICT (topic, partition) DO UPDATE
SET topic_id = excluded.topic_id, position = 0, last_sent = NULL
WHERE old.topic_id <> excluded.topic_id
"""

_ADD_MISSED = f"""
WITH behind AS (
    SELECT * FROM read_positions NATURAL JOIN {_GIVEN} WHERE position < next
), moved AS (
    UPDATE read_positions r SET position = next FROM behind b
    WHERE (r.topic, r.partition) = (b.topic, b.partition)
)
INSERT INTO missed_offsets (lane, topic, partition, topic_id, offsets, sent_after)
SELECT %s, topic, partition, topic_id, int8multirange(int8range(position, next)), last_sent
FROM behind
"""


@dataclass(frozen=True)
class Partition:
    """Where a lane stands in one partition of a Kafka topic."""

    topic: str
    number: int
    topic_id: str
    next: int  # where it would resume: its committed offset, or the oldest that Kafka still has
    end: int

    @property
    def waiting(self) -> int:
        return max(0, self.end - self.next)


@dataclass(frozen=True, order=True)
class OffsetRange:
    """The offsets from `first` up to but not including `end`."""

    topic: str
    partition: int
    first: int
    end: int
    first_sent: datetime | None
    last_sent: datetime | None


def record_read(db: Connection, stretches: Sequence[OffsetRange], *, skip: bool = False) -> bool:
    """Record these offsets as stored, and return whether all continue from the last position.

    A range that does not is ignored, unless `skip` says that the offsets before it may be skipped.
    """
    cursor = db.cursor()
    cursor.executemany(_READ, [asdict(stretch) | {"skip": skip} for stretch in sorted(stretches)])
    return cursor.rowcount == len(stretches)


def record_missed(db: Connection, lanes: Mapping[str, Sequence[Partition]]) -> None:
    """Record as missed the offsets that this database lacks and Kafka will not deliver."""
    for lane, partitions in lanes.items():
        rows = [(one.topic, one.number, one.topic_id, one.next) for one in partitions]
        arrays = columns(rows, 4)
        with db.transaction():
            db.execute(_ADD_PARTITIONS, arrays)  # which also locks the rows
            db.execute(_ADD_MISSED, [*arrays, lane])


def missed_by_lane(db: Connection, noticed_after: datetime | None = None) -> dict[str, int]:
    rows = db.execute(
        "SELECT lane, sum(messages)::bigint FROM polarwatch.gaps "
        "WHERE coalesce(noticed > %s, true) GROUP BY 1 ORDER BY 1",
        [noticed_after],
    )
    return dict(rows.fetchall())
