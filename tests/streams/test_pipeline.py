"""Records through real Kafka, a real worker and a real database."""

import json
from datetime import UTC, datetime, timedelta
from random import Random

import numpy as np
import pytest
from harness import polarwatch, record, wait_for, write_records
from storing import counted_mentions

from polarwatch.inference.backends import Backend
from polarwatch.inference.encoder import encoder_identity, load_encoder
from polarwatch.ingest.filtering import mark_filtered
from polarwatch.ingest.matching import Matcher
from polarwatch.records import MAX_RECORD_BYTES
from polarwatch.storage.settings import save_setting
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Lane
from polarwatch.study import load_study


def talk(count):
    """Short records over two months, with repeats, idle talk, a third channel and deletions."""
    random = Random(count)
    words = ["today", "again", "here", "left", "came", "failed", "helped", "spoke", "waited"]
    keywords = ["police", "healthcare", "police and immigrants", "weather"]
    records = [
        record(
            " ".join([random.choice(keywords), *random.sample(words, 2)]),
            id=str(number),
            time=datetime(2019, 5, 27, tzinfo=UTC) + timedelta(hours=random.randrange(240)),
            source=random.choice(["cnn", "foxnews"] * 4 + ["msnbc"]),
            show=random.choice("ABC"),
        )
        for number in range(count)
    ]
    return records + [one.model_copy(update={"deleted": True}) for one in records[::25]]


def assert_sums_are_of(records, monitor):
    matcher = Matcher(load_study())
    mentions = counted_mentions(records, matcher)
    expected = {}
    for mention, vector in zip(
        mentions, load_encoder().embed([m.model_input for m in mentions]), strict=True
    ):
        day = mention.record.time.date()
        for period in ("day", day), ("month", day.replace(day=1)):
            key = mention.series.keyword, mention.series.side, *period
            expected.setdefault(key, []).append(vector)
    stored = monitor.query(
        "SELECT keyword, side, grain, first_day, n, total FROM sums JOIN series ON id = series_id"
    )
    assert {row[:4]: row.n for row in stored} == {key: len(v) for key, v in expected.items()}
    for row in stored:
        total = np.sum(expected[row[:4]], axis=0, dtype=float)
        np.testing.assert_allclose(row.total, total, atol=1e-5)


def test_export_agrees_with_analyze_and_a_second_ingest_changes_nothing(monitor, tmp_path):
    records = talk(150)
    path = write_records(tmp_path / "talk.jsonl", records)
    monitor.start_worker()
    monitor.run("ingest", path, "--wait")
    monthly = monitor.export("month")
    assert {row["period"] for row in monthly} == {"2019-05", "2019-06"}
    for period in ("month", "rolling30"):
        analyzed = polarwatch("analyze", path, "--period", period, "--format", "json").stdout
        assert monitor.export(period) == [pytest.approx(r, abs=1e-6) for r in json.loads(analyzed)]
    live = "SELECT sp FROM polarwatch.live_sp WHERE grain = 'month' ORDER BY keyword, first_day"
    assert [row.sp for row in monitor.query(live)] == pytest.approx([r["sp"] for r in monthly])

    monitor.send(mark_filtered(reversed(records)))  # as `ingest` has marked them
    monitor.drain()
    assert monitor.export("month") == monthly
    assert_sums_are_of(records, monitor)


def test_worker_killed_mid_batch_loses_nothing_and_counts_nothing_twice(one_monitor):
    monitor, records = one_monitor, talk(600)
    doomed = monitor.start_worker()
    monitor.send(records[:100], Lane.BACKFILL)
    wait_for(lambda: monitor.query("SELECT 1 FROM sums"))
    with monitor.db.transaction():  # hold the next batch between its mentions and its sums
        monitor.db.execute("LOCK TABLE sums IN SHARE MODE")
        monitor.send(records[100:], Lane.BACKFILL)
        blocked = "SELECT 1 FROM pg_locks WHERE relation = 'sums'::regclass AND NOT granted"
        wait_for(lambda: monitor.query(blocked))
        doomed.process.kill()
    monitor.start("worker")
    monitor.start("worker")
    monitor.drain()
    assert_sums_are_of(records, monitor)


def test_worker_finishes_its_batch_when_another_leaves_as_it_stops(one_monitor, capfd):
    monitor, records = one_monitor, [record()]
    workers = [monitor.start_worker() for _ in range(2)]
    with monitor.broker.admin() as admin:
        with monitor.db.transaction():  # hold the batch until the idle worker's rebalance is over
            monitor.db.execute("LOCK TABLE sums IN SHARE MODE")
            monitor.send(records)
            blocked = "SELECT 1 FROM pg_locks WHERE relation = 'sums'::regclass AND NOT granted"
            wait_for(lambda: monitor.query(blocked))
            for worker in workers:
                worker.process.terminate()
            wait_for(lambda: not all(worker.running for worker in workers))
            wait_for(lambda: monitor.broker.has_workers(admin, Lane.LIVE))
        assert [worker.process.wait() for worker in workers] == [0, 0]
    assert "without finishing" not in capfd.readouterr().err
    assert_sums_are_of(records, monitor)


def test_worker_waits_for_a_database_that_drops_its_connections(one_monitor):
    monitor, records = one_monitor, talk(40)
    worker = monitor.start_worker()
    monitor.send(records[:20])
    monitor.drain()
    monitor.query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    monitor.send(records[20:])
    monitor.drain()
    assert worker.running
    assert_sums_are_of(records, monitor)


def test_bad_messages_are_kept_with_their_reasons_and_block_nothing(one_monitor):
    monitor, good = one_monitor, json.loads(record().encode())
    bad = {
        b"police \xff\x00": "not JSON",
        b"": "not JSON",
        b"[" * 100_000: "nested too deeply",
        json.dumps(good | {"time": None}).encode(): "no time",
        json.dumps(good | {"time": "2999-01-01"}).encode(): "is in the future",
        json.dumps(good | {"text": "x" * MAX_RECORD_BYTES}).encode(): "too large",
        json.dumps(good | {"text": "police " * 251}).encode(): "too many mentions",
    }
    assert "not set up" in monitor.run("status", status=1).stdout
    worker = monitor.start_worker()
    with Producer(monitor.broker, Lane.LIVE) as producer:
        for message in [*bad, json.dumps(good | {"text": "the\0police \ud83d"}).encode()]:
            producer.send_bytes(monitor.broker.topic_for("broadcast", Lane.LIVE), "key", message)
    monitor.drain()

    kept = dict(monitor.query("SELECT content, reason FROM rejected_messages"))
    assert kept.keys() == bad.keys()
    assert all(reason in kept[message] for message, reason in bad.items())
    assert monitor.query("SELECT passage FROM mentions") == [("the police",)]
    assert "rejected    7\n" in monitor.run("status").stdout
    wait_for(lambda: monitor.query("SELECT 1 FROM polarwatch.scores WHERE n_a = 1"))

    process = worker.process
    worker.stop()
    assert process.returncode == 0
    assert "No worker is running" in monitor.run("status", status=1).stdout
    save_setting(monitor.db, "encoder", encoder_identity(Backend.OPENVINO))  # on any machine
    refusal = monitor.run("worker", "--backend", "torch", status=1).stderr
    assert "was filled by the encoder" in refusal
