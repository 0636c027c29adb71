from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_for

from polarwatch.storage.database import connect, known_migrations, migrate, scalar, writing

pytestmark = pytest.mark.slow

WAITING = """
SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
WHERE locktype = 'advisory' AND NOT granted AND datname = current_database()
"""


def test_migrations_wait_for_the_lock_and_then_run_once(database_url):
    def start():
        with connect(database_url) as db:
            migrate(db)

    with connect(database_url) as db, ThreadPoolExecutor(3) as pool:
        with writing(db):
            starts = [pool.submit(start) for _ in range(3)]
            wait_for(lambda: scalar(db, WAITING) == 3 or any(one.done() for one in starts))
            assert scalar(db, "SELECT to_regnamespace('polarwatch_store')") is None
        for one in starts:
            one.result()
        applied = db.execute("SELECT name, xmin::text FROM migrations ORDER BY name").fetchall()
        assert [row.name for row in applied] == known_migrations()
        assert len({row.xmin for row in applied}) == 1  # in one transaction


def test_commands_refuse_a_newer_database(one_monitor, tmp_path):
    migrate(one_monitor.db)
    one_monitor.db.execute("INSERT INTO migrations VALUES ('999_future.sql')")
    for command in ["worker"], ["export"], ["backup", tmp_path / "saved.zip"]:
        assert "newer than this polarwatch" in one_monitor.run(*command, status=1).stderr
