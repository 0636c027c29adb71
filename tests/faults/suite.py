"""Faults while records flow, and then the count."""

import json
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import islice
from random import Random

from faults.cluster import Cluster, Servers
from faults.commands import run_command
from faults.kinds import KINDS, QUICK, mid_transaction
from faults.studies import FIRST, Rules, changes
from faults.traffic import LANES, Traffic, respelled, vector_of

from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Lane

BURST = 50  # messages, once a second
WORKERS = 2  # at the start of a round, and so from one to three within it

_CURRENT = "JOIN series ON id = series_id WHERE current"
_ARCHIVE = "SELECT medium, source, time, side, text, words FROM archive"
_MENTIONS = f"SELECT keyword, medium, side, time, passage, repeat FROM mentions {_CURRENT}"
_REGARD = f"SELECT keyword, time, oppose_advocate FROM mention_regard {_CURRENT}"
_SUMS = f"SELECT keyword, medium, side, grain, first_day, n, total FROM sums {_CURRENT}"
_WORD_COUNTS = "SELECT medium, side, day, records, words FROM polarwatch.word_counts"
_RATES = (
    "SELECT keyword, medium, grain, first_day, mentions_a, words_a, rate_a, mentions_b, words_b, "
    "rate_b FROM polarwatch.attention WHERE grain IN ('day', 'month')"
)


class Feed(ExitStack):
    """Sends messages. Whatever it has sent, Kafka has confirmed."""

    def __init__(self, broker):
        super().__init__()
        self._broker = broker
        self._producers = {lane: self.enter_context(Producer(broker, lane)) for lane in LANES}

    def send(self, messages):
        for one in messages:
            topic = self._broker.topic_for(one.medium, one.lane)
            self._producers[one.lane].send_bytes(topic, one.key, one.content)
        for producer in self._producers.values():
            producer.confirm()


class SteadyFeed(Feed):
    """Sends the traffic from a thread, until it is closed."""

    def __init__(self, broker, traffic):
        super().__init__(broker)
        self.traffic, self._closing = traffic, threading.Event()
        self.sending = threading.Lock()  # while it is held, nothing else is being sent
        self.callback(self.enter_context(ThreadPoolExecutor(1)).submit(self._flow).result)
        self.callback(self._closing.set)

    def poison(self):
        with self.sending:
            self.send(self.traffic.poison())

    def top_up(self, records):
        """Send what is needed to make this many, not counting poison."""
        with self.sending:
            sent = sum(one.kind != "poison" for one in self.traffic.messages)
            self.send(self.traffic.take(records - sent))

    def _flow(self):
        while not self._closing.wait(1):
            with self.sending:
                self.send(self.traffic.take(BURST))


@dataclass
class Figures:
    database: str = ""
    faults: Counter = field(default_factory=Counter)
    recoveries: dict = field(default_factory=lambda: defaultdict(list))  # in seconds, by fault
    messages: Counter = field(default_factory=Counter)
    changes: Counter = field(default_factory=Counter)  # of the study, by command
    records: int = 0  # in the archive
    mentions: int = 0
    repeats: int = 0
    sums: int = 0
    scores: int = 0
    rates: int = 0


@dataclass
class Run:
    cluster: Cluster
    feed: SteadyFeed
    figures: Figures
    changes: Iterator
    rules: Rules = FIRST


def schedule(random):
    """Yield (fault, whether it is aimed): a round of every kind aimed, then one at random."""
    while True:
        for kinds, is_aimed in (KINDS, True), (KINDS + QUICK, False):
            yield from ((fault, is_aimed) for fault in random.sample(kinds, len(kinds)))


