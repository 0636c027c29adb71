"""What became of the records that one producer sent: stored, never read, rejected or refused."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from polarwatch.records import Record
from polarwatch.storage.database import Connection, now, scalar
from polarwatch.storage.refusals import NOT_ENGLISH
from polarwatch.storage.rows import columns
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.tombstones import pruned_before
from polarwatch.wording import count

Offsets = Mapping[tuple[str, int], Sequence[range]]  # by Kafka topic and partition


_SENT = """
WITH sent AS (
    SELECT topic, partition, range_agg(int8range(first, stop)) AS offsets
    FROM unnest(%s::text[], %s::int[], %s::bigint[], %s::bigint[])
         AS given (topic, partition, first, stop)
    GROUP BY 1, 2
)
"""

_UNREAD = f"""{_SENT}
SELECT sum(upper(unread) - lower(unread))::bigint
FROM sent LEFT JOIN read_positions r USING (topic, partition), unnest(sent.offsets * (
    SELECT coalesce(range_agg(offsets), '{{}}') + multirange(int8range(r.position, NULL))
    FROM missed_offsets m WHERE (m.topic_id, m.partition) = (r.topic_id, r.partition)
)) AS unread
"""

_REJECTED = f"""{_SENT}
SELECT split_part(reason, ':', 1), count(*)
FROM rejected_messages, regexp_match(origin, '^(.*), partition (\\d+), offset (\\d+)$') AS place
JOIN sent ON (topic, partition::text) = (place[1], place[2]) AND offsets @> place[3]::bigint
WHERE time >= %s GROUP BY 1 ORDER BY 2 DESC, 1
"""


@dataclass
class Delivery:
    """One producer's run. Create it before sending, and `add` each record with a mention."""

    began: datetime
    refused_before: Counter[tuple[str, str, str]]
    earliest: dict[tuple[str, str], datetime] = field(default_factory=dict)  # by medium and source

    def add(self, record: Record) -> None:
        source = record.medium, record.source
        self.earliest[source] = min(record.time, self.earliest.get(source, record.time))


def begin_delivery(db: Connection) -> Delivery:
    return Delivery(now(db), _refusals(db))


def losses(db: Connection, delivery: Delivery, offsets: Offsets) -> list[str]:
    """A sentence for each reason why records were not stored. Call it once none is waiting."""
    rows = [(*place, one.start, one.stop) for place, ranges in offsets.items() for one in ranges]
    if not rows:
        return []
    if not _has_tables(db):
        return ["No worker has ever used this database."]
    sent, found = columns(rows, 4), []
    if unread := scalar(db, _UNREAD, *sent):
        found.append(
            f"Kafka dropped {count(unread, 'record')} unread, or gave them to another database. "
            "Ingest the files again."
        )
    for reason, rejects in db.execute(_REJECTED, [*sent, delivery.began]):
        found.append(f"A worker rejected {count(rejects, 'record')}: {reason}. See `rejects list`.")
    # Refusals are counted by source, not by producer. Report only the sources for which this
    # producer sent a record old enough to be refused.
    sealed, pruned = sealed_before(db), pruned_before(db)
    too_old = {
        source
        for source, time in delivery.earliest.items()
        if time.date() < sealed or (source in pruned and time <= pruned[source])
    }
    for (medium, source, reason), mentions in (_refusals(db) - delivery.refused_before).items():
        if (medium, source) in too_old and reason != NOT_ENGLISH:
            found.append(
                f"The database refused {count(mentions, 'mention')} from {source} ({medium}): "
                f"{reason}."
            )
    return found


def _refusals(db: Connection) -> Counter[tuple[str, str, str]]:
    if not _has_tables(db):
        return Counter()
    rows = db.execute("SELECT medium, source, reason, mentions FROM refusals ORDER BY 1, 2, 3")
    return Counter({row[:3]: row.mentions for row in rows})


def _has_tables(db: Connection) -> bool:
    return bool(scalar(db, "SELECT to_regclass('polarwatch_store.refusals')"))
