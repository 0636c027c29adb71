"""What a database fixes for all its workers: the study, and the identity of each model."""

import logging
from collections.abc import Sequence

from polarwatch.records import InputError, Series
from polarwatch.storage.database import Connection, scalar, writing
from polarwatch.storage.jobs import jobs_paused
from polarwatch.storage.sealing import ENCODER, PERIOD_TABLES, review_sealed
from polarwatch.storage.years import end_rests
from polarwatch.study import Study

log = logging.getLogger(__name__)


def setting(db: Connection, name: str) -> str | None:
    value: str | None = scalar(db, "SELECT value FROM settings WHERE name = %s", name)
    return value


def keep_setting(db: Connection, name: str, value: str) -> None:
    db.execute(
        "INSERT INTO settings VALUES (%s, %s) "
        "ON CONFLICT (name) DO UPDATE SET value = excluded.value",
        [name, value],
    )


def fix_identity(db: Connection, model: str, identity: str) -> None:
    """Record a model's identity at its first write, and refuse any other from then on."""
    db.execute("INSERT INTO settings VALUES (%s, %s) ON CONFLICT DO NOTHING", [model, identity])
    require_identity(db, model, identity)


def require_identity(db: Connection, model: str, identity: str) -> None:
    if (stored := setting(db, model)) not in (None, identity):
        raise InputError(
            f"This database was filled by the {model} '{stored}', and this worker has "
            f"'{identity}'. The gap between the two would read as polarization. Use --backend "
            "auto or the version of polarwatch that filled it, or move it to this model with "
            f"`polarwatch {'reembed' if model == ENCODER else 'rescore'} --backend NAME`."
        )


def stored_study(db: Connection) -> Study | None:
    text = setting(db, "study")
    return Study.model_validate_json(text) if text else None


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
        keep_setting(db, "study", study.model_dump_json())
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
        mark_stale(db, [row.id for row in rows if (row.keyword, row.medium) in changed])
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


def mark_stale(db: Connection, series_ids: Sequence[int]) -> None:
    """Have all that was computed from these series computed again."""
    db.execute(
        "INSERT INTO stale_days SELECT DISTINCT keyword, medium, first_day "
        "FROM sums JOIN series ON id = series_id WHERE grain = 'day' AND id = ANY (%s)",
        [series_ids],
    )


def _withdraw_results(db: Connection, keyword: str, medium: str, side: str) -> None:
    for table, sides in PERIOD_TABLES.items():
        db.execute(
            f"DELETE FROM {table} r WHERE medium = %s AND keyword IN (%s, '*') AND %s IN ({sides})",
            [medium, keyword, side],
        )
