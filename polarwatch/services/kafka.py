"""A private Apache Kafka: one node in KRaft mode."""

import base64
import secrets
import socket
import subprocess
import uuid
from pathlib import Path

from polarwatch.folders import write_private
from polarwatch.records import InputError
from polarwatch.services.downloads import java, kafka_classpath
from polarwatch.services.loopback import LOOPBACK, free_port
from polarwatch.services.process import Child

USER = "polarwatch"
PASSWORD_FILE = "kafka.password"  # in the folder that `private_kafka` is given

# One node is never the bottleneck, so leave the processor and the memory to inference.
_JAVA_OPTIONS = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


def private_kafka(folder: Path) -> tuple[Child, str]:
    """The broker, not yet started, and its address. Its data is created on first use.

    Clients log in as USER by SASL PLAIN, with a password that is also created on first use.
    """
    data, config = folder / "kafka", folder / "kafka.properties"
    port, controller = free_port(), f"{LOOPBACK}:{free_port()}"
    if not (folder / PASSWORD_FILE).exists():
        write_private(folder / PASSWORD_FILE, secrets.token_hex(24))
    password = read_password(folder / PASSWORD_FILE)
    login = (
        "org.apache.kafka.common.security.plain.PlainLoginModule required "
        f'username="{USER}" password="{password}" user_{USER}="{password}";'
    )
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{controller}",
        "listener.security.protocol.map": "PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
        "listener.name.plaintext.plain.sasl.jaas.config": login,
        "listener.name.controller.plain.sasl.jaas.config": login,
        "sasl.enabled.mechanisms": "PLAIN",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "sasl.mechanism.controller.protocol": "PLAIN",
        "inter.broker.listener.name": "PLAINTEXT",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{controller}",
        "log.dirs": data.name,
        "auto.create.topics.enable": "false",
        "log.flush.interval.messages": 1,  # with no replica, only flushed data survives a power cut
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
    }
    write_private(config, "".join(f"{name}={value}\n" for name, value in settings.items()))
    run: list[str | Path] = [java(), *_JAVA_OPTIONS, "-cp", kafka_classpath()]
    run.append("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
    if not (data / "meta.properties").exists():
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        done = subprocess.run(
            [*run, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", config],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise InputError(f"Could not create Kafka's data in {data}: {done.stderr}")

    def ready() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    # Kafka's settings file has no safe way to hold any path, so `log.dirs` is relative.
    broker = Child("Kafka", [*run, "kafka.Kafka", config], folder / "kafka.log", ready, cwd=folder)
    return broker, f"{LOOPBACK}:{port}"


def read_password(file: Path) -> str:
    password = file.read_text().strip()
    if not (password.isascii() and password.isalnum()):  # Kafka's settings would need escapes
        raise InputError(f"{file} must hold only letters and digits. Delete it to get a new one.")
    return password
