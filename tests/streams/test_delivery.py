"""What Kafka keeps and workers read, and what `ingest --wait` and `up` say when they do not."""

import asyncio
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
from aiokafka import AIOKafkaProducer
from harness import POLARWATCH, record, wait_for, write_records
from kafka import TopicPartition
from kafka.admin import ConfigResource

from polarwatch.services.process import Child
from polarwatch.storage.database import is_set_up, migrate
from polarwatch.storage.ingest_losses import begin_delivery, losses
from polarwatch.storage.offsets import OffsetRange, Partition, record_missed, record_read
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Broker, Lane

TESTS = Path(__file__).parents[1]
STAND_IN = {
    "FAULTS_MUTATION": "",
    "PYTHONPATH": os.pathsep.join([str(TESTS.parent), str(TESTS)]),
}


def start_worker(monitor):
    """One with hashes for models, which starts sooner."""
    command = [sys.executable, "-m", "faults.worker", "worker"]
    worker = Child("worker", command, environment=monitor.environment | STAND_IN)
    monitor.callback(worker.stop)
    worker.start()
    wait_for(lambda: is_set_up(monitor.db) or not worker.running)
    assert worker.running


def talk(name, number, **fields):
    return [record(f"police {name} {n}", id=f"{name}{n}", **fields) for n in range(number)]


def test_old_kafka_topics_get_short_segments_and_keep_settings_of_their_own(broker):
    old = Broker(broker.servers, f"{broker.namespace}-old")
    captions, posts = old.topics(Lane.LIVE)
    [new] = old.topics(Lane.REGARD)
    own = {"segment.ms": "86400000", "retention.ms": "2592000000"}

    def hours(topic):
        asked = [ConfigResource("TOPIC", topic, dict.fromkeys(own))]
        settings = admin.describe_configs(asked, config_filter="all")["topic"][topic]
        return [int(settings[name]["value"]) / 3_600_000 for name in own]

    with broker.admin() as admin:
        admin.create_topics({captions: {"configs": own}, posts: {}}, wait_for_metadata=True)
        old.create_topics()
        wait_for(lambda: hours(posts) == hours(new) == [4, 7 * 24], seconds=30)
        assert hours(captions) == [24, 30 * 24]


def test_worker_reads_compressed_batches(one_monitor):
    monitor, codecs = one_monitor, ["gzip", "lz4", "snappy", "zstd"]
    topic = monitor.broker.topic_for("broadcast", Lane.LIVE)

    async def send(codec):
        options = monitor.broker.client_options | {"compression_type": codec}
        async with AIOKafkaProducer(**options) as producer:
            batch = producer.create_batch()
            for one in talk(codec, 20, show=codec):
                batch.append(key=None, value=one.encode(), timestamp=None)
            await (await producer.send_batch(batch, topic, partition=0))

    for codec in codecs:
        asyncio.run(send(codec))
    start_worker(monitor)
    monitor.drain()
    stored = monitor.query("SELECT show, count(*) FROM mentions GROUP BY 1 ORDER BY 1")
    assert stored == [(codec, 20) for codec in codecs]


@pytest.mark.parametrize("has_database", [True, False])
def test_waiting_ingest_fails_when_kafka_drops_its_records(one_monitor, tmp_path, has_database):
    monitor, broker = one_monitor, one_monitor.broker
    migrate(monitor.db)
    if not has_database:
        del monitor.environment["POLARWATCH_DATABASE"]
    monitor.send(talk("another's", 3), Lane.BACKFILL)
    path = write_records(tmp_path / "a.jsonl", talk("lost", 20))
    with ThreadPoolExecutor() as pool, broker.admin() as admin:
        ingest = pool.submit(monitor.run, "ingest", path, "--wait", status=1)
        wait_for(lambda: broker.lag(admin, Lane.BACKFILL) == 23)
        partitions = broker.partitions(admin, Lane.BACKFILL)
        admin.delete_records({TopicPartition(p.topic, p.number): p.end for p in partitions})
        assert "Kafka dropped 20 records" in ingest.result().stderr


