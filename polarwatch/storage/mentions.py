"""Writing mentions: the ledger, deletions, repeat flags and sums, in one transaction."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.records import REPEAT_WINDOW, Mention, Record, Series
from polarwatch.storage.database import Connection, scalar, writing
from polarwatch.storage.ledger import columns, entries, unseen
from polarwatch.storage.pseudonyms import RecordKey, pseudonyms
from polarwatch.storage.regard import mark_regard_stale
from polarwatch.storage.sealing import ENCODER, sealed_before
from polarwatch.storage.settings import fix_identity, require_study
from polarwatch.storage.sums import VECTOR_TYPE, add_to_sums
from polarwatch.storage.tombstones import bury, bury_deleted
from polarwatch.study import Study, precedence

Embedded = Sequence[tuple[Mention, NDArray[np.float32]]]

# A flag depends only on the nearest earlier copy, so a change at one place can alter only the
# flags there and at the next copy. However many copies there are, this reads a few of them.
_REFLAG = """
WITH changed AS (
    SELECT series_id, fingerprint, time, precedence COLLATE "C" AS precedence
    FROM unnest(%(series)s::int[], %(fingerprints)s::int8[], %(times)s::timestamptz[],
                %(precedences)s::text[]) AS given (series_id, fingerprint, time, precedence)
), places AS (
    SELECT * FROM changed
    UNION
    SELECT next.* FROM changed c, LATERAL (
        SELECT series_id, fingerprint, time, precedence FROM mentions m
        WHERE (m.series_id, m.fingerprint) = (c.series_id, c.fingerprint)
          AND (m.time, m.precedence) > (c.time, c.precedence)
          AND m.time BETWEEN c.time AND c.time + %(window)s
          AND m.time BETWEEN %(since)s AND %(until)s
        ORDER BY time, precedence LIMIT 1
    ) next
), flags AS MATERIALIZED (
    SELECT p.*, earlier.found IS NOT NULL AS repeat FROM places p LEFT JOIN LATERAL (
        SELECT true AS found FROM mentions m
        WHERE (m.series_id, m.fingerprint) = (p.series_id, p.fingerprint)
          AND (m.time, m.precedence) < (p.time, p.precedence)
          AND m.time BETWEEN p.time - %(window)s AND p.time
          AND m.time BETWEEN %(since)s AND %(until)s
        LIMIT 1
    ) earlier ON true
)
UPDATE mentions m SET repeat = f.repeat FROM flags f
WHERE (m.series_id, m.fingerprint, m.time, m.precedence)
    = (f.series_id, f.fingerprint, f.time, f.precedence)
  AND m.repeat <> f.repeat AND m.time BETWEEN %(since)s AND %(until)s
