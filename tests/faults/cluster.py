"""Servers and workers of the suite's own, which it is free to break."""

import os
import secrets
import shutil
import signal
import sys
import time
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil

from polarwatch.records import InputError
from polarwatch.services.kafka import PASSWORD_FILE, private_kafka
from polarwatch.services.loopback import LOOPBACK, free_port
from polarwatch.services.postgresql import private_postgresql
from polarwatch.services.process import Child
from polarwatch.storage.database import Session, connect, migrate
from polarwatch.streams.kafka.security import private_login
from polarwatch.streams.kafka.topics import Broker

TESTS = Path(__file__).parents[1]
CHROOT = Path("/var/tmp/polarwatch-timescaledb")  # .ci/timescaledb builds it
HANG_S = 240  # a wait that lasts this long has failed, however busy the machine


@contextmanager
def own_database(folder):
    """A server, not yet started, and its URL: TimescaleDB if it can run here, else PostgreSQL."""
    if os.geteuid() or not (CHROOT / "finished").exists():
        yield private_postgresql(folder)
        return
    port, password, data = free_port(), secrets.token_hex(), f"tmp/faults-{uuid.uuid4().hex}"
    url = f"postgresql://postgres:{password}@{LOOPBACK}:{port}/postgres"

    def ready():
        with suppress(InputError), connect(url):
            return True
        return False

    command = [TESTS.parent / ".ci/timescaledb", str(port), f"/{data}"]
    log, environment = folder / "timescaledb.log", {"PGPASSWORD": password}
    try:
        yield Child("TimescaleDB", command, log, ready, signal.SIGINT, environment), url
    finally:
        shutil.rmtree(CHROOT / data, ignore_errors=True)


@contextmanager
def frozen(server):
    """Stop every process of a server where it is. Its sockets stay open."""
    parent = psutil.Process(server.process.pid)
    with ExitStack() as thaw:
        for group in (lambda: [parent]), parent.children:  # the parent first, or it would fork
            for process in group():
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
                    thaw.callback(_resume, process)
        yield


def _resume(process):
    with suppress(psutil.NoSuchProcess):
        process.resume()


class Servers(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        with ExitStack() as starting:
            self.kafka, self.address = private_kafka(folder)
            starting.enter_context(patch.dict(os.environ, private_login(folder / PASSWORD_FILE)))
            self.database, self.url = starting.enter_context(own_database(folder))
            for server in self.kafka, self.database:
                starting.callback(server.stop)
                server.start()
            for server in self.kafka, self.database:
                server.wait_until_ready()
            self.push(starting.pop_all())


class Cluster(ExitStack):
    """Workers on new Kafka topics and a new database. One that ends unasked fails the run."""

    def __init__(self, servers, name, rules, *, regard, jobs=(), mutation=None):
        super().__init__()
        self.servers, self.name = servers, name
        self._study = rules.write(servers.folder / f"{name}.toml")  # it must not undo a change
        self.broker = Broker(servers.address, name)
        self.broker.create_topics()
        with connect(servers.url) as db:
            db.execute(f"CREATE DATABASE {name}")
        self.url = urlsplit(servers.url)._replace(path=f"/{name}").geturl()
        self._session = self.enter_context(closing(Session(self.url)))
        self._session.run(migrate)
        self.workers, self._numbers = [], count(1)
        self.environment = {
            "POLARWATCH_BROKER": servers.address,
            "POLARWATCH_NAMESPACE": name,
            "POLARWATCH_DATABASE": self.url,
            "POLARWATCH_REGARD": str(int(regard)),
            "POLARWATCH_HOME": str(servers.folder),
            "FAULTS_JOBS": " ".join(jobs),
            "FAULTS_MUTATION": mutation or "",
            "OMP_NUM_THREADS": "1",
            "PYTHONPATH": os.pathsep.join([str(TESTS.parent), str(TESTS)]),
        }

    def add_worker(self):
        name = f"{self.name}-{next(self._numbers)}"
        worker = Child(
            name,
            [sys.executable, "-m", "faults.worker", "worker", "--study", self._study],
            self.servers.folder / f"{name}.log",
            environment=self.environment | {"PGAPPNAME": name},
        )
        self.callback(worker.stop)
        self.workers.append(worker)
        worker.start()

    def wait_for_workers(self):
        beating = "SELECT 1 FROM polarwatch.workers WHERE worker LIKE %s"
        self.until(
            "every worker is ready",
            lambda: all(self.query(beating, f"%:{one.process.pid}") for one in self.workers),
        )

    def query(self, sql, *parameters):
        return self._session.run(lambda db: db.execute(sql, parameters or None).fetchall())

    def until(self, what, condition):
        deadline = time.monotonic() + HANG_S
        while True:
            for worker in self.workers:
                assert worker.running, f"{worker.name} ended unasked:\n{last_words(worker)}"
            if result := condition():
                return result
            assert time.monotonic() < deadline, f"Waited {HANG_S} s in vain until {what}."
            time.sleep(0.3)

    def catch_up(self, lanes):
        """Wait until workers have acked all that the lanes hold."""
        what = f"workers have caught up on {' and '.join(lanes)}"

        def caught_up():
            with suppress(InputError), self.broker.admin() as admin:  # Kafka may still be loading
                return self.until(what, lambda: not any(self.broker.lag(admin, x) for x in lanes))
            return False

        self.until(what, caught_up)

    def wait_for_the_fill(self):
        marks = "SELECT FROM stale_work WHERE job = 'fill' LIMIT 1"
        self.until("the history is filled in", lambda: not self.query(marks))


def last_words(child):
    return "\n".join(child.log.read_text(errors="replace").splitlines()[-3:])
