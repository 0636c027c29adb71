"""`demo` and `up`, with private services of their own."""

import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import psutil
import pytest
from harness import POLARWATCH, polarwatch, record, wait_for, write_records

from polarwatch.services.running import running_addresses

pytestmark = pytest.mark.slow


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Start a monitor in a data folder of its own, and wait until `status` says it is ready."""
    monkeypatch.setenv("POLARWATCH_HOME", str(tmp_path / "my dätä"))
    started = []

    def start(*arguments):
        monitor = subprocess.Popen([*POLARWATCH, *arguments], stdout=subprocess.PIPE, text=True)
        started.append(monitor)
        page = monitor.stdout.readline().split()[-1]
        wait_until_ready(monitor)
        return monitor, page

    yield start
    for monitor in started:
        monitor.terminate()
        monitor.communicate()


def wait_until_ready(monitor):
    def ready():
        time.sleep(1)  # `status` would take the processor from the start that it waits for
        assert monitor.poll() is None
        return not polarwatch("status", status=None).returncode

    wait_for(ready)


def family(monitor):
    return psutil.Process(monitor.pid).children(recursive=True)


def all_gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


def kafka_answers(port, password):
    """Whether a listener describes its quorum, as brokers and controllers both can."""
    with socket.create_connection(("127.0.0.1", port)) as kafka, kafka.makefile("rb") as answers:

        def ask(api, version, body):
            request = struct.pack(">hhih", api, version, 0, 0) + body
            with suppress(ConnectionError):
                kafka.sendall(struct.pack(">i", len(request)) + request)
                return answers.read(int.from_bytes(answers.read(4)))
            return b""

        if password:
            login = f"\0polarwatch\0{password}".encode()
            ask(17, 1, b"\0\5PLAIN")  # SaslHandshake
            ask(36, 0, struct.pack(">i", len(login)) + login)  # SaslAuthenticate
        quorum = b"\0\2\x13__cluster_metadata\2" + bytes(7)
        return b"__cluster_metadata" in ask(55, 0, quorum)  # DescribeQuorum


def test_demo_shows_synthetic_scores_on_loopback_and_stops_on_ctrl_c(start, tmp_path):
    demo, page = start("demo", "--no-regard")
    wait_for(lambda: "harbor-news" in polarwatch("export").stdout)
    shown = httpx.get(page, timeout=60, trust_env=False).text
    assert "harbor-news" in shown
    assert "synthetic" in shown.lower()
    assert httpx.get(page, headers={"Host": "other.example"}, trust_env=False).status_code == 403

    children = family(demo)
    listening = [
        connection.laddr.ip
        for connection in psutil.net_connections()
        if connection.status == "LISTEN" and connection.pid in {p.pid for p in [demo, *children]}
    ]
    assert len(listening) == 5  # Kafka's two, PostgreSQL, the page and the metrics
    assert {ip.removeprefix("::ffff:") for ip in listening} == {"127.0.0.1"}
    password = tmp_path / "my dätä/demo/postgresql.password"
    assert password.stat().st_mode & 0o777 == 0o600

    demo.send_signal(signal.SIGINT)
    assert demo.wait() == 0
    wait_for(lambda: all_gone(children))
    assert "not running" in polarwatch("status", status=1).stderr


def test_up_restarts_what_dies_and_recovers_from_being_killed_itself(start, tmp_path):
    def ingest(text, source, *options):
        path = write_records(tmp_path / "one.jsonl", [record(text, id=text, source=source)])
        said = polarwatch("ingest", path, "--wait", *options).stderr
        assert "1 matched" in said
        assert "password" not in said

    def child(argument):
        [found] = [one for one in psutil.Process(up.pid).children() if argument in one.cmdline()]
        return found

    up, _ = start("up", "--no-regard", "--keyword", "taxes", "--sides", "a,b")
    ingest("taxes rose", "a")
    address = running_addresses()["broker"]
    password_file = tmp_path / "my dätä/services/kafka.password"
    password, status = password_file.read_text(), polarwatch("status").stdout
    assert address in status
    assert f"as the user polarwatch, with the password in {password_file}" in status
    assert password not in status + str(
        [one.cmdline() for one in psutil.Process(up.pid).children()]
    )
    ports = [one.laddr.port for one in child("kafka.Kafka").net_connections() if not one.raddr]
    assert len(ports) == 2  # the controller's too
    for port in ports:
        assert kafka_answers(port, password)
        assert not kafka_answers(port, "wrong")
        assert not kafka_answers(port, None)
    assert "already running" in polarwatch("up", status=1).stderr

    killed = [child("kafka.Kafka"), child("-D"), child("worker")]
    for process in killed:
        process.kill()
    wait_for(lambda: not any(process.is_running() for process in killed))
    wait_until_ready(up)
    ingest("taxes doubled", "a", "--broker", address.replace("127.0.0.1", "localhost"))

    children = family(up)
    up.kill()
    up.wait()
    assert running_addresses() == {}
    up, _ = start("up", "--no-regard")  # at once, while the old servers are still stopping
    wait_for(lambda: all_gone(children))
    ingest("taxes fell", "b")
    exported = polarwatch("export", "--format", "csv").stdout.splitlines()
    assert (
        exported[0] == "keyword,medium,period,side_a,side_b,n_a,n_b,sp,divergence,low,high,p_value,"
        "units_a,units_b,rate_a,rate_b,separation,unit_kind"
    )
    assert exported[1].startswith("taxes,broadcast,2019-06,a,b,2,1,0.")
    assert exported[1].endswith(",,,,,1,1,5000.0,5000.0,,hours")

    children = family(up)
    up.send_signal(signal.SIGINT)
    assert up.wait() == 0
    wait_for(lambda: all_gone(children))
    logs = tmp_path / "my dätä/services"
    assert (logs / "postgresql.log").read_text().endswith("database system is shut down\n")
    assert (logs / "kafka/.kafka_cleanshutdown").exists()
    files = [one for one in logs.rglob("*") if one.is_file() and "postgresql" not in one.parts]
    holders = {
        one.name: one.stat().st_mode & 0o777
        for one in files
        if password.encode() in one.read_bytes()
    }
    assert holders == {"kafka.password": 0o600, "kafka.properties": 0o600}


def test_windows_gets_a_plain_message():
    as_on_windows = (
        "import sys; sys.modules['fcntl'] = None; from polarwatch.cli import main; "
        "sys.platform = 'win32'; main()"
    )
    done = subprocess.run([sys.executable, "-c", as_on_windows, "up"], capture_output=True)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(b"polarwatch does not run on Windows")


def test_help_imports_nothing_heavy():
    heavy = "{'torch', 'openvino', 'scipy', 'faust', 'kafka', 'pandas', 'numpy'}"
    check = f"import sys, polarwatch.cli; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "[]\n"
