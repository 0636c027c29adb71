"""Missed messages, rejects, metrics and a guarded broker, through the command line."""

import json
import re
import signal
import socket
import subprocess
import time

import httpx
import psutil
import pytest
from harness import Monitor, record, wait_for, write_records
from kafka import TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from polarwatch.records import InputError, Rejected
from polarwatch.services.kafka import private_kafka
from polarwatch.services.loopback import LOOPBACK, free_port
from polarwatch.storage.rejects import insert_rejects
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.security import PREFIX, Security
from polarwatch.streams.kafka.topics import Broker, Lane
from polarwatch.streams.metrics import serve_metrics

PASSWORD = "correct-horse"


def send_and_lose(broker, lane, messages, *, lost):
    """Send to one partition, and delete from it all but the last few, as retention would."""
    topic = broker.topics(lane)[0]
    with Producer(broker, lane) as producer:
        for message in messages:
            producer.send_bytes(topic, "key", message)
    with broker.admin() as admin:
        [used] = [one for one in broker.partitions(admin, lane) if one.end]
        admin.delete_records({TopicPartition(topic, used.number): used.end - len(messages) + lost})


def talk(*ids):
    return [record(f"police {name}", id=name).encode() for name in ids]


def test_what_kafka_dropped_is_missed_and_rejects_are_replayed_and_all_shows_in_metrics(
    one_monitor,
):
    monitor, broker = one_monitor, one_monitor.broker
    for lane in Lane:  # none has ever committed
        left = [] if lane is not Lane.LIVE else [*talk("a"), b"\xff\x1b[2J"]
        send_and_lose(broker, lane, [b"lost"] * 3 + left, lost=3)
    with socket.create_server((LOOPBACK, 0)) as other_worker:
        port = other_worker.getsockname()[1]
        worker = monitor.start_worker("--metrics", f"{LOOPBACK}:{port}")
    monitor.drain()

    worker.process.send_signal(signal.SIGSTOP)
    time.sleep(2)  # for its last fetch to end
    send_and_lose(broker, Lane.LIVE, talk("b", "c", "d"), lost=2)
    worker.process.send_signal(signal.SIGCONT)
    monitor.drain()
    gaps = json.loads(monitor.run("export", "--table=gaps", "--format=json").stdout)
    assert sorted((gap["lane"], gap["first_offset"], gap["messages"]) for gap in gaps) == sorted(
        [(Lane.LIVE, 5, 2), *((lane, 0, 3) for lane in Lane)]
    )
    assert "missed      5 live messages were never read" in monitor.run("status").stdout
    firing = "SELECT subject FROM polarwatch.alerts WHERE kind = 'gap' AND firing ORDER BY 1"
    assert wait_for(lambda: monitor.query(firing)) == [("backfill",), ("live",), ("segments",)]

    early = Rejected("a clock that was slow", "time: in the future", *talk("e"))
    insert_rejects(monitor.db, [early, Rejected("x", "no id", b'{"errors": 1}')])
    table = monitor.run("rejects", "list").stdout
    assert re.search(r"captions, partition \d, offset 4 +not JSON.*\\xff\\x1b\[2J", table)
    assert "No reject has the id 9." in monitor.run("rejects", "replay", 9, status=1).stderr
    assert monitor.run("rejects", "replay").stdout.startswith("1 sent again, 2 still rejected")
    monitor.drain()
    assert monitor.query("SELECT record_id FROM mentions ORDER BY 1") == [("a",), ("d",), ("e",)]
    assert monitor.query("SELECT id FROM polarwatch.rejects ORDER BY 1") == [(1,), (3,)]

    [listening] = [
        one.laddr for one in psutil.Process(worker.process.pid).net_connections() if not one.raddr
    ]
    assert listening.port > port
    with httpx.Client(base_url=f"http://{LOOPBACK}:{listening.port}", trust_env=False) as http:

        def shown(name, **labels):
            families = text_string_to_metric_families(http.get("/metrics").text)
            samples = (sample for family in families for sample in family.samples)
            return [one.value for one in samples if (one.name, one.labels) == (name, labels)]

        wait_for(lambda: shown("polarwatch_missed_messages", lane="live") == [5])
        assert shown("polarwatch_messages_total", lane="live") == [3]
        assert shown("polarwatch_mentions_embedded_total", lane="backfill") == [1]
        assert shown("polarwatch_rejects_total") == [1]
        wait_for(lambda: http.get("/ready").status_code == 200)


