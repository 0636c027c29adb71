"""A worker: the lanes' agents, the jobs' timer and a heartbeat, until it is told to stop."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Coroutine, Sequence
from contextlib import closing, suppress

import faust
import psycopg

from polarwatch.inference.backends import Backend, network
from polarwatch.jobs.notify import NOTIFY
from polarwatch.jobs.runner import JOBS
from polarwatch.jobs.words import WORDS
from polarwatch.records import InputError
from polarwatch.services.process import Child
from polarwatch.storage.database import Session, connect
from polarwatch.storage.health import delete_heartbeat, save_heartbeat
from polarwatch.storage.offsets import record_missed
from polarwatch.storage.rejects import TooManyRejects
from polarwatch.storage.studies import stored_study
from polarwatch.streams.agents.app import Handler, lane_app
from polarwatch.streams.agents.keyword import CurrentMatcher, KeywordHandler, adopt_encoder
from polarwatch.streams.agents.regard import RegardHandler, adopt_scorer
from polarwatch.streams.agents.scheduler import CpuScheduler
from polarwatch.streams.agents.segments import PauseTimer, SegmentHandler
from polarwatch.streams.health_check import HEALTH_CHECK_S, HealthCheck
from polarwatch.streams.job_threads import JobThreads
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.rewind import rewind_if_restored
from polarwatch.streams.kafka.topics import Broker, Lane
from polarwatch.streams.metrics import HEARTBEAT
from polarwatch.study import load_study

TICK_S = 2
STOP_TIMEOUT_S = 30
GC_THRESHOLD = 20_000  # objects; at Python's 700, a batch is searched for cycles many times

log = logging.getLogger(__name__)


def run_worker(broker: Broker, database_url: str, backend: Backend, *, regard: bool) -> int:
    """Work until SIGINT or SIGTERM, or until an agent fails. Returns the exit status."""
    broker.create_topics()
    with connect(database_url) as db:
        study = stored_study(db) or load_study()
        encoder = adopt_encoder(db, backend)  # before joining a group, as it can take a minute
        scorer = adopt_scorer(db, backend) if regard else None
        rewind_if_restored(db, broker)
        record_missed(db, broker.partitions_by_lane())
    matcher, scheduler = CurrentMatcher(study), CpuScheduler(network.threads())
    handlers: dict[Lane, Handler] = {}
    for lane, next_lane in (Lane.LIVE, Lane.REGARD), (Lane.BACKFILL, Lane.REGARD_BACKFILL):
        handlers[lane] = KeywordHandler(
            lane, matcher, encoder, scheduler, Producer(broker, next_lane)
        )
        if scorer:
            handlers[next_lane] = RegardHandler(next_lane, matcher, scorer, scheduler)
    handlers[Lane.SEGMENTS] = SegmentHandler(broker)
    threads = JobThreads(broker, database_url, encoder, scheduler, scorer)
    gc.freeze()  # or every full collection would go through the models' libraries
    gc.set_threshold(GC_THRESHOLD)
    with tempfile.TemporaryDirectory(prefix="polarwatch-") as scratch:
        serving = _serve(
            broker, database_url, handlers, encoder.backend, PauseTimer(broker), threads, scratch
        )
        return _exit_status(serving)


def _exit_status(serving: Coroutine[None, None, int]) -> int:
    """Catch every error: if one propagated, Python would wait for Faust's threads to end."""
    try:
        # Not asyncio.run, which would wait for Faust's tasks, and some of those never end.
        return asyncio.new_event_loop().run_until_complete(serving)
    except Exception as error:
        return _failed(error)


def _failed(reason: BaseException | None) -> int:
    log.error("The worker failed: %s", reason if isinstance(reason, InputError) else repr(reason))
    return reason.EXIT_STATUS if isinstance(reason, TooManyRejects) else 1


async def _serve(
    broker: Broker,
    database_url: str,
    handlers: dict[Lane, Handler],
    backend: str,
    pauses: PauseTimer,
    threads: JobThreads,
    scratch: str,
) -> int:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    apps = [
        lane_app(broker, database_url, lane, handle, scratch) for lane, handle in handlers.items()
    ]
    housekeeping = _Housekeeping(database_url, backend, apps, pauses, threads)
    apps[0].timer(TICK_S)(housekeeping.tick)
    health = HealthCheck(broker, database_url, JOBS.values())
    apps[0].timer(HEALTH_CHECK_S)(health.tick)
    starting = asyncio.gather(*(app.start() for app in apps))
    while not stopping.is_set():
        if starting.done():
            starting.result()
        if failed := next((app for app in apps if app.crashed), None):
            if isinstance(failed.crash_reason, TooManyRejects):
                # Every worker is about to stop, and none would be left to raise the alert.
                await health.tick()
                housekeeping.close()
                _notify(database_url)
            return _failed(failed.crash_reason)
        await asyncio.sleep(0.2)
    housekeeping.close()
    # Faust waits for unacked events without a deadline, and cannot be cancelled.
    stops = [asyncio.create_task(app.stop()) for app in apps]
    _, unfinished = await asyncio.wait(stops, timeout=STOP_TIMEOUT_S)
    if unfinished:
        log.warning("Stopped without finishing. Kafka will deliver the last messages again.")
    return 0


def _notify(database_url: str) -> None:
    try:
        with connect(database_url) as db:
            NOTIFY.run(db, on_demand=True)
    except Exception:  # it must not hide why the worker stops
        log.exception("Could not send notifications")


class _Housekeeping:
    """Writes the heartbeat, starts jobs that are due, and detects pauses in captions."""

    def __init__(
        self,
        database_url: str,
        backend: str,
        apps: Sequence[faust.App],
        pauses: PauseTimer,
        threads: JobThreads,
    ) -> None:
        self._pauses, self._threads = pauses, threads
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._url, self._backend, self._apps = database_url, backend, apps
        self._database = Session(database_url)
        self._ready = self._closed = False
        # Each job gets one thread, with a third of the CPU share of an inference thread.
        environment = {"POLARWATCH_DATABASE": database_url, "OMP_NUM_THREADS": "1"}
        command = ["nice", "-n", "5", sys.executable, "-m", "polarwatch.jobs.runner"]
        self._processes = {
            name: Child(name, [*command, name], environment=environment) for name in JOBS
        }

    async def tick(self) -> None:
        if not self._ready and all(app.started and not app.rebalancing for app in self._apps):
            self._ready = True
            log.info("The worker is ready, on %s", self._backend)
        try:
            if self._ready and not self._closed:
                await asyncio.to_thread(self._run_once)
        except Exception:  # an error in a timer would crash the app
            log.exception("Could not look for jobs that are due")

    def _run_once(self) -> None:
        self._database.run(save_heartbeat, self._name, self._backend)
        HEARTBEAT.set_to_current_time()
        for name, process in self._processes.items():
            if not process.running and self._database.run(JOBS[name].is_due):
                process.start()
        # The words job takes hours, at the lowest priority, so nothing gives way to it.
        running = {name for name, process in self._processes.items() if process.running}
        self._threads.start_those_due(self._database, other_jobs_run=bool(running - {WORDS.name}))
        self._pauses(self._database)

    def close(self) -> None:
        self._closed = True
        with suppress(InputError, psycopg.OperationalError), closing(connect(self._url)) as db:
            delete_heartbeat(db, self._name)
