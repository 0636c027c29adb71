"""Connections, locks and migrations."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib import import_module
from importlib.resources import files
from typing import Any, TypeVar, cast

import psycopg
import tenacity
from psycopg import sql
from psycopg.abc import PQGen
from psycopg.rows import namedtuple_row

from polarwatch.records import InputError

Connection = psycopg.Connection[Any]
T = TypeVar("T")

CONNECT_TIMEOUT_S = 5
PATIENCE_S = 300  # for a database that restarts; well inside Kafka's maximum poll interval
SILENCE_S = 10  # of waiting for an answer, before asking whether the server has frozen
FROZEN_S = 20  # a server that is only busy lets a new connection in sooner than this
# Either end drops a peer whose machine has vanished, and frees its locks, in a minute, not hours.
KEEPALIVE: dict[str, Any] = {"keepalives_idle": 30, "keepalives_interval": 5, "keepalives_count": 6}
HYPERTABLES = ["mentions"]
CHUNK_DAYS = 90  # a decade makes 40 chunks, few enough to plan a query quickly

# libpq ends the password at the first / or @, and its errors quote the rest as a host or a port.
_CUT_PASSWORD = re.compile(r"\w+://[^:/@]*:[^@?]*[/@][^?]*@")

log = logging.getLogger(__name__)


class DatabaseUnreachable(InputError):
    pass


class _WatchdogConnection(Connection):
    """A connection that tells a long query from a frozen server, which TCP cannot do."""

    url: str

    def wait(self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, steps: PQGen[T]) -> PQGen[T]:
        """psycopg resumes this several times a second, whether or not anything has arrived."""
        checked = time.monotonic()
        try:
            awaited = next(steps)
            while True:
                awaited = steps.send((yield awaited))
                if time.monotonic() - checked > SILENCE_S:
                    self._close_if_frozen()
                    checked = time.monotonic()
        except StopIteration as end:
            return cast(T, end.value)

    def _close_if_frozen(self) -> None:
        with suppress(psycopg.OperationalError):  # a server that refuses is not frozen
            try:
                psycopg.connect(self.url, connect_timeout=FROZEN_S).close()
            except psycopg.errors.ConnectionTimeout:
                self.close()
        if self.closed:
            raise DatabaseUnreachable("The database has stopped answering.")


def connect(url: str) -> Connection:
    """An autocommitting connection. Tables are in `polarwatch_store`, views in `polarwatch`."""
    if _CUT_PASSWORD.match(url):
        raise InputError("In the database URL, write a password's / as %2F and its @ as %40.")
    try:
        db = _WatchdogConnection.connect(
            url,
            autocommit=True,
            connect_timeout=CONNECT_TIMEOUT_S,
            client_encoding="utf8",
            row_factory=namedtuple_row,
            prepare_threshold=None,  # a generic plan cannot rule out a hypertable's chunks
            **KEEPALIVE,
        )
    except psycopg.ProgrammingError:  # its message would quote the password
        raise InputError(
            "The database URL should read postgresql://user:password@host/db"
        ) from None
    except psycopg.OperationalError as error:
        raise DatabaseUnreachable(f"Cannot reach the database: {error}") from None
    db.url = url
    db.execute(
        "SET search_path = polarwatch_store, public; SET timezone = 'UTC'; SET jit = off; "
        + "; ".join(f"SET tcp_{name} = {value}" for name, value in KEEPALIVE.items())
    )
    return db


class Session:
    """A connection for one thread, which outlasts a restart of the database."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._db: Connection | None = None
        self.spent_s = 0.0  # in `run`, which includes waiting for other writers and for restarts

    def run(self, work: Callable[..., T], *arguments: object) -> T:
        """Call `work(connection, *arguments)` with retries, so it must be idempotent."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((psycopg.OperationalError, DatabaseUnreachable)),
            wait=tenacity.wait_exponential(0.25, max=5),
            stop=tenacity.stop_after_delay(PATIENCE_S),
            before_sleep=lambda _: log.warning("The database is not answering; trying again"),
            reraise=True,
        )
        started = time.perf_counter()
        try:
            return retrying(lambda: self._attempt(work, *arguments))
        finally:
            self.spent_s += time.perf_counter() - started

    def _attempt(self, work: Callable[..., T], *arguments: object) -> T:
        if self._db is None or self._db.closed:
            self._db = connect(self._url)
        try:
            return work(self._db, *arguments)
        except psycopg.OperationalError:
            self._db.close()  # one that is cut in the middle of a pipeline looks open for ever
            raise

    def close(self) -> None:
        if self._db is not None:
            self._db.close()


@contextmanager
def writing(db: Connection) -> Iterator[None]:
    """A transaction that holds the lock shared by all writers of mentions and sums."""
    with db.transaction():
        db.execute("SELECT pg_advisory_xact_lock(hashtext('polarwatch writing'))")
        yield


@contextmanager
def snapshot(db: Connection) -> Iterator[None]:
    """A transaction that sees the database as it was at its first query."""
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield


def known_migrations() -> list[str]:
    names = (file.name for file in (files(__package__) / "migrations").iterdir())
    return sorted(name for name in names if name[0].isdigit())


def migrate(db: Connection, through: str | None = None) -> None:
    """Bring the database up to date, or as far as one migration. Many processes may try at once."""
    with writing(db):
        db.execute("CREATE SCHEMA IF NOT EXISTS polarwatch")
        db.execute("CREATE SCHEMA IF NOT EXISTS polarwatch_store")
        db.execute("CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY)")
        for name in _pending(db):
            if through and name > through:
                return  # hypertables are made at the end of a later call
            if name.endswith(".py"):
                import_module(f"{__package__}.migrations.{name.removesuffix('.py')}").migrate(db)
            else:
                db.execute((files(__package__) / "migrations" / name).read_bytes())
            db.execute("INSERT INTO migrations (name) VALUES (%s)", [name])
        _use_timescale(db)


def open_database(url: str) -> Connection:
    """Connect to a database that a worker of this version has set up."""
    db = connect(url)
    try:
        if not is_set_up(db):
            raise InputError("The database is not set up yet. Start `polarwatch up` or a worker.")
    except InputError:
        db.close()
        raise
    return db


def is_set_up(db: Connection) -> bool:
    has_migrations = scalar(db, "SELECT to_regclass('polarwatch_store.migrations')")
    return bool(has_migrations) and not _pending(db)


def scalar(db: Connection, query: str, *parameters: object) -> Any:
    """The first value of the first row, or None."""
    row = db.execute(query, parameters or None).fetchone()
    return row[0] if row else None


def now(db: Connection) -> datetime:
    """The database's clock, which all workers share."""
    return cast(datetime, scalar(db, "SELECT now()"))


