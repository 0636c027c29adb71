"""Writing mentions: the ledger, deletions, repeat flags and sums, in one transaction."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.records import REPEAT_WINDOW, Mention, Record, Series
from polarwatch.storage.database import Connection, scalar, writing
from polarwatch.storage.regard import delete_regard, mark_regard_stale
from polarwatch.storage.settings import fix_identity, require_study
from polarwatch.storage.sums import VECTOR_TYPE, add_to_sums
from polarwatch.study import Study

_KEYS = "unnest(%s::text[], %s::text[], %s::text[]) AS given (medium, source, record_id)"

# A flag depends only on the nearest earlier copy, so a change at one place can alter only the
# flags there and at the next copy. However many copies there are, this reads a few of them.
_REFLAG = """
WITH changed AS (
    SELECT series_id, fingerprint, time, record_id COLLATE "C" AS record_id
    FROM unnest(%(series)s::int[], %(fingerprints)s::int8[], %(times)s::timestamptz[],
                %(ids)s::text[]) AS given (series_id, fingerprint, time, record_id)
), places AS (
    SELECT * FROM changed
    UNION
    SELECT next.* FROM changed c, LATERAL (
        SELECT series_id, fingerprint, time, record_id FROM mentions m
        WHERE (m.series_id, m.fingerprint) = (c.series_id, c.fingerprint)
          AND (m.time, m.record_id) > (c.time, c.record_id)
          AND m.time BETWEEN c.time AND c.time + %(window)s
          AND m.time BETWEEN %(since)s AND %(until)s
        ORDER BY time, record_id LIMIT 1
    ) next
), flags AS MATERIALIZED (
    SELECT p.*, earlier.found IS NOT NULL AS repeat FROM places p LEFT JOIN LATERAL (
        SELECT true AS found FROM mentions m
        WHERE (m.series_id, m.fingerprint) = (p.series_id, p.fingerprint)
          AND (m.time, m.record_id) < (p.time, p.record_id)
          AND m.time BETWEEN p.time - %(window)s AND p.time
          AND m.time BETWEEN %(since)s AND %(until)s
        LIMIT 1
    ) earlier ON true
)
UPDATE mentions m SET repeat = f.repeat FROM flags f
WHERE (m.series_id, m.fingerprint, m.time, m.record_id)
    = (f.series_id, f.fingerprint, f.time, f.record_id)
  AND m.repeat <> f.repeat AND m.time BETWEEN %(since)s AND %(until)s
