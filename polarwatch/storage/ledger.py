"""Which records have been counted, and which may never be."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any

from polarwatch.ids import given_id, is_copy, may_be_shared, with_extended_id
from polarwatch.records import Mention, Record, RecordKey, Series
from polarwatch.storage.database import Connection
from polarwatch.storage.pseudonyms import pseudonyms
from polarwatch.storage.rows import columns
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.tombstones import pruned_before, under_tombstones

NOT_ENGLISH = "it is not in English"

Refusals = Counter[tuple[str, str, str]]  # mentions, by medium, source and reason


def entries(
    db: Connection, records: Iterable[RecordKey], column: str = "record_id"
) -> dict[RecordKey, list[Any]]:
    """Each record's rows of the ledger, with their series. It may be there under its pseudonym.

    With the column `given_id`, the rows are those of all records whose ids extend its id.
    """
    names = pseudonyms(db)
    asked = {(*key[:2], stored): key for key in records for stored in (key[2], names.post(key))}
    found = defaultdict(list)
    for row in db.execute(
        "SELECT l.*, keyword, side, version, current "
        f"FROM unnest(%s::text[], %s::text[], %s::text[]) AS asked (medium, source, {column}) "
        "NATURAL JOIN ledger l JOIN series ON id = series_id",
        columns(asked, 3),
    ):
        found[asked[row.medium, row.source, getattr(row, column)]].append(row)
    return found


def with_distinct_ids(db: Connection, mentions: Sequence[Mention]) -> list[Mention]:
    """The same mentions, but a record's short id is extended if another record has it."""
    extended = {
        m.record: with_extended_id(m.record) for m in mentions if may_be_shared(m.record.id)
    }
    if not extended:
        return list(mentions)
    known = entries(db, {record.key for pair in extended.items() for record in pair})
    texts = db.execute(
        "SELECT medium, source, record_id, text FROM texts NATURAL JOIN "
        "unnest(%s::text[], %s::text[], %s::text[]) AS asked (medium, source, record_id)",
        columns((rows[0] for rows in known.values()), 3),
    )
    text_of = {row[:3]: row.text for row in texts}
    first = {key: (rows[0].time, text_of.get(rows[0][:3])) for key, rows in known.items()}
    renamed = {
        record: other
        for record, other in extended.items()
        if other.key in known
        or not is_copy(record, *first.setdefault(record.key, (record.time, record.text)))
    }
    return [replace(m, record=renamed[m.record]) if m.record in renamed else m for m in mentions]


def unseen(db: Connection, mentions: Sequence[Mention]) -> list[Mention]:
    """The mentions that are yet to be stored, and may be. Of two copies, the first."""
    known = entries(db, {mention.record.key for mention in mentions})
    _fill_in_given_ids(db, known)
    counted = {
        (key, Series(row.keyword, row.medium, row.side, row.version))
        for key, rows in known.items()
        for row in rows
    }
    deleted = under_tombstones(db, {mention.record for mention in mentions})
    first: dict[object, Record] = {}
    new = {
        (mention.key, mention.ordinal): mention
        for mention in mentions
        if mention.key not in counted and mention.record not in deleted
        if first.setdefault(mention.key, mention.record) == mention.record
    }
    sealed, pruned = sealed_before(db), pruned_before(db)
    admitted, refused = [], Refusals()
    for mention in new.values():
        record = mention.record
        horizon = None if record.key in known else pruned.get((record.medium, record.source))
        if reason := _too_late(record.time, sealed, horizon):
            refused[record.medium, record.source, reason] += 1
        else:
            admitted.append(mention)
    count_refusals(db, refused)
    return admitted


def count_refusals(db: Connection, refused: Refusals) -> None:
    db.cursor().executemany(
        "INSERT INTO refusals VALUES (%s, %s, %s, %s) ON CONFLICT (medium, source, reason) "
        "DO UPDATE SET mentions = refusals.mentions + excluded.mentions, latest = now()",
        [(*key, count) for key, count in sorted(refused.items())],
    )


def _fill_in_given_ids(db: Connection, known: dict[RecordKey, list[Any]]) -> None:
    """A private post from a table can lack one, as no migration can read it from a pseudonym."""
    lacking = [
        key for key, rows in known.items() if given_id(key[2]) != key[2] and not rows[0].given_id
    ]
    for key in sorted(lacking):
        db.execute(
            "UPDATE ledger SET given_id = %s WHERE (medium, source, record_id) = (%s, %s, %s)",
            [pseudonyms(db).post((*key[:2], given_id(key[2]))), *known[key][0][:3]],
        )


def _too_late(time: datetime, sealed: date, horizon: datetime | None) -> str | None:
    if time.date() < sealed:
        return "its period is sealed"
    return "it may have been deleted" if horizon and time <= horizon else None
