"""The parts of recorded outages that files have not filled, judged from the stored records."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from polarwatch.storage.database import Connection
from polarwatch.study import Side

EVER, NEVER = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
# The share of a period that outages may take: more than a restart, less than a day's evening.
MAX_SHARE_LOST = 0.1

# What is usual for a source is learned from its records on each side of the outage.
NEARBY, NEARBY_RECORDS = timedelta(days=28), 1000
# The share of those records that makes a source a main one, whose records must fill the outage.
MAIN_SHARE = 0.1
LEEWAY = 1.25  # a wait up to this multiple of the longest nearby is still normal
SHORT_WAIT, DAY = timedelta(hours=1), timedelta(days=1)

_OF_SOURCE = "medium = %(medium)s AND source = coalesce(%(source)s, source)"
_OUTAGES = """
SELECT source, since, until, coalesce(until, now()) AS through, EXISTS (
    SELECT FROM ledger l WHERE l.medium = o.medium AND l.source = coalesce(o.source, l.source)
    AND time > since AND time < coalesce(until, now())
) AS has_records
FROM polarwatch.outages o WHERE medium = %s ORDER BY since, source, until
"""
_NEARBY = f"""
(SELECT source, time FROM ledger WHERE {_OF_SOURCE}
 AND time BETWEEN %(since)s - %(nearby)s AND %(since)s ORDER BY time DESC LIMIT %(records)s)
UNION ALL
(SELECT source, time FROM ledger WHERE {_OF_SOURCE}
 AND time BETWEEN %(through)s AND %(through)s + %(nearby)s ORDER BY time LIMIT %(records)s)
"""
_LONG_WAITS = f"""
SELECT since, until FROM (
    SELECT lag(time, 1, %(since)s) OVER (ORDER BY time) AS since, time AS until FROM (
        SELECT time FROM ledger WHERE {_OF_SOURCE} AND time > %(since)s AND time < %(through)s
        UNION ALL SELECT %(through)s
    ) times
) waits WHERE until - since > %(usual)s OR (since, until) = (%(since)s, %(through)s) ORDER BY 1
"""


@dataclass(frozen=True)
class Outage:
    source: str | None  # None if it may have touched any
    since: datetime
    until: datetime  # NEVER while it lasts


def unfilled_outages(db: Connection, medium: str, after: datetime = EVER) -> list[Outage]:
    """The unfilled parts of the outages that ended after a time.

    An outage with no stored record is wholly unfilled. Otherwise only those parts are in which its
    source was silent for longer than is usual outside outages.
    """
    recorded = db.execute(_OUTAGES, [medium]).fetchall()
    return [
        Outage(one.source, since, NEVER if until == one.through and not one.until else until)
        for one in recorded
        if one.through > after
        for since, until in _unfilled_spans(db, medium, one, recorded)
    ]


def affecting(outages: Iterable[Outage], sides: Collection[Side]) -> list[Outage]:
    """The outages of feeds that could carry one of the sides."""
    by_account = any(side.accounts or side.audience_of for side in sides)
    return [
        one
        for one in outages
        if by_account or not one.source or any(side.has_source(one.source) for side in sides)
    ]


def lost_spans(
    outages: Iterable[Outage], since: datetime = EVER, until: datetime = NEVER
) -> Iterator[tuple[datetime, datetime]]:
    """Their time from `since` to `until`, in spans that do not overlap."""
    for outage in sorted(outages, key=lambda outage: outage.since):
        start, end = max(outage.since, since), min(outage.until, until)
        if start < end:
            yield start, end
            since = end


def share_lost(outages: Iterable[Outage], since: datetime, until: datetime) -> float:
    return sum((end - start) / (until - since) for start, end in lost_spans(outages, since, until))


def _unfilled_spans(db: Connection, medium: str, outage: Any, recorded: list[Any]) -> list[Any]:
    if not outage.has_records:
        return [(outage.since, outage.through)]
    given = {**outage._asdict(), "medium": medium, "nearby": NEARBY, "records": NEARBY_RECORDS}
    nearby = db.execute(_NEARBY, given).fetchall()
    counts = Counter(row.source for row in nearby)
    main = sorted(source for source in counts if counts[source] >= MAIN_SHARE * len(nearby))
    spans = []
    for source in main or [outage.source]:
        times = sorted(row.time for row in nearby if source in (None, row.source))
        usual = _longest_usual_wait(times, [o for o in recorded if o.source in (None, source)])
        spans += db.execute(_LONG_WAITS, given | {"source": source, "usual": usual}).fetchall()
    return spans


def _longest_usual_wait(times: list[datetime], recorded: list[Any]) -> timedelta:
    """The longest normal wait between records. An outlier of over a day means missing files."""
    near = [one for one in recorded if times and one.since < times[-1] and one.through > times[0]]
    waits = sorted(
        later - earlier
        for earlier, later in pairwise(times)
        if earlier < later and not any(one.since < later and one.through > earlier for one in near)
    )
    if not waits:
        return DAY
    limit = max(DAY, 5 * waits[len(waits) * 9 // 10])
    return max(SHORT_WAIT, LEEWAY * max(wait for wait in waits if wait <= limit))