RETURNING m.series_id, m.time, m.vector, m.repeat
"""


def unseen(db: Connection, mentions: Sequence[Mention]) -> list[Mention]:
    """The mentions whose record is neither deleted nor in the ledger. Of two copies, the first."""
    keys = _columns({mention.record.key for mention in mentions}, 3)
    deleted = set(db.execute(f"SELECT given.* FROM {_KEYS} NATURAL JOIN tombstones", keys))
    counted = {
        (row[:3], Series(row.keyword, row.medium, row.side, row.version))
        for row in db.execute(
            f"SELECT given.*, keyword, side, version FROM {_KEYS} NATURAL JOIN ledger "
            "JOIN series ON id = series_id",
            keys,
        )
    }
    first: dict[object, Record] = {}
    new = {
        (mention.key, mention.ordinal): mention
        for mention in mentions
        if mention.key not in counted and mention.record.key not in deleted
        if first.setdefault(mention.key, mention.record) == mention.record
    }
    return list(new.values())


def store(
    db: Connection,
    study: Study,
    encoder: str,
    embedded: Sequence[tuple[Mention, NDArray[np.float32]]],
    deletions: Sequence[Record] = (),
) -> None:
    """Apply a batch whole or not at all. Applying it again, in any order, changes nothing."""
    with writing(db):
        require_study(db, study)
        if embedded:
            fix_identity(db, "encoder", encoder)
        removed = _delete(db, deletions) if deletions else []
        vectors = {id(mention): vector for mention, vector in embedded}
        new = unseen(db, [mention for mention, _ in embedded])
        added = _insert(db, [(mention, vectors[id(mention)]) for mention in new])
        reflagged = _reflag(db, added + [row[:4] for row in removed])
        add_to_sums(
            db,
            [(row.series_id, row.time, row.vector, -1) for row in removed if not row.repeat]
            + [(row.series_id, row.time, row.vector, -1 if row.repeat else 1) for row in reflagged],
        )
        mark_regard_stale(db, [(row.series_id, row.time) for row in removed + reflagged])


def _delete(db: Connection, deletions: Sequence[Record]) -> list[Any]:
    """Leave tombstones, and return the rows of the mentions that they remove."""
    keys = _columns({record.key for record in deletions}, 3)
    db.execute(f"INSERT INTO tombstones SELECT * FROM {_KEYS} ON CONFLICT DO NOTHING", keys)
    entries = db.execute(
        f"DELETE FROM ledger l USING {_KEYS} "
        "WHERE (l.medium, l.source, l.record_id) = (given.medium, given.source, given.record_id) "
        "RETURNING series_id, time, l.source, l.record_id",
        keys,
    ).fetchall()
    delete_regard(db, entries)
    return [
        row
        for entry in entries
        for row in db.execute(
            "DELETE FROM mentions WHERE (series_id, time, source, record_id) = (%s, %s, %s, %s) "
            "RETURNING series_id, fingerprint, time, record_id, repeat, vector",
            entry,
        )
    ]


def _insert(db: Connection, embedded: list[tuple[Mention, NDArray[np.float32]]]) -> list[Any]:
    """Add mentions as repeats, outside the sums, until `_reflag` finds otherwise."""
    ids = {series: _series_id(db, series) for series in {m.series for m, _ in embedded}}
    with db.cursor().copy("COPY ledger FROM STDIN") as ledger:
        for entry in {(*m.record.key, ids[m.series], m.record.time) for m, _ in embedded}:
            ledger.write_row(entry)
    with db.cursor().copy(
        "COPY mentions (series_id, time, source, record_id, ordinal, unit, fingerprint, repeat, "
        "show, account, url, passage, keyword_start, keyword_end, vector) FROM STDIN"
    ) as table:
        for mention, vector in embedded:
            record = mention.record
            table.write_row((
                *(ids[mention.series], record.time, record.source, record.id, mention.ordinal),
                *(record.unit, mention.fingerprint, True, record.show, record.account, record.url),
                *(*astuple(mention.passage), vector.astype(VECTOR_TYPE).tobytes()),
            ))  # fmt: skip
    return [(ids[m.series], m.fingerprint, m.record.time, m.record.id) for m, _ in embedded]


def _series_id(db: Connection, series: Series) -> int:
    columns, values = "(keyword, medium, side, version)", "(%s, %s, %s, %s)"
    return int(
        scalar(db, f"SELECT id FROM series WHERE {columns} = {values}", *astuple(series))
        or scalar(
            db, f"INSERT INTO series {columns} VALUES {values} RETURNING id", *astuple(series)
        )
    )


def _reflag(db: Connection, places: list[Any]) -> list[Any]:
    """Correct the flags around (series, fingerprint, time, id) places; return those that flip."""
    if not places:
        return []
    series, fingerprints, times, ids = _columns(places, 4)
    parameters = {"series": series, "fingerprints": fingerprints, "times": times, "ids": ids}
    bounds = {"since": min(times) - REPEAT_WINDOW, "until": max(times) + REPEAT_WINDOW}
    return db.execute(
        _REFLAG, {**parameters, **bounds, "window": REPEAT_WINDOW}, binary=True
    ).fetchall()


def _columns(rows: Iterable[tuple[Any, ...]], width: int) -> list[list[Any]]:
    listed = list(rows)
    return [[row[column] for row in listed] for column in range(width)]