def run_suite(folder, *, seed, faults, records, mutation=None):
    """Raises AssertionError if anything is amiss."""
    traffic, random, figures = Traffic(seed), Random(seed), Figures()
    with Servers(folder) as servers:
        figures.database = servers.database.name
        options = {"regard": True, "jobs": ["scores", "attention"], "mutation": mutation}
        with Cluster(servers, "disturbed", FIRST, **options) as cluster:
            for _ in range(WORKERS):
                cluster.add_worker()
            cluster.wait_for_workers()
            with SteadyFeed(cluster.broker, traffic) as feed:
                run = Run(cluster, feed, figures, changes(folder))
                for number, (fault, is_aimed) in enumerate(islice(schedule(random), faults), 1):
                    name = fault.__name__.replace("_", " ")
                    print(f"{time.strftime('%H:%M:%S')} fault {number}: {name}", flush=True)
                    cluster.wait_for_workers()
                    feed.top_up(records * number // faults)
                    if is_aimed:
                        figures.recoveries[name].append(_aim(fault, run))
                    else:
                        _strike_at_random(fault, run, random)
                    figures.faults[name] += 1
            rules, mentions = run.rules, traffic.mentions(run.rules)
            with Cluster(servers, "undisturbed", rules, regard=False) as calm:
                calm.add_worker()  # which works while the other run is checked
                with Feed(calm.broker) as feed:
                    feed.send(traffic.messages)
                sums, scores = _check(cluster, traffic, rules)
                cluster.catch_up([Lane.REGARD, Lane.REGARD_BACKFILL])
                regard = [
                    (keyword, moment, float(vector_of(respelled(text, keyword))[0]))
                    for keyword, _, _, moment, text, _ in mentions
                ]
                _compare("regard scores", cluster.query(_REGARD), regard)
                calm_sums, calm_scores = _check(calm, traffic, rules)
    assert sums == calm_sums, "The sums differ from those of the undisturbed run."
    assert scores == calm_scores, "The scores differ from those of the undisturbed run."
    figures.messages.update(one.kind for one in traffic.messages)
    figures.mentions, figures.repeats = len(mentions), sum(m[-1] for m in mentions)
    figures.records, figures.rates = len(traffic.archive(rules)), len(traffic.rates(rules))
    figures.sums, figures.scores = len(sums), len(scores)
    return figures


def _aim(fault, run):
    """Strike in mid-transaction, check that nothing is lost, and return the seconds to recover."""
    run.cluster.wait_for_the_fill()  # which cannot end while a worker is held in its transaction
    with ExitStack() as stack:
        with mid_transaction(run.cluster) as victim:
            steps = stack.enter_context(closing(fault(run, victim)))
            next(steps)
        struck = time.monotonic()
        next(steps, None)
    with run.feed.sending:
        _settle(run.cluster)
        seconds = time.monotonic() - struck
        _check_records(run.cluster, run.feed.traffic, run.rules)
    return seconds


def _strike_at_random(fault, run, random):
    """Strike soon after records have begun to flow again, though some workers may not be back."""
    cluster, total = run.cluster, "SELECT sum(n) FROM sums"
    before = cluster.query(total)
    cluster.until("records flow", lambda: cluster.query(total) != before)
    time.sleep(random.random())
    for _ in fault(run, cluster.workers[int(random.random() * len(cluster.workers))]):
        pass


def _settle(cluster):
    cluster.catch_up(LANES)
    cluster.wait_for_the_fill()


def _check_records(cluster, traffic, rules):
    _compare("archived records", cluster.query(_ARCHIVE), traffic.archive(rules))
    _compare("mentions", cluster.query(_MENTIONS), traffic.mentions(rules))


def _check(cluster, traffic, rules):
    """Hold the database against the planted truth, and return its sums and daily scores."""
    _settle(cluster)
    _check_records(cluster, traffic, rules)
    poison = [(one.content,) for one in traffic.messages if one.kind == "poison"]
    _compare("rejects", cluster.query("SELECT content FROM rejected_messages"), poison)
    assert not cluster.query("SELECT * FROM polarwatch.gaps"), "Some offsets count as missed."
    sums = {row[:5]: row[5:] for row in cluster.query(_SUMS)}
    assert sums == traffic.sums(rules), "The sums are not those of the mentions."
    export = "export", "--period", "day", "--format", "json"
    scores = json.loads(run_command(cluster.environment, *export))
    counted = sum(n for key, (n, _) in sums.items() if key[3] == "day")
    assert sum(row["n_a"] + row["n_b"] for row in scores) == counted, "Some scores are stale."
    _compare("word counts", cluster.query(_WORD_COUNTS), traffic.word_counts(rules))
    _compare("rates", cluster.query(_RATES), traffic.rates(rules))
    return sums, scores


def _compare(what, stored, expected):
    stored, expected = Counter(map(tuple, stored)), Counter(expected)
    missing, surplus = expected - stored, stored - expected
    if missing or surplus:
        raise AssertionError(
            f"Of {expected.total():,} {what}, {missing.total():,} are missing, and "
            f"{surplus.total():,} others are stored. One is {min(missing or surplus)!s:.200}."
        )
