"""Writing mentions, with the ledger, the repeat flags and the sums that go with them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.records import SET_ASIDE, Mention, RecordKey, Series
from polarwatch.storage.archive import AMONG_KEYS, Archived, archived, key_of
from polarwatch.storage.database import Connection, now, scalar
from polarwatch.storage.refusals import SEALED, Refusals, count_refusals
from polarwatch.storage.regard import mark_regard_stale
from polarwatch.storage.repeats import Place, fingerprints, reflag
from polarwatch.storage.rows import columns, insert_many
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.stale import Input, mark_changed
from polarwatch.storage.sums import VECTOR_TYPE, add_to_sums

Vector = NDArray[np.float32]

# Columns for `Mention.model_input`.
MODEL_INPUT = (
    "coalesce(respelled, passage) AS input, coalesce(respelled_start, keyword_start) AS start, "
    'coalesce(respelled_end, keyword_end) AS "end"'
)
_AT_PLACE = "(series_id, time, source, record_id) = (%s, %s, %s, %s)"


def entries(db: Connection, stored_keys: Iterable[RecordKey]) -> list[Any]:
    """The rows of the ledger, which lists each series that a record has mentions in."""
    return db.execute(
        "SELECT l.*, keyword, side, version, current FROM "
        f"(SELECT * FROM ledger WHERE {AMONG_KEYS}) l JOIN series ON id = series_id",
        columns(stored_keys, 3),
    ).fetchall()


def unseen(db: Connection, mentions: Sequence[Mention]) -> list[tuple[Mention, Archived]]:
    """The mentions of archived records that are yet to be stored, each with its record's row."""
    if not mentions:
        return []
    known = archived(db, {mention.record.key for mention in mentions})
    counted = defaultdict(set)
    for entry in entries(db, [key_of(rows[0]) for rows in known.values()]):
        counted[key_of(entry)].add(Series(entry.keyword, entry.medium, entry.side, entry.version))
    new, refused, sealed = [], Refusals(), sealed_before(db)
    for mention in {(mention.key, mention.ordinal): mention for mention in mentions}.values():
        for row in known[mention.record.key][:1]:
            is_its_own = (row.time, row.side) == (mention.record.time, mention.series.side)
            if not is_its_own or mention.series in counted[key_of(row)]:
                continue
            if row.time.date() < sealed:
                refused[row.medium, row.source, SEALED] += 1
            else:
                new.append((mention, row))
    count_refusals(db, refused)
    return new


def insert_mentions(
    db: Connection, embedded: Sequence[tuple[Mention, Archived, Vector]], *, live: bool = False
) -> None:
    """Each comes with its record's row of the archive. Call it under the writing lock."""
    if not embedded:
        return
    ids = {one: series_id(db, one) for one in {mention.series for mention, *_ in embedded}}
    listed = {(*key_of(row), ids[mention.series], row.time) for mention, row, _ in embedded}
    names = "medium", "source", "record_id", "series_id", "time"
    insert_many(db, "ledger", (dict(zip(names, entry, strict=True)) for entry in listed))
    prints = fingerprints(db, [(ids[mention.series], mention) for mention, *_ in embedded])
    backfilled, places = None if live else now(db), []
    with db.cursor().copy(
        "COPY mentions (series_id, fingerprint, time, precedence, source, record_id, ordinal, "
        "unit, repeat, show, account, url, reading_version, passage, keyword_start, keyword_end, "
        "respelled, respelled_start, respelled_end, vector, backfilled) FROM STDIN"
    ) as table:  # as repeats, outside the sums, until `reflag` finds otherwise
        for (mention, row, vector), fingerprint in zip(embedded, prints, strict=True):
            places.append((ids[mention.series], fingerprint, row.time))
            table.write_row((
                *(*places[-1], row.precedence, row.source, row.record_id, mention.ordinal),
                *(row.unit, True, row.show, row.account, row.url),
                *(mention.reading_version, *astuple(mention.passage)),
                *(astuple(mention.respelled) if mention.respelled else (None, None, None)),
                *(vector.astype(VECTOR_TYPE).tobytes(), backfilled),
            ))  # fmt: skip
    _update_sums(db, places, removed=[])


def delete_mentions(db: Connection, listed: Sequence[Any]) -> None:
    """Delete these `entries`, and all that was stored with them."""
    if not listed:
        return
    cursor = db.cursor()
    places = [(row.series_id, row.time, row.source, row.record_id) for row in listed]
    cursor.executemany(
        "DELETE FROM ledger WHERE (medium, source, record_id, series_id) = (%s, %s, %s, %s)",
        [(*key_of(row), row.series_id) for row in listed],
    )
    for table in ("mention_regard", "next_mention_regard", "evidence_quotes"):
        cursor.executemany(f"DELETE FROM {table} WHERE {_AT_PLACE}", places)
    deleting = (
        f"DELETE FROM mentions WHERE {_AT_PLACE} "
        "RETURNING series_id, fingerprint, time, repeat, vector"
    )
    _update_sums(db, [], [row for place in places for row in db.execute(deleting, place)])


def series_id(db: Connection, series: Series) -> int:
    names, values = "(keyword, medium, side, version)", "(%s, %s, %s, %s)"
    return int(
        scalar(db, f"SELECT id FROM series WHERE {names} = {values}", *astuple(series))
        or scalar(
            db,
            "INSERT INTO series (keyword, medium, side, version, current) "
            "VALUES (%s, %s, %s, %s, %s) RETURNING id",
            *(*astuple(series), series.version != SET_ASIDE),
        )
    )


def _update_sums(db: Connection, added: list[Place], removed: list[Any]) -> None:
    """Correct the repeat flags, and then the sums. The `removed` rows begin with their place."""
    uncounted = [row for row in removed if not row.repeat]
    reflagged = reflag(db, added + [row[:3] for row in uncounted])
    add_to_sums(
        db,
        [(row.series_id, row.time, row.vector, -1) for row in uncounted]
        + [(row.series_id, row.time, row.vector, -1 if row.repeat else 1) for row in reflagged],
    )
    mark_regard_stale(db, [(row.series_id, row.time) for row in removed + reflagged])
    mark_changed(db, Input.WORDS, [(row[0], row[2].date()) for row in added + removed])
