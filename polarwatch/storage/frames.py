"""Stored frames, their shares, and the descriptions that rest on them."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import astuple
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.jobs import job_lock
from polarwatch.storage.rows import Row, insert_many
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.stale import FRAMES_JOB, Input, mark_for
from polarwatch.storage.sums import VECTOR_TYPE, days_with_mentions
from polarwatch.study import handle
from polarwatch.subjects import Subject

_OF_KEYWORD = "(keyword, medium) = (%s, %s)"


def stored_centres(db: Connection, keyword: str, medium: str) -> dict[int, NDArray[np.float32]]:
    """By the frames' ids."""
    query = f"SELECT * FROM frames WHERE {_OF_KEYWORD} AND centre IS NOT NULL ORDER BY frame_id"
    rows = db.execute(query, [keyword, medium])
    return {row.frame_id: np.frombuffer(row.centre, VECTOR_TYPE) for row in rows}


def has_mostly_unread_days(db: Connection, job: str, before: date) -> bool:
    """Whether half of some keyword's days are stale for the job, counting those before this one."""
    query = """
    SELECT FROM (
        SELECT keyword, medium, count(DISTINCT day) AS days FROM stale_work
        WHERE job = %s AND day < %s GROUP BY 1, 2
    ) stale WHERE 2 * days >= (
        SELECT count(DISTINCT first_day) FROM sums JOIN series s ON id = series_id
        WHERE current AND (s.keyword, s.medium, grain) = (stale.keyword, stale.medium, 'day')
    ) LIMIT 1
    """
    return bool(db.execute(query, [job, before]).rowcount)


def next_frame_id(db: Connection, keyword: str, medium: str) -> int:
    query = f"SELECT coalesce(max(frame_id), 0) + 1 FROM frames WHERE {_OF_KEYWORD}"
    return int(scalar(db, query, keyword, medium))


def replace_frames(
    db: Connection, keyword: str, medium: str, centres: Mapping[int, Any], shares: Iterable[Row]
) -> None:
    """The shares of sealed months stay."""
    db.execute(f"UPDATE frames SET centre = NULL WHERE {_OF_KEYWORD}", [keyword, medium])
    db.cursor().executemany(
        "INSERT INTO frames VALUES (%s, %s, %s, %s) "
        "ON CONFLICT (keyword, medium, frame_id) DO UPDATE SET centre = excluded.centre",
        [(keyword, medium, at, its.astype(VECTOR_TYPE).tobytes()) for at, its in centres.items()],
    )
    db.execute(
        f"DELETE FROM frame_shares WHERE {_OF_KEYWORD} AND first_day >= %s",
        [keyword, medium, sealed_before(db)],
    )
    insert_many(db, "frame_shares", ({"keyword": keyword, "medium": medium, **x} for x in shares))


def replace_descriptions(db: Connection, keyword: str, medium: str, rows: Iterable[Row]) -> None:
    db.execute(f"DELETE FROM descriptions WHERE {_OF_KEYWORD}", [keyword, medium])
    insert_many(db, "descriptions", rows)


def erase_descriptions_naming(db: Connection, handles: Collection[str]) -> None:
    """Those with one of these accounts as a driver. The frames job then writes them again.

    It waits for a run of that job, which may have read the accounts' posts.
    """
    with job_lock(db, FRAMES_JOB, wait=True), db.transaction():
        rows = db.execute("SELECT keyword, medium, description FROM descriptions").fetchall()
        for keyword, medium, text in rows:
            if any(handle(one["speaker"]) in handles for one in json.loads(text)["drivers"]):
                replace_descriptions(db, keyword, medium, [])
                days = days_with_mentions(db, keyword, medium)
                mark_for(db, FRAMES_JOB, Input.MENTIONS, keyword, medium, days)


def stored_description(db: Connection, subject: Subject) -> Any:
    """Its `description` as JSON and its `frame_ids`, if the encoder and the series are the same."""
    return db.execute(
        f"SELECT * FROM descriptions d WHERE {_OF_KEYWORD} AND (side_a, side_b) = (%s, %s) "
        "AND model = (SELECT value FROM settings WHERE name = 'encoder') AND 2 = ("
        "    SELECT count(*) FROM series WHERE (keyword, medium) = (d.keyword, d.medium)"
        "    AND current AND (side, version) IN ((side_a, version_a), (side_b, version_b)))",
        astuple(subject),
    ).fetchone()
