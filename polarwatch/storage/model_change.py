"""A change of model: new output is staged beside the old, then swapped in atomically."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.storage.database import Connection, scalar, writing
from polarwatch.storage.mentions import MODEL_INPUT
from polarwatch.storage.regard import NEXT, Regard, insert_regard
from polarwatch.storage.sealing import discard_results, review_sealed
from polarwatch.storage.settings import ENCODER, REGARD_MODEL, save_setting, setting
from polarwatch.storage.stale import Input, mark_series_changed
from polarwatch.storage.sums import VECTOR_TYPE, rebuild_sums
from polarwatch.storage.years import end_rests

_KEY = "series_id, time, source, record_id, ordinal"
_AT_KEY = f"({_KEY}) = (%s, %s, %s, %s, %s)"

WITHOUT_NEXT_VECTOR = (
    f"SELECT {_KEY}, passage, {MODEL_INPUT} FROM mentions WHERE next_vector IS NULL"
)


def successor(role: str) -> str:
    """The name of the setting, and of the lock, that a change of this model holds."""
    return f"next {role}"


def count(db: Connection, query: str) -> int:
    return int(scalar(db, f"SELECT count(*) FROM ({query}) rows"))


def begin_change(db: Connection, role: str, identity: str) -> None:
    """Record the new model. Discard what an earlier run staged, unless it used the same model."""
    with writing(db):
        if setting(db, successor(role)) == identity:
            return
        if role == ENCODER:
            db.execute("UPDATE mentions SET next_vector = NULL WHERE next_vector IS NOT NULL")
        else:
            db.execute("DELETE FROM next_mention_regard; DELETE FROM next_record_regard")
        save_setting(db, successor(role), identity)


def save_next_vectors(db: Connection, rows: Sequence[Any], vectors: NDArray[np.float32]) -> None:
    with writing(db):
        db.cursor().executemany(
            f"UPDATE mentions SET next_vector = %b WHERE {_AT_KEY} AND passage = %s",
            [
                (vector.astype(VECTOR_TYPE).tobytes(), *row[:5], row.passage)
                for row, vector in zip(rows, vectors, strict=True)
            ],
        )


def save_regard(
    db: Connection, stage: str, model: str, rows: Sequence[Any], scored: Sequence[Regard]
) -> None:
    """Nothing is kept for a mention that was deleted while the model read it."""
    exists = f"SELECT 1 FROM mentions WHERE {_AT_KEY} AND passage = %s"
    with writing(db):
        pairs = zip(rows, scored, strict=True)
        alive = [(row[:5], one) for row, one in pairs if scalar(db, exists, *row[:5], row.passage)]
        insert_regard(db, stage, model, alive)


def switch_encoder(db: Connection, identity: str) -> None:
    """Call it under the writing lock with the jobs paused, once each mention has a next vector."""
    db.execute("UPDATE mentions SET vector = next_vector, next_vector = NULL")
    for series in db.execute("SELECT id FROM series").fetchall():
        rebuild_sums(db, series.id)
    db.execute("DELETE FROM comparisons; DELETE FROM settings WHERE name = 'compared'")
    _adopt(db, ENCODER, identity)


def switch_regard(db: Connection, identity: str) -> None:
    """Like `switch_encoder`, once each mention has regard from the new model."""
    for table in ("mention_regard", "record_regard"):
        db.execute(f"DELETE FROM {table}")
        db.execute(
            f"WITH moved AS (DELETE FROM {NEXT}{table} RETURNING *) "
            f"INSERT INTO {table} SELECT * FROM moved"
        )
    mark_series_changed(db, Input.REGARD, [row.id for row in db.execute("SELECT id FROM series")])
    _adopt(db, REGARD_MODEL, identity)


def _adopt(db: Connection, role: str, identity: str) -> None:
    save_setting(db, role, identity)
    discard_results(db, role)
    end_rests(db)
    review_sealed(db)
