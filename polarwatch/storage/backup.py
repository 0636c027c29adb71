"""The whole database as one zip file: a manifest, and each table in the text form of COPY."""

import shutil
import zipfile
import zlib
from datetime import datetime
from typing import IO, Literal

import psycopg
from psycopg import sql
from pydantic import BaseModel, Field, ValidationError

from polarwatch.records import InputError, printable
from polarwatch.storage.database import (
    Connection,
    is_set_up,
    known_migrations,
    migrate,
    now,
    scalar,
    writing,
)

MANIFEST = "polarwatch-backup.json"
MAX_MANIFEST_BYTES = 2**20  # a hundred times a real one
RESTORED = "restored"  # the setting that asks the next worker to read Kafka again

# What a monitor writes before it has been given any record.
_BOOKKEEPING = {
    *("migrations", "settings", "heartbeats", "job_runs", "job_inputs"),
    *("lag_samples", "read_positions", "study_versions"),
}
_BUFFER_BYTES = 2**18

# Whatever the server's defaults, values are written exactly, and a long copy is not cut short.
_SESSION = """
SET LOCAL extra_float_digits = 3; SET LOCAL datestyle = 'ISO, YMD';
SET LOCAL intervalstyle = postgres; SET LOCAL bytea_output = hex;
SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0;
SET LOCAL idle_in_transaction_session_timeout = 0
"""

_COLUMNS = """
SELECT relname::text, array_agg(attname::text ORDER BY attnum)
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
WHERE relnamespace = to_regnamespace('polarwatch_store') AND relkind = 'r'
  AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
GROUP BY 1 ORDER BY 1
"""

# Triggers would add rows that the backup has already, and foreign keys would dictate an order.
_RULES = """
SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass) AS drop_sql,
       pg_get_triggerdef(t.oid) AS create_sql
FROM pg_trigger t JOIN pg_proc f ON f.oid = tgfoid JOIN pg_class c ON c.oid = tgrelid
WHERE pronamespace = relnamespace AND relnamespace = 'polarwatch_store'::regnamespace
UNION ALL
SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
       format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname,
              pg_get_constraintdef(oid))
FROM pg_constraint WHERE contype = 'f' AND connamespace = 'polarwatch_store'::regnamespace
"""


class BadBackup(InputError):
    """The backup file is invalid. The message is printed after the file's name."""


class Table(BaseModel):
    columns: list[str]
    rows: int


class Manifest(BaseModel):
    format: Literal[1] = 1
    time: datetime
    migrations: list[str] = Field(min_length=1)
    tables: dict[str, Table]
    sequences: dict[str, int]  # the last number given out


def write_backup(db: Connection, file: IO[bytes]) -> Manifest:
    """Write one snapshot, at whichever migration the database is. Workers go on meanwhile."""
    if "migrations" not in (names := list(_columns(db))):
        raise InputError("The database is not set up, so there is nothing to back up.")
    is_set_up(db)  # raises for a newer database, which may hold data outside these tables
    # The fastest level, as most of a backup is vectors, which do not compress.
    with db.transaction(), zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;" + _SESSION)
        # Lock before the snapshot is taken, because a snapshot does not protect a dropped chunk.
        db.execute(sql.SQL("LOCK {} IN ACCESS SHARE MODE").format(_list(names)))
        manifest = Manifest(
            time=now(db),
            migrations=_applied(db),
            tables={
                name: _write_table(db, archive, name, columns)
                for name, columns in _columns(db).items()
            },
            sequences=dict(
                db.execute(
                    "SELECT sequencename, last_value FROM pg_sequences "
                    "WHERE schemaname = 'polarwatch_store' AND last_value IS NOT NULL"
                ).fetchall()
            ),
        )
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


def read_backup(db: Connection, file: IO[bytes]) -> Manifest:
    """Restore into a database that has no data, and migrate it, in one transaction."""
    try:
        with zipfile.ZipFile(file) as archive, writing(db):
            manifest = _manifest(archive)
            db.execute(_SESSION)
            _require_unused(db)
            migrate(db, through=manifest.migrations[-1])
            _require_same_schema(db, manifest)
            _load(db, archive, manifest)
            migrate(db)
            db.execute(
                "INSERT INTO settings (name, value) VALUES (%s, %s) ON CONFLICT DO NOTHING",
                [RESTORED, manifest.time.isoformat()],
            )
            db.execute(sql.SQL("ANALYZE {}").format(_list(list(_columns(db)))))
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError),
        *(psycopg.DataError, psycopg.IntegrityError),
    ) as error:
        reason = printable(str(error).partition("\n")[0][:200])
        raise BadBackup(f"is damaged, or is no backup of polarwatch ({reason})") from None
    return manifest


