"""A change of model: new output is staged beside the old, then swapped in atomically."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.records import InputError
from polarwatch.storage.database import Connection, scalar, writing
from polarwatch.storage.mentions import MODEL_INPUT
from polarwatch.storage.regard import NEXT, Regard, insert_regard
from polarwatch.storage.regard_upgrade import (
    UPGRADE,
    forget_runs,
    is_newer,
    may_follow,
    newest_model,
    record_switch,
)
from polarwatch.storage.sealing import discard_results, review_sealed
from polarwatch.storage.settings import ENCODER, REGARD_MODEL, delete_setting, save_setting, setting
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
            delete_setting(db, UPGRADE)
            if is_newer(identity, setting(db, role)):
                save_setting(db, UPGRADE, identity)
        save_setting(db, successor(role), identity)


def adopt_regard_model(db: Connection, identity: str) -> None:
    """Begin an upgrade if the model is newer than the database's. Raises InputError for another."""
    with writing(db):
        if not may_follow(identity, stored := newest_model(db)):
            raise InputError(
                f"This database's regard model is '{stored}', and this worker has '{identity}'. "
                "The two cannot be compared, and a worker only moves a database to a newer model "
                "in the same precision. Use the newest polarwatch with --backend auto, or "
                "--no-regard; or move the database to this model with `polarwatch rescore "
                "--backend NAME`."
            )
        if stored not in (None, identity):
            begin_change(db, REGARD_MODEL, identity)
        forget_runs(db)


def still_without_regard(db: Connection, stage: str, rows: Sequence[Any]) -> list[Any]:
    """Those of the listed mentions that no regard agent has scored since."""
    scored = f"SELECT 1 FROM {stage}mention_regard WHERE {_AT_KEY}"
    return [row for row in rows if not scalar(db, scored, *row[:5])]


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
        _require_successor(db, model)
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


def switch_regard(db: Connection, identity: str, *, keeps_sealed: bool) -> None:
    """Like `switch_encoder`, once each mention has regard from the new model.

    With `keeps_sealed`, the old model's sealed results stay in the views, under its name.
    """
    _require_successor(db, identity)
    record_switch(db, keeps_sealed=keeps_sealed)
    for table in ("mention_regard", "record_regard"):
        db.execute(f"DELETE FROM {table}")
        db.execute(
            f"WITH moved AS (DELETE FROM {NEXT}{table} RETURNING *) "
            f"INSERT INTO {table} SELECT * FROM moved"
        )
    mark_series_changed(db, Input.REGARD, [row.id for row in db.execute("SELECT id FROM series")])
    _adopt(db, REGARD_MODEL, identity)


def _require_successor(db: Connection, identity: str) -> None:
    """A worker with a newer model may have begun an upgrade while this model was reading."""
    if (newer := setting(db, successor(REGARD_MODEL))) != identity:
        raise InputError(f"The database is now moving to the regard model '{newer}' instead.")


def _adopt(db: Connection, role: str, identity: str) -> None:
    save_setting(db, role, identity)
    discard_results(db, role)
    end_rests(db)
    review_sealed(db)