def test_worker_without_a_heartbeat_is_healthy_but_not_ready():
    port = free_port()
    with (
        serve_metrics(f":{port}"),
        httpx.Client(base_url=f"http://{LOOPBACK}:{port}", trust_env=False) as http,
    ):
        assert [http.get(path).status_code for path in ("/health", "/ready")] == [200, 503]
        assert http.get("/metrics", headers={"Host": "other.example"}).status_code == 403
    with pytest.raises(InputError, match="HOST:PORT"), serve_metrics("localhost"):
        pass


@pytest.fixture
def guarded_kafka(tmp_path):
    """The address of a broker that wants TLS and a password, and its certificate."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=kafka -addext"
    names = f"subjectAltName=IP:{LOOPBACK}"
    subprocess.run([*request.split(), names, "-keyout", key, "-out", certificate], check=True)
    (tmp_path / "both.pem").write_text(key.read_text() + certificate.read_text())
    kafka, address = private_kafka(tmp_path)
    with (tmp_path / "kafka.properties").open("a") as settings:
        settings.write(
            "listener.security.protocol.map=PLAINTEXT:SASL_SSL,CONTROLLER:PLAINTEXT\n"
            "inter.broker.listener.name=PLAINTEXT\n"
            "ssl.keystore.type=PEM\nssl.keystore.location=both.pem\n"
            "ssl.truststore.type=PEM\nssl.truststore.location=certificate.pem\n"
            "sasl.enabled.mechanisms=PLAIN\nsasl.mechanism.inter.broker.protocol=PLAIN\n"
            "listener.name.plaintext.ssl.client.auth=required\n"
            "listener.name.plaintext.plain.sasl.jaas.config="
            "org.apache.kafka.common.security.plain.PlainLoginModule required "
            f'username="ann" password="{PASSWORD}" user_ann="{PASSWORD}";\n'
        )
    kafka.start()
    try:
        kafka.wait_until_ready()
        yield address, {"CA": certificate, "CERTIFICATE": certificate, "KEY": key}
    finally:
        kafka.stop()


@pytest.mark.slow
def test_every_client_reaches_a_guarded_broker_and_wrong_settings_are_named(
    guarded_kafka, one_database_url, tmp_path, monkeypatch, capfd
):
    address, files = guarded_kafka
    for name, value in (files | {"USER": "ann", "PASSWORD": PASSWORD}).items():
        monkeypatch.setenv(PREFIX + name, str(value))
    with Monitor(Broker(address, "guarded"), one_database_url, tmp_path) as monitor:
        monitor.start_worker()
        monitor.run("ingest", write_records(tmp_path / "a.jsonl", [record()]), "--wait")
        assert monitor.query("SELECT passage FROM mentions") == [("the police arrived",)]
        assert PASSWORD not in repr(monitor.broker) + "".join(capfd.readouterr())

        monkeypatch.setenv(PREFIX + "PASSWORD", "wrong-horse")
        refusal = monitor.run("worker", status=1).stderr
        assert "refused the user 'ann'" in refusal
        assert "horse" not in refusal
        assert "Traceback" not in refusal
        monkeypatch.delenv(PREFIX + "CA")
        assert "Cannot trust Kafka" in monitor.run("status", status=1).stdout


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, "PLAINTEXT"),
        ({"TLS": "1"}, "SSL"),
        ({"USER": "ann", "PASSWORD": "x"}, "SASL_SSL"),
        ({"USER": "ann", "PASSWORD": "x", "TLS": "0"}, "SASL_PLAINTEXT"),
    ],
)
def test_password_goes_in_the_clear_only_if_asked(given, expected, monkeypatch):
    for name, value in given.items():
        monkeypatch.setenv(PREFIX + name, value)
    assert Security.from_environment().client_options["security_protocol"] == expected


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("USER", "ann", "needs POLARWATCH_KAFKA_PASSWORD"),
        ("USERNAME", "ann", "is not one of"),
        ("MECHANISM", "kerberos", "SCRAM-SHA-512"),
        ("TLS", "maybe", "1 or 0"),
        ("CA", "missing.pem", "No such file"),
        ("CERTIFICATE", __file__, "as PEM"),
    ],
)
def test_bad_security_setting_is_named(name, value, cause, monkeypatch):
    monkeypatch.setenv(PREFIX + name, value)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        Security.from_environment()
