"""The account of every Kafka offset: read into this database, or missed.

Kafka's own committed offsets cannot keep it. They expire, and a consumer that finds its place
deleted skips ahead without a word.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from polarwatch.storage.database import Connection

_READ = """
WITH moved AS (
    UPDATE read_positions
    SET position = greatest(position, %(end)s), last_sent = greatest(last_sent, %(last_sent)s)
    WHERE (topic, partition) = (%(topic)s, %(partition)s) AND (position >= %(first)s OR %(skip)s)
    RETURNING topic_id
), mended AS (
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

_ENTER = f"""
INSERT INTO read_positions AS old SELECT topic, partition, topic_id FROM {_GIVEN} ORDER BY 1, 2
ON CONFLICT (topic, partition) DO UPDATE
SET topic_id = excluded.topic_id, position = 0, last_sent = NULL
WHERE old.topic_id <> excluded.topic_id
"""

_MISS = f"""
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
class Stretch:
    """The offsets from `first` up to but not including `end`."""

    topic: str
    partition: int
    first: int
    end: int
    first_sent: datetime | None
    last_sent: datetime | None


def note_read(db: Connection, stretches: Sequence[Stretch], *, skip: bool = False) -> bool:
    """Enter what is stored, and return whether it all follows on from what was before.

    Any that does not is left out, unless the offsets in between are known to be fit to `skip`.
    """
    cursor = db.cursor()
    cursor.executemany(_READ, [asdict(stretch) | {"skip": skip} for stretch in sorted(stretches)])
    return cursor.rowcount == len(stretches)


def note_gaps(db: Connection, lanes: Mapping[str, Sequence[Partition]]) -> None:
    """Enter as missed whatever a lane will not be given, and this database has not had."""
    for lane, partitions in lanes.items():
        rows = [(one.topic, one.number, one.topic_id, one.next) for one in partitions]
        columns = [list(column) for column in zip(*rows, strict=True)]
        with db.transaction():
            db.execute(_ENTER, columns)  # which also locks the rows
            db.execute(_MISS, [*columns, lane])


def missed_by_lane(db: Connection, noticed_after: datetime | None = None) -> dict[str, int]:
    rows = db.execute(
        "SELECT lane, sum(messages)::bigint FROM polarwatch.gaps "
        "WHERE coalesce(noticed > %s, true) GROUP BY 1 ORDER BY 1",
        [noticed_after],
    )
    return dict(rows.fetchall())
