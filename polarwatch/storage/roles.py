"""A database role that can read the views, and no table."""

import psycopg
from psycopg import sql

from polarwatch.records import InputError
from polarwatch.storage.database import Connection, writing

LONGEST_NAME = 63  # bytes; PostgreSQL would cut a longer one short
_MARK = "Reads polarwatch's views"

_GRANTS = """
COMMENT ON ROLE {role} IS {mark};
GRANT CONNECT ON DATABASE {database} TO {role};
GRANT USAGE ON SCHEMA polarwatch TO {role};
GRANT SELECT ON ALL TABLES IN SCHEMA polarwatch TO {role};
ALTER DEFAULT PRIVILEGES IN SCHEMA polarwatch GRANT SELECT ON TABLES TO {role};
ALTER ROLE {role} SET default_transaction_read_only = on;
ALTER ROLE {role} SET statement_timeout = '30s';
ALTER ROLE {role} SET jit = off;
"""


def keep_reader(db: Connection, role: str, password: str) -> None:
    """Create the role, or renew its password. It also gets the views of later migrations."""
    if not 0 < len(role.encode()) <= LONGEST_NAME or role.startswith("pg_"):
        raise InputError(f"A role's name has 1 to {LONGEST_NAME} bytes, and cannot start with pg_.")
    name = sql.Identifier(role)
    # Hashed here, so that the server's log never holds it.
    verifier = db.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256")
    try:
        with writing(db):
            found = db.execute(
                "SELECT shobj_description(oid, 'pg_authid') AS mark FROM pg_roles "
                "WHERE rolname = %s",
                [role],
            ).fetchone()
            if found and found.mark != _MARK:
                raise InputError(
                    f"The role {role!r} is not one that polarwatch made, so it may be able to do "
                    "more than read. Pass another --role."
                )
            login = "ALTER ROLE {} PASSWORD {}" if found else "CREATE ROLE {} LOGIN PASSWORD {}"
            db.execute(sql.SQL(login).format(name, verifier.decode()))
            database = sql.Identifier(db.info.dbname)
            db.execute(sql.SQL(_GRANTS).format(role=name, mark=_MARK, database=database))
    except psycopg.errors.InsufficientPrivilege:
        raise InputError(
            f"The database user {db.info.user!r} needs CREATEROLE, and must own polarwatch's views."
        ) from None
