"""Real workers on real Kafka and PostgreSQL: their speed, delay and memory. It needs Linux.

Prints `measure<TAB>result<TAB>target`, and exits with 1 if a target is missed. It starts private
services, unless POLARWATCH_TEST_BROKER and POLARWATCH_TEST_DATABASE name running ones.
"""

import argparse
import gzip
import os
import random
import re
import sys
import tempfile
import time
import uuid
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count, cycle, islice
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from common import exit_status, report

from polarwatch.inference.encoder import DIMENSIONS, load_encoder
from polarwatch.ingest.matching import Matcher
from polarwatch.records import Record
from polarwatch.services.kafka import PASSWORD_FILE, private_kafka
from polarwatch.services.postgresql import private_postgresql
from polarwatch.services.process import Child
from polarwatch.storage.batches import store_mentions, store_records
from polarwatch.storage.database import connect, migrate, scalar
from polarwatch.storage.settings import setting
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.security import private_login
from polarwatch.streams.kafka.topics import Broker, Lane
from polarwatch.study import load_study

STUDY = load_study()
MATCHER = Matcher(STUDY)
POLL_S, PATIENCE_S = 0.05, 600
WINDOW_S = 40  # long enough for the periodic jobs to come round
BACKFILL_S = 90  # of the bare encoder's time; the jobs come round less often in a backfill
SAMPLE_S = 12  # for each timing of the bare encoder
FILLER = """the of and to a in that we they is was for it on this but not what about people
president said going know think now just new right congress state country year plan vote"""


def sized(amount):
    return max(1, round(amount * options.scale))


