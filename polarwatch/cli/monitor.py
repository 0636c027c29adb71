"""What `up` and `demo` share: the services, a worker, the page and the feeds, kept running."""

import signal
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import psycopg

from polarwatch.cli.changing import StudyOptions, watch_keyword
from polarwatch.cli.study_feeds import StudyFeeds
from polarwatch.inference.backends import Backend
from polarwatch.report.server import serve_page
from polarwatch.services.kafka import PASSWORD_FILE, private_kafka
from polarwatch.services.postgresql import private_postgresql
from polarwatch.services.process import Child
from polarwatch.services.running import claim_home, publish_addresses
from polarwatch.services.supervisor import Supervisor
from polarwatch.storage.database import Connection, DatabaseUnreachable, connect, migrate
from polarwatch.storage.health import last_heartbeat
from polarwatch.storage.rejects import TooManyRejects, stopped_lanes
from polarwatch.streams.kafka.topics import Broker


def run_monitor(
    *,
    servers: str | None,
    namespace: str,
    database_url: str | None,
    study: StudyOptions,
    backend: Backend,
    regard: bool,
    port: int,
    listen: str | None,
    feed: list[str] | None = None,
) -> None:
    """Run until Ctrl-C or SIGTERM. `feed` is the demo's feed command, and selects its folder."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), claim_home() as home, Supervisor() as supervisor:
        folder, login = home / ("demo" if feed else "services"), {}

        def start_private(service: Callable[[Path], tuple[Child, str]]) -> str:
            folder.mkdir(mode=0o700, exist_ok=True)
            child, address = service(folder)
            supervisor.start(child)
            return address

        if not servers:
            servers = start_private(private_kafka)
            login["broker_password_file"] = str(folder / PASSWORD_FILE)
        database_url = database_url or start_private(private_postgresql)
        supervisor.wait_until_ready()
        with connect(database_url) as db:
            migrate(db)
            study.apply(db, "up")
            earlier_beat = last_heartbeat(db)
        page = supervisor.enter_context(serve_page(database_url, watch_keyword, port, listen))
        publish_addresses(
            home,
            broker=servers,
            namespace=namespace,
            database=database_url,
            page=page.owner,
            **login,
        )
        Broker(servers, namespace).create_topics()  # it finds the password as other commands do
        print(f"polarwatch is at {page.owner}", flush=True)
        if listen:
            print(f"Others can read it, but not change the study, at {page.reader}", flush=True)

        environment = {
            "POLARWATCH_BROKER": servers,
            "POLARWATCH_NAMESPACE": namespace,
            "POLARWATCH_DATABASE": database_url,
            "POLARWATCH_BACKEND": backend,
            "POLARWATCH_REGARD": str(int(regard)),
            "POLARWATCH_STUDY": "",  # so that the worker uses the stored study
        }
        worker = Child(
            "The worker",
            [sys.executable, "-m", "polarwatch", "worker"],
            ready=lambda: _is_true(database_url, lambda db: last_heartbeat(db) != earlier_beat),
            environment=environment,
            suspend_status=TooManyRejects.EXIT_STATUS,
        )
        supervisor.start_worker(worker)
        if feed:
            supervisor.start(Child("The feed", feed, environment=environment))
        feeds = supervisor.enter_context(closing(StudyFeeds(database_url, environment)))
        supervisor.keep_running(
            worker,
            may_resume=lambda: _is_true(database_url, lambda db: not stopped_lanes(db)),
            tend_feeds=feeds.tend,
        )


def _is_true(database_url: str, condition: Callable[[Connection], bool]) -> bool:
    """Test a condition on the database. It counts as false while the database is down."""
    with suppress(DatabaseUnreachable, psycopg.OperationalError), connect(database_url) as db:
        return condition(db)
    return False
