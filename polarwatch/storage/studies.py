"""The database's study, its versions, and what a change of it requires."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from importlib.metadata import version
from itertools import groupby
from typing import Any

from polarwatch.records import InputError
from polarwatch.storage.database import Connection, writing
from polarwatch.storage.jobs import jobs_paused
from polarwatch.storage.rows import insert
from polarwatch.storage.sealing import PERIOD_TABLES, review_sealed, sealed_before
from polarwatch.storage.settings import REGARD_MODEL, save_setting, setting
from polarwatch.storage.stale import (
    ALL_KEYWORDS,
    FRAMES_JOB,
    Input,
    mark_series_changed,
    request_fill,
)
from polarwatch.storage.years import end_rests
from polarwatch.study import Study

# Every day that has records, found by stepping through the index.
_ARCHIVED_DAYS = """
WITH RECURSIVE days AS (
    (SELECT medium, time::date AS day FROM archive ORDER BY medium, time LIMIT 1)
    UNION ALL SELECT next.* FROM days, LATERAL (
        SELECT medium, time::date FROM archive
        WHERE (medium, time) >= (days.medium, (day + 1)::timestamptz) ORDER BY medium, time LIMIT 1
    ) next
)
SELECT medium, array_agg(day) AS days FROM days WHERE day >= %s GROUP BY medium
"""

_parsed = lru_cache(maxsize=8)(Study.model_validate_json)


@dataclass(frozen=True)
class StudyVersion:
    time: datetime
    origin: str
    text: str
    previous: int | None  # the version that `study undo` goes back to

    @property
    def study(self) -> Study:
        return _parsed(self.text)


class StudyChanged(Exception):
    """The work was done under a study that is no longer the database's. Do it again."""


def stored_study(db: Connection) -> Study | None:
    text = setting(db, "study")
    return _parsed(text) if text else None


def study_versions(db: Connection) -> dict[int, StudyVersion]:
    """Oldest first. The last is the stored study."""
    rows = db.execute("SELECT * FROM study_versions ORDER BY id")
    return {row.id: StudyVersion(row.time, row.origin, row.study, row.previous) for row in rows}


def provenance(study: Study) -> dict[str, str]:
    """The `study` and `software` columns of a result."""
    definition = json.dumps(study.model_dump(), default=sorted, sort_keys=True)
    digest = hashlib.sha256(definition.encode()).hexdigest()[:12]
    return {"study": digest, "software": version("polarwatch")}


def require_study(db: Connection, study: Study | None) -> None:
    if stored_study(db) != study:
        raise StudyChanged


def adopt_study(
    db: Connection,
    study: Study,
    origin: str = "start",
    *,
    replaces: Study | None = None,
    undoes: StudyVersion | None = None,
) -> None:
    """Make this the database's study, and leave to the fill job what it changes in the archive.

    `undoes` is the version that it goes back to, if any. Raises StudyChanged if `replaces` is
    given, and is no longer the stored study.
    """
    if stored_study(db) == study:
        return
    with jobs_paused(db), writing(db):
        if (stored := stored_study(db)) == study:
            return
        require_study(db, replaces or stored)
        check_change(db, stored := stored or study, study)
        save_setting(db, "study", text := study.model_dump_json())
        previous = undoes.previous if undoes else max(study_versions(db), default=None)
        insert(db, "study_versions", {"origin": origin, "study": text, "previous": previous})
        rows = db.execute("SELECT * FROM series ORDER BY keyword, medium, side").fetchall()
        revived = {
            (keyword, medium)
            for (keyword, medium, _), its in groupby(rows, lambda x: (x.keyword, x.medium, x.side))
            if _redefine(db, study, list(its))
        }
        reworded = {name for name, its in study.watched.items() if stored.watched.get(name) != its}
        for medium, days in db.execute(_ARCHIVED_DAYS, [sealed_before(db)]).fetchall():
            keywords = reworded | {keyword for keyword, its in revived if its == medium}
            if study.sides_in(medium) != stored.sides_in(medium):
                keywords.add(ALL_KEYWORDS)
            request_fill(db, medium, keywords, days)
        stale = [
            row.id
            for row in rows
            if (row.keyword in study.watched) != (row.keyword in stored.watched)
            or (row.keyword, row.medium) in revived
            or list(study.sides_in(row.medium)) != list(stored.sides_in(row.medium))
        ]
        mark_series_changed(db, Input.MENTIONS, stale)
        # Frames are shown only under their series' version, which changes even if no mention does.
        versions = dict(db.execute("SELECT id, version FROM series").fetchall())
        redefined = [row.id for row in rows if row.version != versions[row.id]]
        mark_series_changed(db, Input.MENTIONS, redefined, FRAMES_JOB)
        if setting(db, REGARD_MODEL):  # its tests are adjusted for the number of keywords
            mark_series_changed(db, Input.REGARD, [row.id for row in rows])
        end_rests(db)
        review_sealed(db)


def check_change(db: Connection, stored: Study, study: Study) -> None:
    """Raises InputError if the database cannot go from one study to the other."""
    if stored.synthetic != study.synthetic:
        raise InputError("Synthetic and real records cannot share a database.")
    for (medium,) in db.execute("SELECT DISTINCT medium FROM series ORDER BY 1").fetchall():
        _require_order(medium, list(stored.sides_in(medium)), list(study.sides_in(medium)))


def _redefine(db: Connection, study: Study, rows: list[Any]) -> bool:
    """Choose the current one of a keyword's series on one side. True if it had been set aside.

    A series whose definition changes keeps its id, and so its mentions, results and alerts.
    """
    keyword, medium, side = rows[0].keyword, rows[0].medium, rows[0].side
    chosen = None
    if keyword in study.watched and side in study.sides_in(medium):
        version = study.series(keyword, medium, side).version
        fitting = [row for row in rows if row.version == version]
        if chosen := next(iter(fitting or [row for row in rows if row.current]), None):
            db.execute("UPDATE series SET version = %s WHERE id = %s", [version, chosen.id])
    for row in rows:
        if row.current != (row is chosen):
            db.execute("UPDATE series SET current = NOT current WHERE id = %s", [row.id])
            _withdraw_results(db, keyword, medium, side)
    return bool(chosen and not chosen.current)


def _require_order(medium: str, before: list[str], sides: list[str]) -> None:
    """Alerts and sealed results name a pair in the study's order, and would be doubled or lost."""
    kept = [side for side in before if side in sides]
    if kept != [side for side in sides if side in before]:
        raise InputError(
            f"This database has the sides of {medium} in the order {', '.join(kept)}, on which its "
            "alerts and results rest. List them in that order; a new side may go anywhere."
        )


def _withdraw_results(db: Connection, keyword: str, medium: str, side: str) -> None:
    for table, sides in PERIOD_TABLES.items():
        db.execute(
            f"DELETE FROM {table} r WHERE medium = %s AND keyword IN (%s, '*') AND %s IN ({sides})",
            [medium, keyword, side],
        )
