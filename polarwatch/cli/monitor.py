"""What `up` and `demo` share: the services, a worker and the page, kept running."""

import logging
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path

import psycopg

from polarwatch.inference.backends import Backend
from polarwatch.records import InputError
from polarwatch.report.server import serve_page
from polarwatch.services.kafka import PASSWORD_FILE, private_kafka
from polarwatch.services.postgresql import private_postgresql
from polarwatch.services.process import Child
from polarwatch.services.running import announce, claim_home
from polarwatch.storage.database import DatabaseUnreachable, connect, migrate
from polarwatch.storage.health import last_heartbeat
from polarwatch.storage.rejects import TooManyRejects, stopped_lanes
from polarwatch.storage.studies import adopt_study, stored_study
from polarwatch.streams.kafka.topics import Broker
from polarwatch.study import Study, load_study

RESTART_DELAY_S = 1
WORKER = "The worker"

log = logging.getLogger(__name__)


def run_monitor(
    *,
    servers: str | None,
    namespace: str,
    database_url: str | None,
    study: Study | None,
    backend: Backend,
    regard: bool,
    port: int,
    feed: list[str] | None = None,
) -> None:
    """Run until Ctrl-C or SIGTERM. `feed` is the command of the demo, whose data is kept apart."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), claim_home() as home, ExitStack() as stack:
        children: list[Child] = []
        folder, login = home / ("demo" if feed else "services"), {}

        def start(child: Child) -> None:
            stack.callback(child.stop)
            children.append(child)
            child.start()

        def private(service: Callable[[Path], tuple[Child, str]]) -> str:
            folder.mkdir(mode=0o700, exist_ok=True)
            child, address = service(folder)
            start(child)
            return address

        if not servers:
            servers = private(private_kafka)
            login["broker_password_file"] = str(folder / PASSWORD_FILE)
        database_url = database_url or private(private_postgresql)
        for child in (services := list(children)):
            child.wait_until_ready()
        with connect(database_url) as db:
            migrate(db)
            adopt_study(db, study or stored_study(db) or load_study())
            earlier_beat = last_heartbeat(db)
        page = stack.enter_context(serve_page(database_url, port))
        announce(
            home, broker=servers, namespace=namespace, database=database_url, page=page, **login
        )
        Broker(servers, namespace).create_topics()  # it finds the password as other commands do
        print(f"polarwatch is at {page}", flush=True)

        environment = {
            "POLARWATCH_BROKER": servers,
            "POLARWATCH_NAMESPACE": namespace,
            "POLARWATCH_DATABASE": database_url,
            "POLARWATCH_BACKEND": backend,
            "POLARWATCH_REGARD": str(int(regard)),
            "POLARWATCH_STUDY": "",  # so that it takes the database's
        }
        command = [sys.executable, "-m", "polarwatch", "worker"]
        start(worker := Child(WORKER, command, environment=environment))
        _wait_for_worker(worker, services, database_url, earlier_beat)
        if feed:
            start(Child("The feed", feed, environment=environment))
        while True:
            if _stopped_by_rejects(worker):
                others = [child for child in children if child is not worker]
                _wait_until_rejects_are_allowed(others, database_url)
                worker.start()
            _restart_stopped(children)


def _wait_for_worker(
    worker: Child, services: list[Child], database_url: str, earlier_beat: datetime | None
) -> None:
    """A worker that cannot start would fail the same way again, unless a service was at fault."""
    excused = False
    while True:
        excused |= _restart_stopped(services)
        with suppress(DatabaseUnreachable, psycopg.OperationalError), connect(database_url) as db:
            if last_heartbeat(db) != earlier_beat:
                return
        if not worker.running:
            if _stopped_by_rejects(worker):
                return
            if not excused:
                raise InputError("The worker could not start, for the reason above.")
            excused = False
            for service in services:
                service.wait_until_ready()
            worker.start()


def _stopped_by_rejects(child: Child) -> bool:
    status = child.process.poll() if child.process else None
    return child.name == WORKER and status == TooManyRejects.EXIT_STATUS


def _wait_until_rejects_are_allowed(others: list[Child], database_url: str) -> None:
    log.error(
        "The worker stays stopped until you run `polarwatch rejects allow` or start polarwatch "
        "again. Kafka keeps what arrives meanwhile."
    )
    while True:
        _restart_stopped(others)
        with suppress(DatabaseUnreachable, psycopg.OperationalError), connect(database_url) as db:
            if not stopped_lanes(db):
                return


def _restart_stopped(children: list[Child]) -> bool:
    """Wait a moment, and return whether any had stopped."""
    time.sleep(RESTART_DELAY_S)
    stopped = [child for child in children if not (child.running or _stopped_by_rejects(child))]
    for child in stopped:
        log.warning("%s has stopped, and is being started again", child.name)
        child.start()
    return bool(stopped)
