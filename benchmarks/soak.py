"""`polarwatch up` for an hour, with the real models and every job. It needs Linux.

Exits with 1 unless memory, open files, connections and lag end level, no process was restarted,
and each job ran without an error. Some jobs wait for ten quiet minutes, so a short soak fails.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from statistics import median

import httpx
import psutil

from polarwatch.ingest import synthetic
from polarwatch.jobs.runner import JOBS
from polarwatch.services.loopback import LOOPBACK
from polarwatch.services.running import running_addresses
from polarwatch.storage.database import connect, scalar
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Broker, Lane

POLARWATCH = [sys.executable, "-m", "polarwatch"]
STEP_S = 10  # between two samples
BURST, BURST_STEPS = 30, 3  # a record a second, and one in each burst is deleted
PAGE_STEPS = 12

# The medians over these two parts of the run are compared. By the first, caches have filled and
# the hourly jobs have run.
MIDDLE, END = (2 / 6, 3 / 6), (5 / 6, 1)

# How far each may rise between them: (as a share, and besides).
OUR_MEMORY = 0.05, 5  # an allocator's noise, in MB
SERVER_MEMORY = 0.15, 5  # they fill heaps and caches of a fixed size, but slowly
OPEN_FILES = 0.1, 4  # some 60 bursts and 100 jobs come between, so a leak in either exceeds it
CONNECTIONS = 0, 2  # jobs that happen to be running
LAG = 0, 2 * BURST  # one burst, waiting for both models

PROCESSES = {"Kafka": "kafka.Kafka", "PostgreSQL": "-D", "worker": "worker"}  # by an argument


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def give_every_job_work(db, broker):
    now = datetime.now(UTC)
    with Producer(broker, Lane.BACKFILL) as producer:
        for record in synthetic.history(now):
            enough_for_words = "police" in record.id and record.medium == "broadcast"
            old_enough_to_seal = "health care" in record.id and record.time.day <= 2
            if enough_for_words or old_enough_to_seal:
                producer.send(record)
        for number in range(100):  # these raise an alert
            producer.send_bytes(broker.topics(Lane.BACKFILL)[0], str(number), b"no record")
    subprocess.run([*POLARWATCH, "retain", "--months=12", "--yes"], check=True, stdout=sys.stderr)
    db.execute(
        "INSERT INTO tombstones VALUES ('soak', 'social', 'soak', now(), now() - interval '2 days')"
    )
    db.execute(
        "INSERT INTO rejected_messages (time, origin, reason, content) "
        "VALUES (now() - interval '31 days', 'soak', 'expired', '')"
    )


def find_processes(up):
    children = up.children()
    return {"up": up} | {
        name: next(child for child in children if argument in child.cmdline())
        for name, argument in PROCESSES.items()
    }


def sample(processes, db, broker):
    """Yield (measure, allowed rise, value). Memory is what is not backed by a file or shared."""
    for name, parent in processes.items():
        memory = files = 0
        for process in [parent, *(parent.children() if name == "PostgreSQL" else ())]:
            with suppress(psutil.NoSuchProcess):
                usage, files = process.memory_info(), files + process.num_fds()
                memory += (usage.rss - usage.shared) / 1e6
        yield f"{name}, MB", OUR_MEMORY if name in ("up", "worker") else SERVER_MEMORY, memory
        yield f"{name}, open files", OPEN_FILES, files
    yield "processes of the worker", (0, 4), len(processes["worker"].children(recursive=True))
    yield "database connections", CONNECTIONS, scalar(db, "SELECT count(*) FROM pg_stat_activity")
    with broker.admin() as admin:
        yield "messages waiting", LAG, sum(broker.lag(admin, lane) for lane in Lane)


def soak(up, minutes):
    """Print the table, and yield whatever is amiss."""
    addresses, samples, started = running_addresses(), defaultdict(list), time.monotonic()
    broker = Broker(addresses["broker"], addresses["namespace"])
    with connect(addresses["database"]) as db, Producer(broker, Lane.LIVE) as producer:
        give_every_job_work(db, broker)
        processes, steps = find_processes(up), max(6, round(minutes * 60 / STEP_S))
        for step in range(steps):
            time.sleep(max(0, started + (step + 1) * STEP_S - time.monotonic()))
            if ended := [name for name, process in processes.items() if not process.is_running()]:
                yield f"{' and '.join(ended)} stopped"
                return
            for measure, rise, value in sample(processes, db, broker):
                samples[measure, rise].append(value)
            if step % BURST_STEPS == 0:
                times = [datetime.now(UTC) - timedelta(seconds=ago) for ago in range(BURST)]
                records = list(map(synthetic.live_record, times))
                for record in [*records, records[0].model_copy(update={"deleted": True})]:
                    producer.send(record)
                producer.confirm()
            if step % PAGE_STEPS == 0:
                httpx.get(addresses["page"], timeout=120, trust_env=False).raise_for_status()
        runs = db.execute(
            "SELECT job, count(finished) - count(error), count(error) FROM job_runs GROUP BY job"
        )
        outcomes = dict.fromkeys(JOBS, (0, 0)) | {job: rest for job, *rest in runs}
        mentions = scalar(db, "SELECT count(*) FROM mentions")

    print(f"{'':26}{'middle':>8}{'end':>8}{'bound':>8}{'peak':>8}")
    for (measure, (share, besides)), values in samples.items():
        middle, end = (median(values[int(a * steps) : int(b * steps)]) for a, b in (MIDDLE, END))
        bound = middle * (1 + share) + besides
        print(f"{measure:26}{middle:8,.0f}{end:8,.0f}{bound:8,.0f}{max(values):8,.0f}")
        if end > bound:
            yield f"{measure} rose"
    print(f"\n{'job':26}{'runs':>8}{'failed':>8}")
    for job, (good, failed) in outcomes.items():
        print(f"{job:26}{good:8}{failed:8}")
        if failed or not good:
            yield f"the {job} job {'failed' if failed else 'never ran'}"
    cpu_s = sum(sum(process.cpu_times()[:4]) for process in processes.values())
    cores = cpu_s / (time.monotonic() - started)
    print(f"\n{minutes:g} minutes, {mentions:,} mentions, {cores:.2f} cores on average")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--minutes", type=float, default=60)
options = parser.parse_args()

with ExitStack() as stack:
    webhook = stack.enter_context(HTTPServer((LOOPBACK, 0), Webhook))
    threading.Thread(target=webhook.serve_forever, daemon=True).start()
    for name in "BROKER", "DATABASE", "NAMESPACE", "STUDY", "REGARD", "PORT":
        os.environ.pop(f"POLARWATCH_{name}", None)  # away from the user's own monitor
    os.environ |= {
        "POLARWATCH_HOME": stack.enter_context(tempfile.TemporaryDirectory()),
        "POLARWATCH_NOTIFY": f"json://{LOOPBACK}:{webhook.server_port}",
        "POLARWATCH_WORDS_MINUTES": "0.25",
    }
    study = [f"--keyword={word}" for word in synthetic.STUDY.watched]
    command = [*POLARWATCH, "up", *study, f"--sides={','.join(synthetic.SIDES)}"]
    up = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    stack.callback(up.terminate)
    up.stdout.readline()
    while subprocess.run([*POLARWATCH, "status"], capture_output=True).returncode:
        if up.poll() is not None:
            sys.exit("polarwatch up did not start.")
        time.sleep(5)
    faults = list(soak(psutil.Process(up.pid), options.minutes))
if faults:
    sys.exit(f"Failed: {'; '.join(faults)}.")
print("All is level.")
