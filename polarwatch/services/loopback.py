"""Servers that only this machine may reach."""

import socket
from http import HTTPStatus
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from http.server import BaseHTTPRequestHandler

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def reject_foreign_host(request: "BaseHTTPRequestHandler") -> bool:
    """Answer 403 unless the Host header is local, as a guard against DNS rebinding."""
    foreign = request.headers.get("Host", "").partition(":")[0] not in (LOOPBACK, "localhost")
    if foreign:
        request.send_error(HTTPStatus.FORBIDDEN, "Foreign Host header")
    return foreign
