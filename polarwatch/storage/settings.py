"""What a database fixes for all its workers: the study, and the identity of each model."""

import logging

from polarwatch.records import InputError, Series
from polarwatch.storage.database import Connection, scalar, writing
from polarwatch.study import Study

log = logging.getLogger(__name__)


def setting(db: Connection, name: str) -> str | None:
    value: str | None = scalar(db, "SELECT value FROM settings WHERE name = %s", name)
    return value


def fix_identity(db: Connection, model: str, identity: str) -> None:
    """Record a model's identity at its first write, and refuse any other from then on."""
    db.execute("INSERT INTO settings VALUES (%s, %s) ON CONFLICT DO NOTHING", [model, identity])
    require_identity(db, model, identity)


def require_identity(db: Connection, model: str, identity: str) -> None:
    if (stored := setting(db, model)) not in (None, identity):
        raise InputError(
            f"This database was filled by the {model} '{stored}', and this worker has "
            f"'{identity}'. The gap between the two would read as polarization. Use --backend "
            "auto, the version of polarwatch that filled it, or another database."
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
    with writing(db):
        if (stored := stored_study(db)) == study:
            return
        if stored and stored.synthetic != study.synthetic:
            raise InputError("Synthetic and real records cannot share a database.")
        db.execute(
            "INSERT INTO settings VALUES ('study', %s) "
            "ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            [study.model_dump_json()],
        )
        for row in db.execute("SELECT * FROM series").fetchall():
            current = study.defines(Series(row.keyword, row.medium, row.side, row.version))
            db.execute("UPDATE series SET current = %s WHERE id = %s", [current, row.id])
            if row.current and not current:
                log.warning(
                    "The study no longer defines '%s' for %s in %s as it did. Its history is kept "
                    "but not shown; ingest it again to score it under the new study.",
                    *(row.keyword, row.side, row.medium),
                )
        db.execute("DELETE FROM period_scores")
        db.execute(
            "INSERT INTO stale_days SELECT DISTINCT keyword, medium, first_day "
            "FROM sums JOIN series ON id = series_id WHERE grain = 'day' AND current"
        )
