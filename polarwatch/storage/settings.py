"""Named values that a database keeps for all its workers, such as each model's identity."""

from polarwatch.records import InputError
from polarwatch.storage.database import Connection, scalar

ENCODER, REGARD_MODEL = "encoder", "regard model"  # the settings that hold their identities


def setting(db: Connection, name: str) -> str | None:
    value: str | None = scalar(db, "SELECT value FROM settings WHERE name = %s", name)
    return value


def save_setting(db: Connection, name: str, value: str) -> None:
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


def delete_setting(db: Connection, name: str) -> None:
    db.execute("DELETE FROM settings WHERE name = %s", [name])
