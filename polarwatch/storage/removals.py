"""Removing records from the archive, with their mentions: deletions, edits and imports."""

from collections.abc import Collection, Iterable, Sequence

from polarwatch.ids import may_be_shared, removes_before
from polarwatch.records import ALL_POSTS, Record, RecordKey
from polarwatch.storage.archive import AMONG_KEYS, Archived, archived, key_of, mark_words_changed
from polarwatch.storage.database import Connection, writing
from polarwatch.storage.mentions import delete_mentions, entries
from polarwatch.storage.pseudonyms import pseudonyms
from polarwatch.storage.rows import batches, columns
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.tombstones import add_removal_tombstones, add_tombstones

BATCH = 1000  # records, so that workers never wait long for the writing lock


def apply_removals(db: Connection, removals: Sequence[Record]) -> None:
    """The tombstone of a deletion or edit that has removed something stays for good."""
    named, names, removed = _named(db, {one.key for one in removals}), pseudonyms(db), {}
    for removal in removals:
        rows, before = named[removal.key], removes_before(removal)
        if removal.account and removal.id == ALL_POSTS:
            rows = records_by(db, removal.source, [removal.account])
        elif removal.account and may_be_shared(removal.id):
            author = names.code(removal.source, removal.account)
            rows = [row for row in rows if row.accounts[:1] in ([], [0], [author])]
        if rows := [row for row in rows if not before or row.time < before]:
            removed[removal] = rows
    add_removal_tombstones(db, removals, lasting=removed)
    _remove(db, [row for rows in removed.values() for row in rows])


def delete_records(db: Connection, records: Collection[RecordKey]) -> int:
    """Remove for good those that are stored, and say how many. Call it under the writing lock."""
    names = pseudonyms(db)
    stored = {key_of(row): row for rows in _named(db, records).values() for row in rows}
    for key in stored:
        add_tombstones(db, key[0], key[1], [names.post(key)])
    _remove(db, stored.values())
    return len(stored)


def records_by(db: Connection, source: str, accounts: Collection[str]) -> list[Archived]:
    """The archived records of these accounts, which may be given by their pseudonyms."""
    names = pseudonyms(db)
    return db.execute(
        "SELECT * FROM archive "
        "WHERE accounts[1] = ANY (%s::bigint[]) AND accounts[1] <> 0 AND source = %s",
        [[names.code(source, one) for one in accounts], source],
    ).fetchall()


def remove_import(db: Connection, import_id: str) -> int:
    """Remove the unsealed records that nothing else has sent, and say how many.

    It leaves no tombstones, so the records may come again. If it is interrupted, call it again.
    """
    with writing(db):  # from now on, workers pass over what is still in Kafka
        db.execute("UPDATE imports SET removed = now() WHERE id = %s", [import_id])
    removed, sent = 0, "SELECT medium, source, record_id FROM archive WHERE %s = ANY (imports)"
    for keys in batches(db, sent, BATCH, [import_id]):
        with writing(db):
            rows = db.execute(
                "UPDATE archive SET imports = array_remove(imports, %s), "
                "unfiltered = array_remove(unfiltered, %s) "
                f"WHERE time >= %s AND {AMONG_KEYS} RETURNING *",
                [import_id, import_id, sealed_before(db), *columns(keys, 3)],
            ).fetchall()
            _remove(db, alone := [row for row in rows if not row.imports])
            mark_words_changed(db, rows)
            removed += len(alone)
    return removed


def _named(db: Connection, records: Collection[RecordKey]) -> dict[RecordKey, list[Archived]]:
    """The row of each id, with those of the records whose ids extend it."""
    own, extending = archived(db, records), archived(db, records, "given_id")
    return {key: own[key] + extending[key] for key in records}


def _remove(db: Connection, rows: Iterable[Archived]) -> None:
    if not (by_key := {key_of(row): row for row in rows}):
        return
    delete_mentions(db, entries(db, by_key))
    for table in ("archive", "record_regard", "next_record_regard"):
        db.execute(f"DELETE FROM {table} WHERE {AMONG_KEYS}", columns(by_key, 3))
    mark_words_changed(db, by_key.values())
