"""Serves the live page, at an address that outlasts a restart."""

import logging
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from waitress import create_server, wasyncore

from polarwatch.folders import write_private
from polarwatch.records import InputError
from polarwatch.report.app import Tokens, Watch, create_app
from polarwatch.services.loopback import LOOPBACK
from polarwatch.settings import read_settings

MAX_REQUEST_BYTES = 2**15  # for the headers, and as many for the body


@dataclass(frozen=True)
class Addresses:
    """Each holds its token, as every user of the machine can reach even loopback."""

    owner: str
    reader: str


@contextmanager
def serve_page(
    database_url: str, watch: Watch, port: int = 0, listen: str | None = None
) -> Iterator[Addresses]:
    """Serve from a thread while the block runs. With `listen`, any host name is answered."""
    home = read_settings().home
    tokens = Tokens(_token(home / "page.token"), _token(home / "page-reader.token"))
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a waiting request is no news
    listener, channels = _bind(listen or LOOPBACK, port, home / "page.port"), dict[int, Any]()
    server = create_server(
        create_app(database_url, tokens, watch, any_host=bool(listen)),
        map=channels,
        sockets=[listener],
        max_request_header_size=MAX_REQUEST_BYTES,
        max_request_body_size=MAX_REQUEST_BYTES,
        clear_untrusted_proxy_headers=False,  # the only one read can just make the cookie stricter
    )
    host, port = listener.getsockname()[:2]
    host = (
        socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    )
    root = f"http://{host}:{port}/?token="
    (thread := threading.Thread(target=server.run, daemon=True)).start()
    try:
        yield Addresses(root + tokens.owner, root + tokens.reader)
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))  # in its own thread
        thread.join()


def _bind(host: str, port: int, last_port: Path) -> socket.socket:
    """With no port given, the last one if it is free, and otherwise any."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if not port:
        with suppress(OSError, ValueError, OverflowError):
            return socket.create_server((host, int(last_port.read_text())), family=family)
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise InputError(
            f"Cannot serve the page: {getattr(error, 'strerror', error)}. Pass another --port, or "
            "to --listen an address of this machine, without a port."
        ) from None
    write_private(last_port, str(listener.getsockname()[1]))
    return listener


def _token(file: Path) -> str:
    if not (file.exists() and file.read_text().strip()):
        write_private(file, secrets.token_urlsafe(24))
    return file.read_text().strip()
