"""Grafana's database role, which reads the views but no table, and cannot block a worker."""

import logging

import psycopg
from psycopg import sql

from polarwatch.records import InputError
from polarwatch.storage.database import Connection, scalar, writing

MAX_NAME_BYTES = 63  # PostgreSQL would truncate a longer name
_COMMENT = "Reads polarwatch's views"  # identifies the roles that polarwatch made

_GRANTS = """
COMMENT ON ROLE {role} IS {comment};
GRANT CONNECT ON DATABASE {database} TO {role};
GRANT USAGE ON SCHEMA polarwatch TO {role};
GRANT SELECT ON ALL TABLES IN SCHEMA polarwatch TO {role};
ALTER DEFAULT PRIVILEGES IN SCHEMA polarwatch GRANT SELECT ON TABLES TO {role};
ALTER ROLE {role} SET default_transaction_read_only = on;
ALTER ROLE {role} SET statement_timeout = '30s';
ALTER ROLE {role} SET jit = off;
"""

_READERS = """
SELECT rolname FROM pg_roles WHERE shobj_description(oid, 'pg_authid') = %s AND oid IN (
    SELECT grantee FROM pg_namespace, aclexplode(nspacl) WHERE nspname = 'polarwatch')
"""
# The other roles that own something in this database, or have been granted something in it.
_USERS = """
SELECT DISTINCT rolname FROM pg_shdepend JOIN pg_roles r ON r.oid = refobjid
WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND refclassid = 'pg_authid'::regclass AND rolname <> ALL (%s)
"""
_LOCK_FUNCTIONS = """
SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc
WHERE pronamespace = 'pg_catalog'::regnamespace AND proname ~ '^pg_(try_)?advisory_(xact_)?lock'
  AND has_function_privilege('public', oid, 'EXECUTE')
"""

log = logging.getLogger(__name__)


def ensure_reader_role(db: Connection, role: str, password: str) -> None:
    """Create the role, or renew its password. It also gets the views of later migrations."""
    if not 0 < len(role.encode()) <= MAX_NAME_BYTES or role.startswith("pg_"):
        raise InputError(
            f"A role's name must have 1 to {MAX_NAME_BYTES} bytes, and cannot start with pg_."
        )
    name = sql.Identifier(role)
    # Hashed here, so that the server's log never holds it.
    verifier = db.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256")
    try:
        with writing(db):
            found = db.execute(
                "SELECT shobj_description(oid, 'pg_authid') AS comment FROM pg_roles "
                "WHERE rolname = %s",
                [role],
            ).fetchone()
            if found and found.comment != _COMMENT:
                raise InputError(
                    f"The role {role!r} is not one that polarwatch made, so it may be able to do "
                    "more than read. Pass another --role."
                )
            login = "ALTER ROLE {} PASSWORD {}" if found else "CREATE ROLE {} LOGIN PASSWORD {}"
            db.execute(sql.SQL(login).format(name, verifier.decode()))
            database = sql.Identifier(db.info.dbname)
            db.execute(sql.SQL(_GRANTS).format(role=name, comment=_COMMENT, database=database))
            restrict_readers(db)
    except psycopg.errors.InsufficientPrivilege:
        raise InputError(
            f"The database user {db.info.user!r} needs CREATEROLE, and must own polarwatch's views."
        ) from None


def grant_new_views(db: Connection) -> None:
    """For a migration: default privileges cover only the views of whoever set them."""
    for reader in _readers(db):
        grant = sql.SQL("GRANT SELECT ON ALL TABLES IN SCHEMA polarwatch TO {}")
        db.execute(grant.format(sql.Identifier(reader)))


def _readers(db: Connection) -> list[str]:
    return [row.rolname for row in db.execute(_READERS, [_COMMENT])]


def restrict_readers(db: Connection) -> None:
    """If a read-only role exists, allow advisory locks only to the database's other roles.

    PostgreSQL lets everyone take them, and only a superuser can change that.
    """
    readers = _readers(db)
    if not readers or not (functions := scalar(db, _LOCK_FUNCTIONS)):
        return
    if scalar(db, "SELECT current_setting('is_superuser')") != "on":
        log.warning(
            "The role %s can take the locks that workers wait for. To prevent that, run "
            "`polarwatch grafana role` once as a superuser.",
            " and ".join(readers),
        )
        return
    users = ["pg_database_owner", *(row.rolname for row in db.execute(_USERS, [readers]))]
    db.execute(
        sql.SQL(
            "REVOKE EXECUTE ON FUNCTION {0} FROM PUBLIC; GRANT EXECUTE ON FUNCTION {0} TO {1}"
        ).format(sql.SQL(functions), sql.SQL(", ").join(map(sql.Identifier, users)))
    )