def test_waiting_ingest_fails_for_its_own_records_that_are_not_stored(one_monitor, tmp_path):
    monitor, broker = one_monitor, one_monitor.broker
    migrate(monitor.db)
    monitor.query("INSERT INTO seals VALUES ('2019-01-01', '2019-01-01', '{}') RETURNING 1")
    monitor.query("INSERT INTO horizons VALUES ('broadcast', 'foxnews', '2020-01-01') RETURNING 1")
    sealed = datetime(2018, 6, 1, tzinfo=UTC)
    files = {
        "good": talk("good", 5),
        "bad": talk("old", 3, time=sealed) + talk("pruned", 2, source="foxnews") + talk("new", 4),
    }
    paths = {name: write_records(tmp_path / f"{name}.jsonl", files[name]) for name in files}

    monitor.send(talk("another's", 7, time=sealed), Lane.BACKFILL)
    delivery = begin_delivery(monitor.db)
    with Producer(broker, Lane.BACKFILL, keeps_offsets=True) as producer:
        producer.send_bytes(broker.topics(Lane.BACKFILL)[0], "key", b"no record")
    with ThreadPoolExecutor() as pool, broker.admin() as admin:
        ingest = pool.submit(monitor.run, "ingest", paths["good"], "--wait")
        wait_for(lambda: broker.lag(admin, Lane.BACKFILL) == 13)
        start_worker(monitor)
        ingest.result()
    monitor.drain()
    assert losses(monitor.db, delivery, producer.offsets) == [
        "A worker rejected 1 record: not JSON. See `rejects list`."
    ]

    said = monitor.run("ingest", paths["bad"], "--wait", status=1).stderr
    assert said.partition("Not everything was stored.\n")[2].splitlines() == [
        "The database refused 3 mentions from cnn (broadcast): its period is sealed.",
        "The database refused 2 mentions from foxnews (broadcast): it may have been deleted.",
    ]
    assert monitor.query("SELECT count(*) FROM mentions") == [(9,)]


def test_missed_messages_are_a_loss_and_another_language_is_none(db):
    delivery = begin_delivery(db)
    delivery.add(record())
    record_missed(db, {"backfill": [Partition("posts", 0, "id", next=10, end=20)]})
    record_read(db, [OffsetRange("posts", 0, 10, 20, None, None)])
    db.execute("INSERT INTO seals VALUES ('2020-01-01', '2020-01-01', '{}')")
    db.execute("INSERT INTO refusals VALUES ('broadcast', 'cnn', 'it is not in English', 5)")
    assert losses(db, delivery, {("posts", 0): [range(10, 20)]}) == []
    [loss] = losses(db, delivery, {("posts", 0): [range(2, 4), range(7, 15)]})
    assert loss.startswith("Kafka dropped 5 records unread")


def test_up_holds_a_worker_that_rejects_everything_until_that_is_allowed(one_monitor, tmp_path):
    monitor, broker, log = one_monitor, one_monitor.broker, tmp_path / "up.log"
    with Producer(broker, Lane.LIVE) as producer:
        for message in [b"no record"] * 3000 + [record().encode()]:
            producer.send_bytes(broker.topics(Lane.LIVE)[0], "key", message)
    environment = monitor.environment | {"POLARWATCH_HOME": str(tmp_path / "home")}
    up = Child("up", [*POLARWATCH, "up"], log, environment=environment)
    monitor.callback(up.stop)
    up.start()

    def waiting():
        with broker.admin() as admin:
            return broker.lag(admin, Lane.LIVE)

    wait_for(lambda: "stays stopped" in log.read_text() or not (up.running and waiting()))
    assert waiting() >= 2001
    assert "polarwatch rejects allow" in monitor.run("status", status=1).stdout
    assert monitor.query("SELECT kind FROM polarwatch.alerts WHERE firing") == [("rejects",)]
    assert log.read_text().count("The worker failed: Nearly all") == 1
    assert "started again" not in log.read_text()

    monitor.run("rejects", "allow")
    monitor.drain()
    assert monitor.query("SELECT passage FROM mentions") == [("the police arrived",)]
    assert monitor.query("SELECT count(*) FROM polarwatch.rejects") == [(3000,)]