def try_session_lock(db: Connection, name: str) -> bool:
    """Whether this connection now holds the lock, which it keeps until it closes."""
    return bool(scalar(db, "SELECT pg_try_advisory_lock(hashtext(%s))", name))


def timescale_version(db: Connection) -> str | None:
    version = scalar(db, "SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'")
    return version and str(version)


def _pending(db: Connection) -> list[str]:
    known = set(known_migrations())
    applied = {row.name for row in db.execute("SELECT name FROM migrations")}
    if unknown := applied - known:
        raise InputError(
            f"The database is newer than this polarwatch: it has the migration {min(unknown)}. "
            "Upgrade polarwatch."
        )
    return sorted(known - applied)


def _use_timescale(db: Connection) -> None:
    """The only place where TimescaleDB and plain PostgreSQL differ."""
    if not timescale_version(db):
        try:
            with db.transaction():
                # Unless the server has preloaded it, creating the extension ends the connection.
                if not scalar(db, "SELECT current_setting('timescaledb.disable_load', true)"):
                    return
                db.execute("CREATE EXTENSION timescaledb SCHEMA public")
        except psycopg.errors.InsufficientPrivilege:
            log.warning("This role may not create the timescaledb extension; using plain tables")
            return
    for table in HYPERTABLES:
        db.execute(
            sql.SQL(
                "SELECT create_hypertable({}, by_range('time', make_interval(days => {})), "
                "create_default_indexes => false, if_not_exists => true, migrate_data => true)"
            ).format(table, CHUNK_DAYS)
        )
