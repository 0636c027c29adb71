"""Which records have been counted, and which may never be."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any

from polarwatch.records import Mention, Record, Series
from polarwatch.storage.database import Connection
from polarwatch.storage.pseudonyms import RecordKey, pseudonyms
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.tombstones import buried, horizons


def entries(db: Connection, records: Iterable[RecordKey]) -> dict[RecordKey, list[Any]]:
    """Each record's rows of the ledger, with their series. It may be there under its pseudonym."""
    names = pseudonyms(db)
    asked = {(*key[:2], stored): key for key in records for stored in (key[2], names.post(key))}
    found = defaultdict(list)
    for row in db.execute(
        "SELECT l.*, keyword, side, version, current "
        "FROM unnest(%s::text[], %s::text[], %s::text[]) AS asked (medium, source, record_id) "
        "NATURAL JOIN ledger l JOIN series ON id = series_id",
        columns(asked, 3),
    ):
        found[asked[row[:3]]].append(row)
    return found


def unseen(db: Connection, mentions: Sequence[Mention]) -> list[Mention]:
    """The mentions that are yet to be stored, and may be. Of two copies, the first."""
    known = entries(db, {mention.record.key for mention in mentions})
    counted = {
        (key, Series(row.keyword, row.medium, row.side, row.version))
        for key, rows in known.items()
        for row in rows
    }
    deleted = buried(db, {mention.record for mention in mentions})
    first: dict[object, Record] = {}
    new = {
        (mention.key, mention.ordinal): mention
        for mention in mentions
        if mention.key not in counted and mention.record not in deleted
        if first.setdefault(mention.key, mention.record) == mention.record
    }
    sealed, pruned = sealed_before(db), horizons(db)
    admitted, refused = [], Counter[tuple[str, str, str]]()
    for mention in new.values():
        record = mention.record
        horizon = None if record.key in known else pruned.get((record.medium, record.source))
        if reason := _too_late(record.time, sealed, horizon):
            refused[record.medium, record.source, reason] += 1
        else:
            admitted.append(mention)
    db.cursor().executemany(
        "INSERT INTO refusals VALUES (%s, %s, %s, %s) ON CONFLICT (medium, source, reason) "
        "DO UPDATE SET mentions = refusals.mentions + excluded.mentions, latest = now()",
        [(*key, count) for key, count in sorted(refused.items())],
    )
    return admitted


def _too_late(time: datetime, sealed: date, horizon: datetime | None) -> str | None:
    if time.date() < sealed:
        return "its period is sealed"
    return "it may have been deleted" if horizon and time <= horizon else None


def columns(rows: Iterable[Sequence[Any]], width: int) -> list[list[Any]]:
    """The first values of the rows, as arrays for `unnest`."""
    listed = list(rows)
    return [[row[column] for row in listed] for column in range(width)]
