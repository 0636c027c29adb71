"""The faults. Each strikes, yields, and then mends what a supervisor would."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
from faults.cluster import frozen, last_words
from faults.commands import run_command
from faults.studies import FIRST
from faults.worker import STOP_IN_FILL

from polarwatch.storage.database import FROZEN_S, SILENCE_S, connect

ACK_DELAY_S = 3  # workers tell Kafka of their acks every second
JOIN_DELAY_S = 4  # for a new worker to start, and ask for its share of the partitions
FREEZES_S = [3, SILENCE_S + FROZEN_S + 5, 1, 8, 2, 15, 1, 4]  # in order; one outlasts connections


@contextmanager
def mid_transaction(cluster):
    """Hold a worker between writing a batch's mentions and its sums, and yield that worker."""
    blocked = (
        "SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid) "
        "WHERE relation = 'sums'::regclass AND NOT granted"
    )

    def held():
        names = {row.application_name for row in cluster.query(blocked)}
        return next((worker for worker in cluster.workers if worker.name in names), None)

    with closing(connect(cluster.url)) as db:
        db.execute("BEGIN; LOCK TABLE sums IN SHARE MODE")
        yield cluster.until("a worker is in a transaction", held)


def kill_a_worker(run, victim):
    """Mid-transaction, this loses a batch that was acked before its commit."""
    time.sleep(ACK_DELAY_S)
    run.cluster.workers.remove(victim)
    victim.process.kill()
    yield
    victim.stop()
    run.cluster.add_worker()


def kill_a_worker_between_commit_and_ack(run, victim):
    """Kafka delivers the batch again, and only the ledger keeps it from counting twice."""
    run.cluster.workers.remove(victim)
    victim.process.send_signal(signal.SIGUSR1)
    yield
    run.cluster.until("the worker acks", lambda: not victim.running)
    assert victim.process.returncode == -signal.SIGKILL, last_words(victim)
    victim.stop()
    run.cluster.add_worker()


def add_a_worker(run, _):
    run.cluster.add_worker()
    time.sleep(JOIN_DELAY_S)
    yield


def remove_a_worker(run, victim):
    run.cluster.workers.remove(victim)
    victim.process.terminate()
    time.sleep(0.5)
    yield
    run.cluster.until("the worker stops", lambda: not victim.running)
    assert victim.process.returncode == 0, last_words(victim)
    victim.stop()


def restart_the_broker(run, _):
    return _restart(run.cluster.servers.kafka, kill=False)


def kill_the_broker(run, _):
    return _restart(run.cluster.servers.kafka, kill=True)


def restart_the_database(run, _):
    return _restart(run.cluster.servers.database, kill=False)


def kill_the_database(run, _):
    return _restart(run.cluster.servers.database, kill=True)


def freeze_the_database(run, _):
    with frozen(run.cluster.servers.database):
        yield
        time.sleep(FREEZES_S[run.figures.faults["freeze the database"] % len(FREEZES_S)])


def send_poison(run, _):
    run.feed.poison()
    yield


def change_the_study(run, _):
    """Mid-transaction, the change queues for the lock behind batches matched by the old study."""
    arguments, run.rules = next(run.changes)
    run.figures.changes[" ".join(arguments[:2])] += 1
    cluster = run.cluster
    environment = {"POLARWATCH_DATABASE": f"{cluster.url}?application_name=command"}
    queued = (
        "SELECT FROM pg_stat_activity WHERE application_name = 'command' "
        "AND wait_event_type = 'Lock'"
    )
    thread = ThreadPoolExecutor(1)
    command = thread.submit(run_command, environment, *arguments)
    thread.shutdown(wait=False)
    cluster.until("the command has begun", lambda: command.done() or cluster.query(queued))
    yield
    cluster.until("the study has changed", command.done)
    command.result()


def kill_a_worker_during_the_fill(run, _):
    cluster = run.cluster

    def stopped():
        states = ((one, psutil.Process(one.process.pid).status()) for one in cluster.workers)
        return next((one for one, state in states if state == psutil.STATUS_STOPPED), None)

    cluster.wait_for_the_fill()  # or a worker might stop with a lock that the command needs
    (cluster.servers.folder / STOP_IN_FILL).touch()
    yield from change_the_study(run, None)
    if run.rules is FIRST:  # dropping a keyword leaves nothing to fill
        list(change_the_study(run, None))
    victim = cluster.until("a worker is filling", stopped)
    cluster.workers.remove(victim)
    victim.process.kill()
    victim.stop()
    cluster.add_worker()


def _restart(server, *, kill):
    if kill:
        server.process.kill()
    server.stop()
    yield
    server.start()
    server.wait_until_ready()


KINDS = [
    kill_a_worker,
    kill_a_worker_between_commit_and_ack,
    add_a_worker,
    remove_a_worker,
    restart_the_broker,
    kill_the_broker,
    restart_the_database,
    kill_the_database,
    freeze_the_database,
    send_poison,
    *[change_the_study] * 2,  # so that one round has a watch, an apply and an undo
    kill_a_worker_during_the_fill,
]
QUICK = [restart_the_database, *[kill_the_database] * 2, freeze_the_database, send_poison]
