"""Writing mentions: the ledger, deletions, repeat flags and sums, in one transaction."""

from collections.abc import Collection, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.ids import given_id, may_be_shared, removes_before
from polarwatch.records import ALL_POSTS, READING_VERSION, Mention, Record, RecordKey, Series
from polarwatch.storage.database import Connection, scalar, writing
from polarwatch.storage.ledger import entries, unseen, with_distinct_ids
from polarwatch.storage.pseudonyms import Pseudonyms, pseudonyms
from polarwatch.storage.regard import mark_regard_stale
from polarwatch.storage.repeats import Place, fingerprints, reflag
from polarwatch.storage.rows import columns
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.settings import ENCODER, fix_identity
from polarwatch.storage.studies import require_study
from polarwatch.storage.sums import VECTOR_TYPE, add_to_sums
from polarwatch.storage.tombstones import add_removal_tombstones, add_tombstones
from polarwatch.study import Study, precedence

Embedded = Sequence[tuple[Mention, NDArray[np.float32]]]

# Columns for `Mention.model_input`.
MODEL_INPUT = (
    "coalesce(respelled, passage) AS input, coalesce(respelled_start, keyword_start) AS start, "
    'coalesce(respelled_end, keyword_end) AS "end"'
)
_AT_PLACE = "(series_id, time, source, record_id) = (%s, %s, %s, %s)"


def store(
    db: Connection,
    study: Study,
    encoder: str,
    embedded: Embedded,
    removals: Sequence[Record] = (),
    contested: Sequence[Record] = (),
    live: bool = False,
) -> None:
    """Apply a batch whole or not at all. Applying it again, in any order, changes nothing.

    The `removals` are its deletions and edits. A `contested` record fits several sides, and is
    taken back if it was counted under a study in which it fitted one.
    """
    with writing(db):
        require_study(db, study)
        if embedded:
            fix_identity(db, ENCODER, encoder)
        if removals:
            _apply_removals(db, removals)
        if contested:
            _take_back(db, contested)
        if embedded:
            mentions = with_distinct_ids(db, [mention for mention, _ in embedded])
            vectors = {id(one): vector for one, (_, vector) in zip(mentions, embedded, strict=True)}
            if new := [(mention, vectors[id(mention)]) for mention in unseen(db, mentions)]:
                _settle(db, _insert(db, study, new, live), removed=[])


def delete_records(db: Connection, records: Collection[RecordKey]) -> int:
    """Remove for good those that are stored, and say how many. Call it under the writing lock."""
    names, rows = pseudonyms(db), {row for rows in _named(db, records).values() for row in rows}
    stored = {row[:3] for row in rows}
    for key in stored:
        add_tombstones(db, key[0], key[1], [names.post(key)])
    _remove(db, list(rows))
    return len(stored)


def records_by(db: Connection, source: str, accounts: Collection[str]) -> set[RecordKey]:
    """The stored records of these accounts, whether under their names or their pseudonyms."""
    names = pseudonyms(db)
    return set(
        db.execute(
            "SELECT medium, source, record_id FROM mentions JOIN series ON id = series_id "
            "WHERE source = %s AND account = ANY (%s)",
            [source, [*accounts, *(names.account(source, one) for one in accounts)]],
        )
    )


def _named(db: Connection, records: Collection[RecordKey]) -> dict[RecordKey, list[Any]]:
    """The ledger's rows for each id, with those of the records whose ids extend it."""
    own, extending = entries(db, records), entries(db, records, "given_id")
    return {key: own[key] + extending[key] for key in records}


def _apply_removals(db: Connection, removals: Sequence[Record]) -> None:
    """The tombstone of a deletion or edit that has removed something stays for good."""
    named, removed = _named(db, {removal.key for removal in removals}), {}
    for removal in removals:
        rows, before = named[removal.key], removes_before(removal)
        if removal.account and removal.id == ALL_POSTS:
            theirs = entries(db, records_by(db, removal.source, [removal.account]))
            rows = [row for its in theirs.values() for row in its]
        elif removal.account and may_be_shared(removal.id):
            rows = [row for row in rows if _may_be_by(db, row, removal.account)]
        if rows := [row for row in rows if not before or row.time < before]:
            removed[removal] = rows
    add_removal_tombstones(db, removals, lasting=removed)
    _remove(db, list({row for rows in removed.values() for row in rows}))


def _may_be_by(db: Connection, entry: Any, account: str) -> bool:
    query = f"SELECT account FROM mentions WHERE {_AT_PLACE}"
    stored = scalar(db, query, entry.series_id, entry.time, entry.source, entry.record_id)
    names = pseudonyms(db)
    return not stored or names.account(entry.source, stored) == names.account(entry.source, account)


def _take_back(db: Connection, records: Sequence[Record]) -> None:
    """A copy with another time changes nothing, as the first copy stands."""
    times, sealed = {(record.key, record.time) for record in records}, sealed_before(db)
    _remove(
        db,
        [
            row
            for key, rows in entries(db, {record.key for record in records}).items()
            for row in rows
            if row.current and (key, row.time) in times and row.time.date() >= sealed
        ],
    )