RETURNING m.series_id, m.time, m.vector, m.repeat
"""


def store(
    db: Connection,
    study: Study,
    encoder: str,
    embedded: Embedded,
    deletions: Sequence[Record] = (),
    contested: Sequence[Record] = (),
) -> None:
    """Apply a batch whole or not at all. Applying it again, in any order, changes nothing.

    A `contested` record fits several sides. It is taken back if it was counted under a study in
    which it fitted one.
    """
    with writing(db):
        require_study(db, study)
        if embedded:
            fix_identity(db, ENCODER, encoder)
        if deletions:
            bury_deleted(db, deletions)
            delete_records(db, {record.key for record in deletions})
        if contested:
            _take_back(db, contested)
        if embedded:
            vectors = {id(mention): vector for mention, vector in embedded}
            new = unseen(db, [mention for mention, _ in embedded])
            _settle(db, _insert(db, study, [(one, vectors[id(one)]) for one in new]), removed=[])


def delete_records(db: Connection, records: Iterable[RecordKey]) -> int:
    """Remove for good those that are stored, and say how many. Call it under the writing lock."""
    names, found = pseudonyms(db), entries(db, records)
    for key in found:
        bury(db, *key[:2], [names.post(key)])
    _remove(db, [row for rows in found.values() for row in rows])
    return len(found)


def _take_back(db: Connection, records: Sequence[Record]) -> None:
    """A copy with another time is an edit, and the first copy stands."""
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
    at_place = "(series_id, time, source, record_id) = (%s, %s, %s, %s)"
    of_record = "(medium, source, record_id) = (%(medium)s, %(source)s, %(record_id)s)"
    records = [row._asdict() for row in rows]
    cursor.executemany(
        f"DELETE FROM ledger WHERE {of_record} AND series_id = %(series_id)s", records
    )
    for table in ("mention_regard", "next_mention_regard", "evidence_quotes"):
        cursor.executemany(f"DELETE FROM {table} WHERE {at_place}", places)
    for table in ("texts", "record_regard", "next_record_regard"):
        cursor.executemany(
            f"DELETE FROM {table} WHERE {of_record} "
            f"AND NOT EXISTS (SELECT FROM ledger WHERE {of_record})",
            records,
        )
    deleting = (
        f"DELETE FROM mentions WHERE {at_place} "
        "RETURNING series_id, fingerprint, time, precedence, repeat, vector"
    )
    _settle(db, added=[], removed=[row for at in places for row in db.execute(deleting, at)])


def _settle(db: Connection, added: list[Any], removed: list[Any]) -> None:
    """Bring the flags and sums in line. Rows begin with the place that `_reflag` takes."""
    reflagged = _reflag(db, added + removed)
    add_to_sums(
        db,
        [(row.series_id, row.time, row.vector, -1) for row in removed if not row.repeat]
        + [(row.series_id, row.time, row.vector, -1 if row.repeat else 1) for row in reflagged],
    )
    mark_regard_stale(db, [(row.series_id, row.time) for row in removed + reflagged])


def _insert(db: Connection, study: Study, embedded: Embedded) -> list[Any]:
    """Add mentions as repeats, outside the sums, until `_reflag` finds otherwise."""
    series = {one: _series_id(db, one) for one in {m.series for m, _ in embedded}}
    names, records = pseudonyms(db), {m.record.key: m.record for m, _ in embedded}
    ids = {key: names.post(key) if study.is_private(r) else r.id for key, r in records.items()}
    ids |= {key: rows[0].record_id for key, rows in entries(db, records).items()}  # one id for ever
    with db.cursor().copy("COPY ledger FROM STDIN") as ledger:
        for key, one, time in {(*m.key, m.record.time) for m, _ in embedded}:
            ledger.write_row((*key[:2], ids[key], series[one], time))
    db.execute(
        "INSERT INTO texts SELECT * FROM unnest(%s::text[], %s::text[], %s::text[], "
        "%s::timestamptz[], %s::text[]) ON CONFLICT DO NOTHING",
        columns(((*key[:2], ids[key], r.time, r.text) for key, r in records.items()), 5),
    )
    places = []
    with db.cursor().copy(
        "COPY mentions (series_id, fingerprint, time, precedence, source, record_id, ordinal, "
        "unit, repeat, show, account, url, passage, keyword_start, keyword_end, vector) FROM STDIN"
    ) as table:
        for mention, vector in embedded:
            record, account, url = mention.record, mention.record.account, mention.record.url
            if study.is_private(record):
                account, url = account and names.account(record.source, account), None
            places += [
                (series[mention.series], mention.fingerprint, record.time, precedence(record))
            ]
            table.write_row((
                *(*places[-1], record.source, ids[record.key], mention.ordinal, names.unit(record)),
                *(True, record.show, account, url),
                *(*astuple(mention.passage), vector.astype(VECTOR_TYPE).tobytes()),
            ))  # fmt: skip
    return places


def _series_id(db: Connection, series: Series) -> int:
    names, values = "(keyword, medium, side, version)", "(%s, %s, %s, %s)"
    return int(
        scalar(db, f"SELECT id FROM series WHERE {names} = {values}", *astuple(series))
        or scalar(db, f"INSERT INTO series {names} VALUES {values} RETURNING id", *astuple(series))
    )


def _reflag(db: Connection, places: list[Any]) -> list[Any]:
    """Correct the flags around (series, fingerprint, time, precedence); return those that flip."""
    if not places:
        return []
    names = "series", "fingerprints", "times", "precedences"
    given = dict(zip(names, columns(places, 4), strict=True))
    since, until = min(given["times"]) - REPEAT_WINDOW, max(given["times"]) + REPEAT_WINDOW
    return db.execute(
        _REFLAG, {**given, "since": since, "until": until, "window": REPEAT_WINDOW}, binary=True
    ).fetchall()
