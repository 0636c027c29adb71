"""The study that a database fixes for all its workers, and what a change of it sets aside."""

import hashlib
import json
import logging
from importlib.metadata import version

from polarwatch.records import InputError, Series
from polarwatch.storage.database import Connection, writing
from polarwatch.storage.jobs import jobs_paused
from polarwatch.storage.sealing import PERIOD_TABLES, review_sealed
from polarwatch.storage.settings import REGARD_MODEL, save_setting, setting
from polarwatch.storage.stale import Input, mark_series_changed
from polarwatch.storage.years import end_rests
from polarwatch.study import Study

log = logging.getLogger(__name__)


def stored_study(db: Connection) -> Study | None:
    text = setting(db, "study")
    return Study.model_validate_json(text) if text else None


def provenance(study: Study) -> dict[str, str]:
    """The `study` and `software` columns of a result."""
    definition = json.dumps(study.model_dump(), default=sorted, sort_keys=True)
    digest = hashlib.sha256(definition.encode()).hexdigest()[:12]
    return {"study": digest, "software": version("polarwatch")}


def require_study(db: Connection, study: Study) -> None:
    if stored_study(db) != study:
        raise InputError(
            "Another worker has changed the study. Start this one again with the new study, "
            "or with none, to adopt it."
        )


def adopt_study(db: Connection, study: Study) -> None:
    """Make this the database's study. Series that it defines otherwise are kept, but set aside."""
    if stored_study(db) == study:
        return
    with jobs_paused(db), writing(db):
        stored = stored_study(db) or study
        if stored.synthetic != study.synthetic:
            raise InputError("Synthetic and real records cannot share a database.")
        rows, changed = db.execute("SELECT * FROM series").fetchall(), set()
        for medium in {row.medium for row in rows}:
            _require_order(medium, list(stored.sides_in(medium)), list(study.sides_in(medium)))
        save_setting(db, "study", study.model_dump_json())
        for row in rows:
            current = study.defines(Series(row.keyword, row.medium, row.side, row.version))
            sides, before = study.sides_in(row.medium), stored.sides_in(row.medium)
            if current != row.current:
                db.execute("UPDATE series SET current = %s WHERE id = %s", [current, row.id])
                _withdraw_results(db, row.keyword, row.medium, row.side)
            if current != row.current or list(sides) != list(before):
                changed.add((row.keyword, row.medium))
            if row.current and not current:
                log.warning(
                    "The study no longer defines '%s' for %s in %s as it did. Its history is kept "
                    "but not shown; ingest it again to score it under the new study.",
                    *(row.keyword, row.side, row.medium),
                )
        for medium in sorted({row.medium for row in rows}):
            sides, before = study.sides_in(medium), stored.sides_in(medium)
            if sides != before and any(x.audience_of for x in (*sides.values(), *before.values())):
                log.warning(
                    "The sides in %s have changed, and a post counts only if it fits just one. "
                    "Those already stored stay as they were until you ingest them again.",
                    medium,
                )
        stale = [row.id for row in rows if (row.keyword, row.medium) in changed]
        mark_series_changed(db, Input.MENTIONS, stale)
        if setting(db, REGARD_MODEL):  # its tests are adjusted for the number of keywords
            mark_series_changed(db, Input.REGARD, [row.id for row in rows])
        end_rests(db)
        review_sealed(db)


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
