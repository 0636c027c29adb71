"""A database of the tests' own, which they may freeze and kill."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from faults.cluster import frozen
from harness import wait_for

from polarwatch.services.postgresql import _not_as_root, private_postgresql
from polarwatch.storage import database
from polarwatch.storage.database import DatabaseUnreachable, Session, connect, scalar

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    server, url = private_postgresql(tmp_path_factory.mktemp("private"))
    server.start()
    server.wait_until_ready()
    yield server, url
    server.stop()


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(database, "SILENCE_S", 0.1)


def test_long_query_is_not_taken_for_a_frozen_server(private):
    with connect(private[1]) as db:
        assert scalar(db, "SELECT 1 FROM pg_sleep(0.5)") == 1


def test_session_gives_up_on_a_server_that_stays_frozen(private, monkeypatch):
    server, url = private
    monkeypatch.setattr(database, "FROZEN_S", 2)
    monkeypatch.setattr(database, "PATIENCE_S", 0)

    def freeze_midway(db):
        with db.transaction(), frozen(server), db.cursor().copy("COPY (SELECT 1) TO STDOUT"):
            pass

    with closing(Session(url)) as session:
        with pytest.raises(DatabaseUnreachable, match="stopped answering"):
            session.run(freeze_midway)
        assert session.run(scalar, "SELECT 1") == 1


def test_session_goes_on_when_a_frozen_server_thaws(private, monkeypatch):
    server, url = private
    monkeypatch.setattr(database, "FROZEN_S", 2)
    with closing(Session(url)) as session, ThreadPoolExecutor(1) as thread:
        first = session.run(lambda db: db)
        with frozen(server):
            answer = thread.submit(session.run, scalar, "SELECT 1")
            wait_for(lambda: first.closed)
        assert answer.result() == 1


def test_server_starts_after_a_power_cut_though_its_process_id_is_now_anothers(private):
    server, url = private
    with connect(url) as db:
        db.execute("CREATE TABLE kept AS SELECT 1")
    server.process.kill()
    lock = server.log.parent / "postgresql/postmaster.pid"
    with subprocess.Popen([*_not_as_root(), "cat"], stdin=subprocess.PIPE) as stranger:
        lock.write_text(f"{stranger.pid}\n" + lock.read_text().partition("\n")[2])
        server.start()
        server.wait_until_ready()
    with connect(url) as db:
        assert scalar(db, "SELECT * FROM kept") == 1
