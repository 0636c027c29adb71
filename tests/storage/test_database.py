from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest

from polarwatch.jobs.job import Job
from polarwatch.records import InputError
from polarwatch.services.loopback import free_port
from polarwatch.storage.database import (
    Session,
    connect,
    migrate,
    open_database,
    scalar,
    timescale_version,
)
from polarwatch.storage.health import read_health
from polarwatch.storage.lag import BACKFILL, BACKFILL_PAUSE, save_sample

pytestmark = pytest.mark.slow


def test_workers_may_migrate_at_the_same_time(database_url):
    def start(_):
        with connect(database_url) as db:
            migrate(db)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(start, range(4)))
    with open_database(database_url) as db:
        assert scalar(db, "SELECT count(*) FROM polarwatch.scores") == 0
        if timescale_version(db):
            tables = db.execute("SELECT hypertable_name FROM timescaledb_information.hypertables")
            assert ("mentions",) in tables.fetchall()


def test_database_newer_than_the_program_is_refused(db, database_url):
    db.execute("INSERT INTO migrations VALUES ('999_future.sql')")
    for use in (lambda: migrate(db), lambda: open_database(database_url)):
        with pytest.raises(InputError, match="newer than this polarwatch"):
            use()


@pytest.mark.parametrize(
    "url",
    ["postgres:/me:hunter2@127.0.0.1/db", f"postgresql://me:hunter2@127.0.0.1:{free_port()}"],
    ids=["misspelt", "unanswered"],
)
def test_bad_address_is_reported_without_its_password(url):
    with pytest.raises(InputError, match="database") as caught:
        connect(url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("password", ["hunter2/x", "x@hunter2"])
def test_password_that_lacks_its_escapes_is_not_quoted(password, monkeypatch):
    def unknown(*_, **__):
        raise OSError("no such host")

    monkeypatch.setattr("socket.getaddrinfo", unknown)
    with pytest.raises(InputError) as caught:
        connect(f"postgresql://me:{password}@127.0.0.1/db")
    assert "hunter2" not in str(caught.value)
    assert "%2F" in str(caught.value)


def test_session_leaves_a_connection_that_failed_but_looks_open(database_url):
    tried = []

    def work(db):
        tried.append(db)
        if len(tried) == 1:
            db.pgconn.enter_pipeline_mode()  # as a restart can leave it
            raise psycopg.OperationalError
        assert db is not tried[0]
        return scalar(db, "SELECT 7")

    with closing(Session(database_url)) as session:
        assert session.run(work) == 7


def test_job_runs_on_one_worker_and_then_cools_down(db, database_url):
    runs = []

    def work(_):
        runs.append("run")
        with connect(database_url) as rival:
            assert not job.is_due(rival)
            job.run(rival)

    job = Job("test", timedelta(hours=1), lambda _: True, work)
    job.run(db)
    job.run(db)
    assert len(runs) == 1
    job.run(db, on_demand=True)
    assert len(runs) == 2


def test_failed_job_is_recorded_and_one_without_work_is_skipped(db):
    Job("idle", timedelta(0), lambda _: False, lambda _: 1 / 0).run(db)
    with pytest.raises(ZeroDivisionError):
        Job("broken", timedelta(0), lambda _: True, lambda _: 1 / 0).run(db)
    assert read_health(db).failed_jobs == {"broken": "ZeroDivisionError: division by zero"}


def test_long_run_does_not_hold_back_the_next_for_long(db):
    job = Job("test", timedelta(seconds=10), lambda _: True, lambda _: None)
    db.execute(
        "INSERT INTO job_runs (job, started, finished) "
        "VALUES ('test', now() - interval '1 hour', now() - interval '31 seconds')"
    )
    assert job.is_due(db)


def test_killed_job_is_soon_tried_again_even_in_a_backfill(db):
    save_sample(db, scalar(db, "SELECT now()"), {BACKFILL: (100, 50)})
    db.execute("INSERT INTO job_runs (job, started) VALUES ('test', now() - interval '31 seconds')")
    assert Job("test", timedelta(seconds=10), lambda _: True, lambda _: None).is_due(db)


@pytest.mark.parametrize(
    ("interval_s", "ran_s", "rest_s"), [(10, 1, 30), (10, 8, 80), (10, 3600, 300), (0, 1, 3)]
)
def test_jobs_cool_down_longer_in_a_backfill_unless_they_are_urgent(db, interval_s, ran_s, rest_s):
    interval = timedelta(seconds=interval_s)
    job = Job("test", interval, lambda _: True, lambda _: None, is_urgent=not interval)

    def is_due(rested_s, waiting):
        with db.transaction(force_rollback=True):  # in which the clock stands still
            now = scalar(db, "SELECT now()")
            for time in (now - BACKFILL_PAUSE, now):
                save_sample(db, time, {BACKFILL: (100, waiting)})
            times = [now - timedelta(seconds=ago) for ago in (rested_s + ran_s, rested_s)]
            db.execute(
                "INSERT INTO job_runs (job, started, finished) VALUES ('test', %s, %s)", times
            )
            return job.is_due(db)

    assert not is_due(rest_s - 1, waiting=50)
    assert is_due(rest_s, waiting=50)
    assert is_due(rest_s - 1, waiting=0) == bool(interval_s)
