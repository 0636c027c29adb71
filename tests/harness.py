"""Drives polarwatch from outside, as a user does."""

import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from urllib.parse import urlsplit

import psycopg

from polarwatch.records import Record
from polarwatch.services.process import Child
from polarwatch.storage.database import connect, is_set_up
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Lane

POLARWATCH = [sys.executable, "-m", "polarwatch"]


def record(text="the police arrived", **fields):
    defaults = {
        "id": "1",
        "time": datetime(2019, 6, 3, 12, tzinfo=UTC),
        "medium": "broadcast",
        "source": "cnn",
    }
    return Record(text=text, **defaults | fields)


def write_records(path, records):
    path.write_bytes(b"".join(one.encode() + b"\n" for one in records))
    return path


def polarwatch(*arguments, status=0, environment=None, **options):
    """Run a command to its end, and check its exit status unless that is None."""
    done = subprocess.run(
        [*POLARWATCH, *map(str, arguments)],
        env=os.environ | (environment or {}),
        capture_output=True,
        text=True,
        **options,
    )
    assert status in (None, done.returncode), done.stderr
    return done


def wait_for(condition, seconds=300):
    """Poll until the condition gives something true. The limit only ends a hang."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


@contextmanager
def new_database(server):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    yield urlsplit(server)._replace(path=f"/{name}").geturl()
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Monitor(ExitStack):
    """Commands and workers that share Kafka topics and a database."""

    def __init__(self, broker, database_url, folder):
        super().__init__()
        self.broker, self.database_url, self.folder = broker, database_url, folder
        self.db = self.enter_context(connect(database_url))
        self.environment = {
            "POLARWATCH_BROKER": broker.servers,
            "POLARWATCH_NAMESPACE": broker.namespace,
            "POLARWATCH_DATABASE": database_url,
            "POLARWATCH_REGARD": "0",  # start a worker with "--regard" to have it
        }
        self.has_regard = False

    def run(self, *arguments, **options):
        return polarwatch(*arguments, environment=self.environment, **options)

    def start(self, *arguments, **environment):
        """Start a command in the background. It is stopped when the test ends."""
        self.has_regard |= "--regard" in arguments or environment.get("POLARWATCH_REGARD") == "1"
        command = [*POLARWATCH, *map(str, arguments)]
        child = Child(arguments[0], command, environment=self.environment | environment)
        self.callback(child.stop)
        child.start()
        return child

    def start_worker(self, *arguments, **environment):
        worker = self.start("worker", *arguments, **environment)

        def ready():
            assert worker.running
            mine = "SELECT 1 FROM polarwatch.workers WHERE worker LIKE %s"
            return is_set_up(self.db) and self.query(mine, f"%:{worker.process.pid}")

        wait_for(ready)
        return worker

    def send(self, records, lane=Lane.LIVE):
        with Producer(self.broker, lane) as producer:
            for one in records:
                producer.send(one)

    def drain(self):
        """Wait until workers have stored and acked all that was sent, and its regard if any can."""
        regard = [Lane.REGARD, Lane.REGARD_BACKFILL]  # last, as the other lanes feed them
        lanes = [lane for lane in Lane if lane not in regard] + (regard if self.has_regard else [])
        with self.broker.admin() as admin:
            for lane in lanes:
                wait_for(lambda lane=lane: not self.broker.lag(admin, lane))

    def query(self, sql, *parameters):
        return self.db.execute(sql, parameters or None).fetchall()

    def export(self, period="month"):
        return json.loads(self.run("export", "--period", period, "--format", "json").stdout)
