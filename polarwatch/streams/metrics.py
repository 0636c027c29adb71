"""A worker's Prometheus metrics, and the server for them and for its health."""

import errno
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer

from prometheus_client import Counter, Gauge, Histogram, MetricsHandler

from polarwatch.records import InputError
from polarwatch.services.loopback import LOOPBACK, reject_foreign_host

PORTS_TRIED = 32  # upward from the one asked for, so that workers can share a machine
HEARTBEAT_TIMEOUT_S = 15  # as in the view polarwatch.workers

MESSAGES = Counter("polarwatch_messages", "Messages handled and acked.", ["lane"])
MENTIONS = Counter("polarwatch_mentions_embedded", "Mentions put through the encoder.", ["lane"])
REJECTS = Counter("polarwatch_rejects", "Messages that gave no record.")
BATCH_SECONDS = Histogram("polarwatch_batch_seconds", "The time to handle a batch.", ["lane"])
WAITING = Gauge("polarwatch_waiting_messages", "Messages that Kafka holds for a lane.", ["lane"])
MISSED = Gauge("polarwatch_missed_messages", "Messages that Kafka dropped unread.", ["lane"])
HEARTBEAT = Gauge("polarwatch_heartbeat_timestamp_seconds", "The time of the last heartbeat.")

log = logging.getLogger(__name__)


class _Handler(MetricsHandler):
    server: ThreadingHTTPServer
    timeout = 10

    def do_GET(self) -> None:
        if self.server.server_address[0] == LOOPBACK and reject_foreign_host(self):
            return
        match self.path.partition("?")[0]:
            case "/metrics":
                super().do_GET()
            case "/ready" if not _is_ready():
                self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, "No heartbeat")
            case "/ready" | "/health":
                self.send_response(HTTPStatus.OK)
                self.end_headers()
            case _:
                self.send_error(HTTPStatus.NOT_FOUND)


def _is_ready() -> bool:
    [metric] = HEARTBEAT.collect()
    return time.time() - metric.samples[0].value < HEARTBEAT_TIMEOUT_S


@contextmanager
def serve_metrics(address: str) -> Iterator[None]:
    """Serve from a thread while the block runs, at HOST:PORT or else the next free port."""
    with _listen(address) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        log.info("Metrics are at http://%s:%d/metrics", *server.server_address[:2])
        try:
            yield
        finally:
            server.shutdown()


def _listen(address: str) -> ThreadingHTTPServer:
    host, _, first = address.rpartition(":")
    if not (first.isdecimal() and int(first) <= 2**16 - PORTS_TRIED):
        raise InputError(f"--metrics must be HOST:PORT, such as {LOOPBACK}:9464.")
    for port in range(int(first), int(first) + PORTS_TRIED):
        try:
            return ThreadingHTTPServer((host or LOOPBACK, port), _Handler)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise InputError(f"Cannot serve metrics on {address}: {error.strerror}.") from None
    raise InputError(f"The {PORTS_TRIED} ports from {address} up are all taken. Pass --metrics.")