@cache
def talk():
    """Consecutive records that all have a mention: the corpus's latest, or made-up ones.

    No two share a passage, as the encoder would read it only once.
    """
    if options.corpus:
        with gzip.open(options.corpus) as lines:
            records = sorted(
                filter(STUDY.sides_of, map(Record.decode, lines)), key=lambda r: r.time
            )
        distinct, seen = [], set()
        for record in records[-sized(20_000) :]:
            passages = {mention.model_input.text for mention in MATCHER.mentions(record)}
            if passages and seen.isdisjoint(passages):
                distinct.append(record)
                seen |= passages
        return distinct
    chance, records = random.Random(0), []
    for number in range(sized(10_000)):
        words = chance.choices(FILLER.split(), k=chance.randint(25, 65))
        words.insert(len(words) // 2, chance.choice(["climate change", "global warming"]))
        when = datetime(2019, 1, 1, tzinfo=UTC) + timedelta(hours=number)
        source, show = chance.choice(["cnn", "foxnews"]), chance.choice("ABCDEF")
        fields = {"medium": "broadcast", "source": source, "show": show, "text": " ".join(words)}
        records.append(Record(id="0", time=when, **fields))
    return records


@cache
def endless_talk():
    return cycle(talk())


def feed(name):
    """The talk from where the last feed left it, under ids of its own."""
    for number, record in enumerate(endless_talk()):
        yield record.model_copy(update={"id": f"{name}-{number}"})


encoder = cache(load_encoder)


def embedding_rate(records):
    """Records a second through the bare embedder, with nothing else running."""
    passages = [mention.model_input for record in records for mention in MATCHER.mentions(record)]
    embed, started = encoder().embed, time.perf_counter()
    embed(passages)
    return len(records) / (time.perf_counter() - started)


def spread_over(records, size):
    return records[:: max(1, len(records) // max(1, round(size)))]


@cache
def bare_rate():
    """It sizes the runs, so that they take as long on any machine."""
    first = embedding_rate(spread_over(talk(), sized(64)))
    return embedding_rate(spread_over(talk(), first * sized(SAMPLE_S)))


def processor_ticks(worker):
    """The processor time so far of each part of the monitor, with its children that have ended."""
    ticks, servers = Counter(), {"java": "Kafka", "postgres": "PostgreSQL"}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # it has just ended
            number, name, fields = re.match(r"(\d+) \((.*)\) (.*)", path.read_text(), re.S).groups()
            parent, own, system, *ended = (int(fields.split()[at]) for at in (1, 11, 12, 13, 14))
            if int(number) == worker.process.pid:
                ticks.update({"worker": own + system, "jobs": sum(ended)})
            elif int(number) == os.getpid():
                ticks["this benchmark"] = own + system
            elif part := "jobs" if parent == worker.process.pid else servers.get(name):
                ticks[part] += own + system + sum(ended)
    ticks["idle"] = sum(map(int, Path("/proc/stat").read_text().split()[4:6]))
    return ticks


class Monitor(ExitStack):
    """Kafka topics and a database of its own, and the workers on them."""

    def __init__(self):
        super().__init__()
        name = f"bench_{uuid.uuid4().hex[:12]}"
        server = self.enter_context(connect(database_server))
        server.execute(f"CREATE DATABASE {name}")
        self.callback(server.execute, f"DROP DATABASE {name} WITH (FORCE)")
        self.url = urlsplit(database_server)._replace(path=f"/{name}").geturl()
        self.db = self.enter_context(connect(self.url))
        migrate(self.db)
        self.broker = Broker(kafka_servers, name)
        self.admin = self.enter_context(self.broker.admin())
        self.callback(self.admin.delete_topics, [t for x in Lane for t in self.broker.topics(x)])
        self.workers = []

    def start_worker(self, *arguments, core=None):
        command = [sys.executable, "-m", "polarwatch", "worker", *arguments]
        environment = {"POLARWATCH_BROKER": kafka_servers, "POLARWATCH_DATABASE": self.url}
        environment |= {"POLARWATCH_NAMESPACE": self.broker.namespace, "POLARWATCH_STUDY": ""}
        if core is not None:
            command = ["taskset", "--cpu-list", str(core), *command]
            environment["POLARWATCH_THREADS"] = "1"
        self.workers.append(worker := Child("A worker", command, environment=environment))
        self.callback(worker.stop)
        worker.start()
        return worker

    def polls(self):
        """Seconds since the start, every moment. It ends the run if a worker has died or hung."""
        started = time.perf_counter()
        while (elapsed := time.perf_counter() - started) < PATIENCE_S:
            if not all(worker.running for worker in self.workers):
                break
            yield elapsed
            time.sleep(POLL_S)
        sys.exit("A worker has stopped, or is stuck.")

    def wait_for_workers(self):
        alive = "SELECT count(*) FROM polarwatch.workers WHERE alive"
        next(at for at in self.polls() if scalar(self.db, alive) == len(self.workers))

    @contextmanager
    def profiled(self):
        """Report where the cores' time went during the block, and how long each job ran."""
        before, started = processor_ticks(self.workers[0]), scalar(self.db, "SELECT now()")
        yield
        spent = processor_ticks(self.workers[0]) - before
        shares = (f"{part} {ticks / spent.total():.0%}" for part, ticks in spent.most_common())
        report("the cores' time", ", ".join(shares))
        runs = self.db.execute(
            "SELECT job, count(*), extract(epoch FROM sum(coalesce(finished, now()) - started)) "
            "FROM job_runs WHERE started > %s GROUP BY job ORDER BY 3 DESC",
            [started],
        )
        listed = (f"{job} {times} in {seconds:.1f} s" for job, times, seconds in runs)
        report("the jobs' runs", ", ".join(listed) or "none")

    def send(self, records, lane):
        with Producer(self.broker, lane) as producer:
            for record in records:
                producer.send(record)

    def stored(self, lane):
        query = (
            "SELECT coalesce(sum(position), 0)::bigint FROM read_positions WHERE topic = ANY(%s)"
        )
        return scalar(self.db, query, self.broker.topics(lane))

    def backfill(self, records):
        """Records a second, from the first sent to the last stored."""
        total, started = self.stored(Lane.BACKFILL) + len(records), time.perf_counter()
        self.send(records, Lane.BACKFILL)
        next(at for at in self.polls() if self.stored(Lane.BACKFILL) == total)
        return len(records) / (time.perf_counter() - started)

    def steady_rate(self, lane, seconds, total):
        """The slope of the count of stored messages, for so long or until the backlog is gone."""
        before, steps = self.stored(lane), {}
        for elapsed in self.polls():
            if (stored := self.stored(lane)) > before:
                steps.setdefault(stored, elapsed)
            if stored == total or (len(steps) > 2 and elapsed - min(steps.values()) > seconds):
                break
        return np.polyfit(list(steps.values()), list(steps), 1)[0]

    def delays(self, name, rate, seconds):
        """For each live record, the seconds until it counts in `live_sp`."""
        records, total, due, delays = feed(name), max(20, round(rate * seconds)), {}, []
        counted = (
            "SELECT DISTINCT record_id FROM ledger WHERE medium = 'broadcast' "
            "AND source = ANY (%s) AND record_id = ANY (%s)"
        )
        sp = "SELECT sp FROM polarwatch.live_sp WHERE grain = 'day' AND first_day = current_date"
        sources = list({record.source for record in talk()})
        with Producer(self.broker, Lane.LIVE) as producer:
            started = time.perf_counter()
            for elapsed in self.polls():
                while (sent := len(due) + len(delays)) < min(total, elapsed * rate):
                    record = next(records).model_copy(update={"time": datetime.now(UTC)})
                    due[record.id] = started + sent / rate  # so a late send counts against us
                    producer.send(record)
                if seen := self.db.execute(counted, [sources, list(due)]).fetchall():
                    self.db.execute(sp)  # the ledger and the sums change in one transaction
                    delays += [time.perf_counter() - due.pop(row.record_id) for row in seen]
                if len(delays) == total:
                    break
        return delays

    def add_history(self, mentions):
        """Store an earlier record for each hour, with stand-in vectors, and as already scored."""
        chance, size = np.random.default_rng(0), "SELECT pg_database_size(current_database())"
        hours = (talk()[0].time - timedelta(hours=hour) for hour in count(1))
        records = (r.model_copy(update={"time": next(hours)}) for r in feed("history"))
        bytes_before, seconds, added = scalar(self.db, size), 0, 0
        while added < mentions:
            matches = list(map(MATCHER.match, islice(records, 250)))
            shape = sum(len(match.mentions) for match in matches), DIMENSIONS
            vectors = chance.normal(0, DIMENSIONS**-0.5, shape)
            started = time.perf_counter()
            with self.db.transaction():
                batch = store_records(self.db, STUDY, matches)
                embedded = list(zip(batch, vectors, strict=True))
                store_mentions(self.db, STUDY, setting(self.db, "encoder"), embedded)
                self.db.execute("DELETE FROM stale_work WHERE day < %s", [talk()[0].time.date()])
            seconds, added = seconds + time.perf_counter() - started, added + len(batch)
        report("storing alone, one writer", f"{added / seconds:,.0f} mentions a second")
        grown = scalar(self.db, size) - bytes_before
        report("database, with indexes and sums", f"{grown / added:,.0f} bytes a mention")


def peak_mb(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6


def throughput(*, with_history):
    records, many = feed("backfill"), round(bare_rate() * sized(BACKFILL_S))
    few = sized(500) if with_history else max(1, many // 9)
    rounds = [list(islice(records, size)) for size in (few, many, many * with_history)]
    sample = spread_over(rounds[1], bare_rate() * sized(SAMPLE_S))
    before = embedding_rate(sample)
    with Monitor() as monitor:
        worker = monitor.start_worker("--no-regard")
        monitor.wait_for_workers()
        monitor.backfill(rounds[0])
        first_peak = peak_mb(worker)
        with monitor.profiled():
            rate = monitor.backfill(rounds[1])
        if with_history:
            held = scalar(monitor.db, "SELECT count(*) FROM mentions")
            monitor.add_history(9 * held)
            slowing, peak = rate / monitor.backfill(rounds[2]), peak_mb(worker)
            what = f"at {10 * held:,} mentions against {held:,}"
            report(f"time per record {what}", f"{slowing:.2f} times", "1.2", slowing <= 1.2)
            growth = peak / first_peak
            what = f"then, after {few + 2 * many:,} records against {few:,}"
            report(f"memory {what}", f"{growth:.2f} times", "1.1", growth <= 1.1)
            report("a worker without regard", f"{peak:,.0f} MB", "2,500 MB", peak <= 2500)
    bare = 2 / (1 / before + 1 / embedding_rate(sample))
    report("the bare embedder", f"{bare:,.1f} records a second")
    report("Kafka to database", f"{rate:,.1f} records a second")
    what = "Kafka to database against the bare encoder, archive on, regard off"
    report(what, f"{rate / bare:.1%}", "85%", rate >= 0.85 * bare)


@cache
def idle_posts():
    """Posts on two sides that have no mention, and those sides: real tweets, or made-up ones."""
    if options.tweets:
        with gzip.open(options.tweets) as lines:
            posts = list(map(Record.decode, islice(lines, backlog(80_000))))
    else:
        chance, posts = random.Random(0), []
        for number in range(backlog(80_000)):
            text = " ".join(chance.choices(FILLER.split(), k=chance.randint(15, 50)))
            when = datetime(2019, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
            fields = {"medium": "social", "source": chance.choice(["left", "right"]), "lang": "en"}
            posts.append(Record(id="0", time=when, text=text, account=f"u{number % 500}", **fields))
    sides = [source for source, _ in Counter(one.source for one in posts).most_common(2)]
    matcher = Matcher(load_study(sides=sides))
    return [one for one in posts if (match := matcher.match(one)) and not match.mentions], sides


def backlog(amount):
    """Enough for a slope, even in a trial run."""
    return max(10_000, sized(amount))


def unmatched():
    rate = idle_rate(backlog(80_000), archived=True)
    report("unmatched on a side, one worker", f"{rate:,.0f} a second", "3,000", rate >= 3000)


def untagged():
    rate = idle_rate(backlog(80_000), archived=True, lang=None)
    report("the same without language tags", f"{rate:,.0f} a second")


def off_side():
    rate = idle_rate(backlog(200_000), archived=False, source="elsewhere")
    report("on no side, one worker", f"{rate:,.0f} a second", "10,000", rate >= 10_000)


def idle_rate(total, *, archived, **changes):
    """Records a second, on a backlog of the idle posts with these changes."""
    posts, sides = idle_posts()
    records = [
        one.model_copy(update={"id": str(10**18 + number), **changes})  # as long as a tweet's
        for number, one in enumerate(islice(cycle(posts), total))
    ]
    with Monitor() as monitor:
        started = time.perf_counter()
        monitor.send(records, Lane.LIVE)
        report("one producer", f"{total / (time.perf_counter() - started):,.0f} records a second")
        size = sum(
            partition["partition_size"]
            for broker in monitor.admin.describe_log_dirs()
            for folder in broker["log_dirs"]
            for topic in folder["topics"]
            if topic["name"] in monitor.broker.topics(Lane.LIVE)
            for partition in topic["partitions"]
        )
        report("Kafka's log", f"{size / total:,.0f} bytes a record")
        monitor.start_worker("--no-regard", "--sides", ",".join(sides))
        rate = monitor.steady_rate(Lane.LIVE, 30, total)
        read, kept = monitor.stored(Lane.LIVE), scalar(monitor.db, "SELECT count(*) FROM archive")
    if (kept < read) if archived else kept:
        sys.exit(f"The worker read {read:,} records, and archived {kept:,}.")
    return rate


def latency(*, with_backfill):
    load, seconds = bare_rate() / 2, sized(WINDOW_S)
    with Monitor() as monitor:
        worker = monitor.start_worker("--regard")
        monitor.wait_for_workers()
        report("half load", f"{load:,.1f} records a second")
        monitor.delays("warming", load, sized(5))  # the models meet their first inputs
        with monitor.profiled():
            delays = monitor.delays("alone", load, 1.5 * seconds)
        median, usual, worst = np.percentile(delays, [50, 95, 100])
        report("from produce to visible sp, median, at half load", f"{median:.2f} s")
        report("from produce to visible sp, p95, at half load", f"{usual:.2f} s", "1 s", usual <= 1)
        report("the same at worst", f"{worst:.2f} s", "2 s", worst <= 2)
        if not with_backfill:
            return
        total = max(100, round(4 * load * seconds))
        monitor.send(islice(feed("backfill"), total), Lane.BACKFILL)
        delay = np.percentile(monitor.delays("beside", load, seconds), 95)
        if monitor.stored(Lane.BACKFILL) == total:
            sys.exit("The backfill ended too soon.")
        report("its p95 during a backfill", f"{delay:.2f} s", "5 s", delay <= 5)
        peak = peak_mb(worker)
    report("a worker with both models", f"{peak:,.0f} MB", "4,000 MB", peak < 4000)


def scaling():
    seconds, rates = sized(WINDOW_S), []
    total = round(bare_rate() * (3 * seconds + 60))
    with Monitor() as monitor:
        monitor.send(islice(feed("backfill"), total), Lane.BACKFILL)
        for core in sorted(os.sched_getaffinity(0))[:2]:
            monitor.start_worker("--no-regard", core=core)
            monitor.wait_for_workers()
            rates.append(monitor.steady_rate(Lane.BACKFILL, seconds, total))
    one, two = rates
    report("a one-core worker", f"{one:,.1f} records a second")
    report("two one-core workers against one", f"{two / one:.2f} times", "1.6", two >= 1.6 * one)


def server(variable, private):
    if not (address := os.environ.get(variable)):
        folder = Path(services.enter_context(tempfile.TemporaryDirectory()))
        child, address = private(folder)
        if private is private_kafka:
            os.environ.update(private_login(folder / PASSWORD_FILE))
        services.callback(child.stop)
        child.start()
        child.wait_until_ready()
    return address


ROWS = ["throughput", "history", "unmatched", "untagged", "off-side"]
ROWS += ["latency", "beside-backfill", "memory", "scaling"]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus", nargs="?", help="records as .jsonl.gz; made-up text without")
parser.add_argument("--tweets", help="the same for the unmatched, untagged and off-side rows")
parser.add_argument("--row", action="append", choices=ROWS, help="only this; repeatable")
parser.add_argument("--scale", type=float, default=1, help="of the amounts, for a trial run")
options = parser.parse_args()
rows = set(options.row or ROWS)

with ExitStack() as services:
    kafka_servers = server("POLARWATCH_TEST_BROKER", private_kafka)
    database_server = server("POLARWATCH_TEST_DATABASE", private_postgresql)
    if rows & {"throughput", "history"}:
        throughput(with_history="history" in rows)
    if "unmatched" in rows:
        unmatched()
    if "untagged" in rows:
        untagged()
    if "off-side" in rows:
        off_side()
    if rows & {"latency", "beside-backfill", "memory"}:
        latency(with_backfill=bool(rows & {"beside-backfill", "memory"}))
    if "scaling" in rows:
        scaling()
sys.exit(exit_status())
