"""Fixtures for real data and real servers.

Private servers are started once a run. POLARWATCH_TEST_BROKER and POLARWATCH_TEST_DATABASE name
running ones instead (a broker with no password), and POLARWATCH_TEST_TIMESCALE adds a server with
TimescaleDB.
"""

import os
import uuid
from pathlib import Path

import pytest
from harness import Monitor, new_database
from hypothesis import settings

from polarwatch.offline.cache import clear_cache
from polarwatch.services.kafka import PASSWORD_FILE, private_kafka
from polarwatch.services.postgresql import private_postgresql
from polarwatch.storage.database import connect, migrate, timescale_version
from polarwatch.streams.kafka.security import private_login
from polarwatch.streams.kafka.topics import Broker

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# Every monitor uses `kafka`. The last four are the real models, in tests/inference.
SLOW_FIXTURES = {
    "kafka",
    "timescaledb",
    "data",
    "encoder",
    "scorer",
    "exact_vectors",
    "exact_spans",
}


@pytest.hookimpl(tryfirst=True)  # before -m selects by mark
def pytest_collection_modifyitems(items):
    """Mark a test as slow if it uses a slow fixture, directly or through another fixture."""
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        # Fixtures such as `database_url` take the name of a server's fixture as their parameter.
        on_timescaledb = any(isinstance(one, str) and one == "timescaledb" for one in parameters)
        if on_timescaledb or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora, format samples and labelled sets."""
    if not (folder := os.environ.get("POLARWATCH_TEST_DATA")):
        pytest.skip("POLARWATCH_TEST_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_monitor(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        kept = ("POLARWATCH_TEST_", "POLARWATCH_CACHE", "POLARWATCH_THREADS")
        for name in list(os.environ):
            if name.startswith("POLARWATCH_") and not name.startswith(kept):
                patch.delenv(name)
        patch.setenv("POLARWATCH_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(autouse=True)
def _empty_analysis_cache(_away_from_the_users_monitor):
    """The stand-in models of different tests have the same identity."""
    clear_cache()


def _server(variable, private, folder):
    if address := os.environ.get(variable):
        yield address
        return
    child, address = private(folder)
    child.start()
    child.wait_until_ready()
    yield address
    child.stop()


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A broker's address, and the variables that log in to it."""
    folder = tmp_path_factory.mktemp("server")
    for address in _server("POLARWATCH_TEST_BROKER", private_kafka, folder):
        password = folder / PASSWORD_FILE
        yield address, private_login(password) if password.exists() else {}


@pytest.fixture(scope="session")
def postgresql(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    yield from _server("POLARWATCH_TEST_DATABASE", private_postgresql, folder)


@pytest.fixture(scope="session")
def timescaledb():
    if not (url := os.environ.get("POLARWATCH_TEST_TIMESCALE")):
        pytest.skip("POLARWATCH_TEST_TIMESCALE does not name a server with TimescaleDB")
    return url


@pytest.fixture(params=["postgresql", "timescaledb"])
def database_url(request):
    """An empty database of each kind."""
    with new_database(request.getfixturevalue(request.param)) as url:
        yield url


@pytest.fixture
def one_database_url(request):
    """An empty database, with TimescaleDB if there is any, for tests that are slow to run twice."""
    kind = "timescaledb" if os.environ.get("POLARWATCH_TEST_TIMESCALE") else "postgresql"
    with new_database(request.getfixturevalue(kind)) as url:
        yield url


@pytest.fixture
def db(request, database_url):
    """A connection to a migrated database of each kind."""
    with connect(database_url) as connection:
        migrate(connection)
        assert bool(timescale_version(connection)) == ("timescaledb" in request.node.callspec.id)
        yield connection


@pytest.fixture
def broker(kafka, monkeypatch):
    """Kafka topics that no other test uses."""
    address, login = kafka
    for name, value in login.items():
        monkeypatch.setenv(name, value)
    broker = Broker(address, f"test-{uuid.uuid4().hex[:12]}")
    broker.create_topics()
    yield broker
    with broker.admin() as admin:
        admin.delete_topics([t for t in admin.list_topics() if t.startswith(broker.namespace)])


@pytest.fixture
def monitor(broker, database_url, tmp_path):
    """The command line, on each kind of database."""
    with Monitor(broker, database_url, tmp_path) as monitor:
        yield monitor


@pytest.fixture
def one_monitor(broker, one_database_url, tmp_path):
    with Monitor(broker, one_database_url, tmp_path) as monitor:
        yield monitor