def _write_table(db: Connection, archive: zipfile.ZipFile, name: str, columns: list[str]) -> Table:
    # A query, because COPY of a hypertable itself would leave out its chunks.
    query = sql.SQL("COPY (SELECT {} FROM {}) TO STDOUT").format(_list(columns), _list([name]))
    cursor = db.cursor()
    with archive.open(f"{name}.tsv", "w", force_zip64=True) as member, cursor.copy(query) as rows:
        for row in rows:
            member.write(row)
    return Table(columns=columns, rows=cursor.rowcount)


def _manifest(archive: zipfile.ZipFile) -> Manifest:
    with archive.open(MANIFEST) as member:
        try:
            manifest = Manifest.model_validate_json(member.read(MAX_MANIFEST_BYTES))
        except ValidationError as error:
            if error.errors()[0]["loc"] == ("format",):
                raise BadBackup("was made by a newer polarwatch. Upgrade this one") from None
            raise
    if not set(manifest.migrations) <= set(known_migrations()):
        raise BadBackup("was made by a newer polarwatch. Upgrade this one")
    return manifest


def _require_unused(db: Connection) -> None:
    tables = _columns(db)
    for name in sorted(tables.keys() - _BOOKKEEPING):
        if db.execute(sql.SQL("SELECT FROM {} LIMIT 1").format(_list([name]))).rowcount:
            raise InputError(
                f"The database has data (in {name}), which a restore never replaces. "
                "Name a new one with --database, or a new folder with POLARWATCH_HOME."
            )
    if tables and scalar(db, "SELECT bool_or(alive) FROM polarwatch.workers"):
        raise InputError("A worker is using the database. Stop it, and restore again.")


def _require_same_schema(db: Connection, manifest: Manifest) -> None:
    if _applied(db) != manifest.migrations:
        raise InputError(
            "The backup is older than the database's tables, and is upgraded only in a database "
            "that no worker has set up. Name a new one with --database, or a new folder with "
            "POLARWATCH_HOME."
        )
    ours = {name: set(columns) for name, columns in _columns(db).items()}
    theirs = {name: set(table.columns) for name, table in manifest.tables.items()}
    if different := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
        raise BadBackup(f"does not fit its own migrations in the table {different[0]!r}")


def _load(db: Connection, archive: zipfile.ZipFile, manifest: Manifest) -> None:
    rules = db.execute(_RULES).fetchall()
    for rule in rules:
        db.execute(rule.drop_sql)
    cursor = db.cursor()
    for name, table in manifest.tables.items():
        db.execute(sql.SQL("DELETE FROM {}").format(_list([name])))
        query = sql.SQL("COPY {} ({}) FROM STDIN").format(_list([name]), _list(table.columns))
        with archive.open(f"{name}.tsv") as member, cursor.copy(query) as rows:
            shutil.copyfileobj(member, rows, _BUFFER_BYTES)  # checks the CRC at the end
        if cursor.rowcount != table.rows:
            raise ValueError(f"{name} has {cursor.rowcount:,} rows, and not {table.rows:,}")
    for rule in rules:
        db.execute(rule.create_sql)
    for name, last in manifest.sequences.items():
        found = "SELECT setval(to_regclass(format('polarwatch_store.%%I', %s::text)), %s)"
        if scalar(db, found, name, last) is None:
            raise ValueError(f"there is no sequence {name}")


def _applied(db: Connection) -> list[str]:
    return sorted(row.name for row in db.execute("SELECT name FROM migrations"))


def _columns(db: Connection) -> dict[str, list[str]]:
    """Each table's columns, without the generated ones."""
    return dict(db.execute(_COLUMNS).fetchall())


def _list(names: list[str]) -> sql.Composable:
    return sql.SQL(", ").join(map(sql.Identifier, names))
