"""The Compose files, as Compose itself reads them. That needs no Docker engine."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from polarwatch.alerts.grafana.rules import rules
from polarwatch.ingest import synthetic
from polarwatch.storage.database import connect, migrate
from polarwatch.storage.health import save_heartbeat
from polarwatch.study import load_study

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
DEMO = "-f", "docker/compose.demo.yaml"


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "docker", tmp_path / "docker", ignore=shutil.ignore_patterns("*.env"))
    shutil.copy(ROOT / "Makefile", tmp_path)
    return tmp_path


@pytest.fixture
def compose(checkout):
    program = [os.environ.get("POLARWATCH_TEST_COMPOSE") or shutil.which("docker-compose")]
    if not program[0]:
        program = ["docker", "compose"]
        if not shutil.which("docker") or subprocess.run([*program, "version"]).returncode:
            pytest.skip("Docker Compose is not installed, nor named by POLARWATCH_TEST_COMPOSE")

    def config(*options):
        command = [*program, "-f", "docker/compose.yaml", *options, "config", "--format", "json"]
        bare = {name: os.environ[name] for name in ("HOME", "PATH") if name in os.environ}
        done = subprocess.run(command, cwd=checkout, env=bare, capture_output=True, text=True)
        return done.stderr if done.returncode else json.loads(done.stdout)

    return config


def make_secrets(checkout, *more):
    subprocess.run(["make", "--silent", "docker/.env"], cwd=checkout, check=True)
    file = checkout / "docker/.env"
    file.write_text(file.read_text() + "".join(f"{line}\n" for line in more))
    return dict(line.split("=") for line in file.read_text().splitlines())


def test_secrets_are_made_once_and_for_the_user_alone(checkout):
    secrets = make_secrets(checkout)
    assert [len(bytes.fromhex(secret)) for secret in set(secrets.values())] == [24] * 4
    assert (checkout / "docker/.env").stat().st_mode & 0o777 == 0o600
    assert make_secrets(checkout) == secrets


def test_nothing_starts_without_secrets(compose):
    assert "run make docker-up" in compose()


def test_services_are_pinned_watched_and_closed_to_the_network(checkout, compose):
    secrets = make_secrets(checkout, "WORKERS=3", "POLARWATCH_THREADS=2")
    assert compose()["services"].keys() == {"kafka", "database", "setup", "worker", "grafana"}
    services = compose("--profile", "*")["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [(port["host_ip"], port["published"]) for port in ports] == [("127.0.0.1", "3000")]
    for name, service in services.items():
        assert "build" in service or service["image"].partition(":")[2].count(".") == 2
        assert service["restart"] == ("no" if name == "setup" else "unless-stopped")
    for name in ("kafka", "database", "worker", "grafana"):
        assert services[name]["healthcheck"]["test"]
        assert services[name]["volumes"][0]["type"] == "volume"
    assert services["worker"]["scale"] == 3
    assert services["worker"]["environment"]["POLARWATCH_THREADS"] == "2"
    assert secrets["DATABASE_PASSWORD"] not in json.dumps(services["grafana"])


def test_kafka_flushes_and_wants_the_password_that_its_clients_have(checkout, compose):
    password = make_secrets(checkout)["DATABASE_PASSWORD"]
    services = compose("--profile", "*")["services"]
    kafka = services["kafka"]["environment"]
    assert kafka["KAFKA_LOG_FLUSH_INTERVAL_MESSAGES"] == "1"
    assert kafka["KAFKA_LISTENER_SECURITY_PROTOCOL_MAP"].startswith("CLIENTS:SASL_PLAINTEXT,")
    login = kafka["KAFKA_LISTENER_NAME_CLIENTS_PLAIN_SASL_JAAS_CONFIG"]
    assert login.endswith(f' user_polarwatch="{password}";')
    for name in ("worker", "bluesky", "third-eye", "x"):
        assert services[name]["environment"]["POLARWATCH_KAFKA_PASSWORD"] == password


def test_the_smoke_test_expects_every_alert_rule():
    expected = f"rules[]] | length == {len(rules(with_contact=False))} "
    assert expected in (ROOT / "docker/smoke-test").read_text()


def test_the_demo_shares_no_data_feed_or_contact_with_the_real_monitor(checkout, compose):
    hooks = "POLARWATCH_NOTIFY=json://hook", "POLARWATCH_GRAFANA_CONTACT=https://hook"
    make_secrets(checkout, "COMPOSE_PROFILES=x", "STUDY=/mine.toml", *hooks)
    real, demo = compose(), compose(*DEMO)
    assert demo["services"].keys() ^ real["services"].keys() == {"x", "demo"}
    assert all(demo["volumes"][name] != volume for name, volume in real["volumes"].items())
    assert "//hook" not in json.dumps([demo["services"][name] for name in ("worker", "setup")])
    [study] = [one for one in demo["services"]["worker"]["volumes"] if one["type"] == "bind"]
    assert load_study(Path(study["source"])) == synthetic.STUDY


def test_the_gpu_override_gives_tensorrt_and_one_gpu_to_the_workers_alone(checkout, compose):
    make_secrets(checkout, "GPU=1", "WORKERS=2")
    plain, on_gpu = compose()["services"], compose("-f", "docker/compose.gpu.yaml")["services"]
    assert [name for name in plain if plain[name] != on_gpu[name]] == ["worker"]
    worker = on_gpu["worker"]
    assert (worker["scale"], worker["build"]["args"]) == (2, {"EXTRA": "gpu"})
    assert worker["deploy"]["resources"]["reservations"]["devices"] == [
        {"driver": "nvidia", "device_ids": ["1"], "capabilities": ["gpu"]}
    ]


def test_a_container_is_healthy_only_by_its_own_worker(one_database_url):
    command = [sys.executable, ROOT / "docker/healthcheck.py"]
    environment = {"POLARWATCH_DATABASE": one_database_url}
    with connect(one_database_url) as db:
        migrate(db)
        for host, status in (("another", 1), (socket.gethostname(), 0)):
            save_heartbeat(db, f"{host}:7", "torch")
            assert subprocess.run(command, env=environment).returncode == status