def _remove(db: Connection, rows: Sequence[Any]) -> None:
    """Remove these entries of the ledger, and all that was stored with them."""
    if not rows:
        return
    cursor = db.cursor()
    places = [(row.series_id, row.time, row.source, row.record_id) for row in rows]
    of_record = "(medium, source, record_id) = (%(medium)s, %(source)s, %(record_id)s)"
    records = [row._asdict() for row in rows]
    cursor.executemany(
        f"DELETE FROM ledger WHERE {of_record} AND series_id = %(series_id)s", records
    )
    for table in ("mention_regard", "next_mention_regard", "evidence_quotes"):
        cursor.executemany(f"DELETE FROM {table} WHERE {_AT_PLACE}", places)
    for table in ("texts", "record_regard", "next_record_regard"):
        cursor.executemany(
            f"DELETE FROM {table} WHERE {of_record} "
            f"AND NOT EXISTS (SELECT FROM ledger WHERE {of_record})",
            records,
        )
    deleting = (
        f"DELETE FROM mentions WHERE {_AT_PLACE} "
        "RETURNING series_id, fingerprint, time, repeat, vector"
    )
    _settle(db, added=[], removed=[row for at in places for row in db.execute(deleting, at)])


def _settle(db: Connection, added: list[Place], removed: list[Any]) -> None:
    """Bring the flags and sums in line. The `removed` rows begin with their place."""
    uncounted = [row for row in removed if not row.repeat]
    reflagged = reflag(db, added + [row[:3] for row in uncounted])
    add_to_sums(
        db,
        [(row.series_id, row.time, row.vector, -1) for row in uncounted]
        + [(row.series_id, row.time, row.vector, -1 if row.repeat else 1) for row in reflagged],
    )
    mark_regard_stale(db, [(row.series_id, row.time) for row in removed + reflagged])


def _insert(db: Connection, study: Study, embedded: Embedded, live: bool) -> list[Place]:
    """Add mentions as repeats, outside the sums, until `reflag` finds otherwise."""
    series = {one: _series_id(db, one) for one in {m.series for m, _ in embedded}}
    names, records = pseudonyms(db), {m.record.key: m.record for m, _ in embedded}
    ids = {key: _stored_ids(names, study, record) for key, record in records.items()}
    for key, rows in entries(db, records).items():  # a record keeps its id, whoever is public now
        ids[key] = rows[0].record_id, rows[0].given_id
    with db.cursor().copy(
        "COPY ledger (medium, source, record_id, given_id, series_id, time) FROM STDIN"
    ) as ledger:
        for key, one, time in {(*m.key, m.record.time) for m, _ in embedded}:
            ledger.write_row((*key[:2], *ids[key], series[one], time))
    db.execute(
        "INSERT INTO texts SELECT * FROM unnest(%s::text[], %s::text[], %s::text[], "
        "%s::timestamptz[], %s::text[]) ON CONFLICT DO NOTHING",
        columns(((*key[:2], ids[key][0], r.time, r.text) for key, r in records.items()), 5),
    )
    prints = fingerprints(db, [(series[mention.series], mention) for mention, _ in embedded])
    backfilled, places = None if live else scalar(db, "SELECT now()"), []
    with db.cursor().copy(
        "COPY mentions (series_id, fingerprint, time, precedence, source, record_id, ordinal, "
        "unit, repeat, show, account, url, reading_version, passage, keyword_start, keyword_end, "
        "respelled, respelled_start, respelled_end, vector, backfilled) FROM STDIN"
    ) as table:
        for (mention, vector), fingerprint in zip(embedded, prints, strict=True):
            record, account, url = mention.record, mention.record.account, mention.record.url
            if study.is_private(record):
                account, url = account and names.account(record.source, account), None
            places.append((series[mention.series], fingerprint, record.time))
            table.write_row((
                *(*places[-1], precedence(record), record.source, ids[record.key][0]),
                *(mention.ordinal, names.unit(record), True, record.show, account, url),
                *(READING_VERSION, *astuple(mention.passage)),
                *(astuple(mention.respelled) if mention.respelled else (None, None, None)),
                *(vector.astype(VECTOR_TYPE).tobytes(), backfilled),
            ))  # fmt: skip
    return places


def _stored_ids(names: Pseudonyms, study: Study, record: Record) -> tuple[str, str | None]:
    """Its id, and the short id that this extends, if any. A private post's are pseudonyms."""
    own, given = (
        names.post((record.medium, record.source, one)) if study.is_private(record) else one
        for one in (record.id, given_id(record.id))
    )
    return own, None if given == own else given


def _series_id(db: Connection, series: Series) -> int:
    names, values = "(keyword, medium, side, version)", "(%s, %s, %s, %s)"
    return int(
        scalar(db, f"SELECT id FROM series WHERE {names} = {values}", *astuple(series))
        or scalar(db, f"INSERT INTO series {names} VALUES {values} RETURNING id", *astuple(series))
    )
