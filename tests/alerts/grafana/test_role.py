"""What someone who can send SQL as Grafana's role cannot do."""

import uuid

import psycopg
import pytest
from keeper import Keeper, post
from psycopg.conninfo import make_conninfo

from polarwatch.storage.database import connect, migrate, scalar
from polarwatch.storage.roles import ensure_reader_role

LOCKS = [
    f"SELECT pg_{attempt}advisory_{scope}lock{mode}({key})"
    for attempt in ("", "try_")
    for scope in ("", "xact_")
    for mode in ("", "_shared")
    for key in ("1", "1, 2")
]


def assert_restricted(db, reader, url):
    keeper = Keeper(db, url)
    keeper.put([post(1, "someone")])
    db.execute(
        "INSERT INTO raised_alerts (kind, subject, state, summary, software) "
        "VALUES ('divergence', '', 'open', '', ''); INSERT INTO evidence_quotes SELECT "
        "(SELECT max(id) FROM raised_alerts), 1, series_id, time, source, record_id, ordinal "
        "FROM mentions"
    )
    reader.execute("SET default_transaction_read_only = off")
    for (view,) in db.execute("SELECT viewname FROM pg_views WHERE schemaname = 'polarwatch'"):
        assert "anon-" not in str(reader.execute(f"SELECT * FROM polarwatch.{view}").fetchall())
    for view in ("quotes", "alert_quotes", "regard_quotes"):
        [row] = keeper.export("--table", view)
        assert row["account"].startswith("anon-")
        assert row["record_id"].startswith("anon-")
        assert scalar(reader, f"SELECT account FROM polarwatch.{view}") == "a private account"
        guess = f"SELECT count(*) FROM polarwatch.{view} WHERE account = %s OR record_id = %s"
        assert scalar(reader, guess, row["account"], row["record_id"]) == 0
    for refused in (
        *LOCKS,
        "LOCK polarwatch.quotes IN SHARE MODE",
        "SELECT FROM polarwatch.workers FOR SHARE",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege), reader.transaction():
            reader.execute(refused)


def test_the_role_reads_no_pseudonym_and_takes_no_lock(site):
    assert_restricted(site.db, site.reader, site.url)


@pytest.mark.slow
def test_an_upgrade_restricts_the_releases_role_and_no_workers(postgresql):
    name = f"test_{uuid.uuid4().hex}"
    url, reader, owner = make_conninfo(postgresql, dbname=name), f"{name}_r", f"{name}_o"
    with connect(postgresql) as admin:
        admin.execute(f"CREATE ROLE {owner} LOGIN PASSWORD 'x'")
        admin.execute(f"CREATE DATABASE {name} OWNER {owner}")
        try:
            with connect(url) as db:
                migrate(db, through="015")
                db.execute(
                    f"CREATE ROLE {reader} LOGIN PASSWORD 'x';"
                    f"COMMENT ON ROLE {reader} IS 'Reads polarwatch''s views';"
                    f"GRANT USAGE ON SCHEMA polarwatch TO {reader};"
                    f"GRANT SELECT ON ALL TABLES IN SCHEMA polarwatch TO {reader}"
                )
                migrate(db)
                with connect(make_conninfo(url, user=reader, password="x")) as grafana:
                    assert_restricted(db, grafana, url)
                with connect(make_conninfo(url, user=owner, password="x")) as worker:
                    worker.execute("SELECT pg_advisory_lock(1)")
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
            admin.execute(f"DROP ROLE IF EXISTS {reader}, {owner}")


@pytest.mark.slow
def test_a_superuser_can_restrict_the_role_for_an_owner_who_is_none(postgresql, caplog):
    name = f"test_{uuid.uuid4().hex}"
    url, reader = make_conninfo(postgresql, dbname=name), f"{name}_r"
    owners_url = make_conninfo(url, user=name, password="x")
    with connect(postgresql) as admin:
        admin.execute(f"CREATE ROLE {name} LOGIN CREATEROLE PASSWORD 'x'")
        admin.execute(f"CREATE DATABASE {name} OWNER {name}")
        try:
            with connect(owners_url) as db, connect(url) as superuser:
                migrate(db)
                ensure_reader_role(db, reader, "x")
                assert "once as a superuser" in caplog.text
                ensure_reader_role(superuser, reader, "x")
                with connect(make_conninfo(url, user=reader, password="x")) as grafana:
                    assert_restricted(db, grafana, owners_url)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
            admin.execute(f"DROP ROLE IF EXISTS {reader}, {name}")
