"""Serves the page on loopback."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import psycopg

from polarwatch.folders import write_private
from polarwatch.records import InputError
from polarwatch.report.assets import content_security_policy, plotly_js
from polarwatch.report.page import REFRESH_S, render_page
from polarwatch.services.loopback import LOOPBACK, reject_foreign_host
from polarwatch.settings import read_settings
from polarwatch.storage.database import open_database


@contextmanager
def serve_page(database_url: str, port: int) -> Iterator[str]:
    """Serve from a thread while the block runs, and yield the page's address.

    The address holds a token, because every user of the machine can reach loopback.
    """
    token = _token()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if reject_foreign_host(self):
                return
            address = urlsplit(self.path)
            given, _, name = address.path.removeprefix("/").partition("/")
            if not secrets.compare_digest(given.encode(), token.encode()):
                self.send_error(HTTPStatus.FORBIDDEN, "Open the address that polarwatch printed")
                return
            match name:
                case "":
                    try:
                        with open_database(database_url) as db:
                            page = render_page(db, dict(parse_qsl(address.query)))
                    except (InputError, psycopg.OperationalError):
                        self._send_unavailable()
                    else:
                        self._send("text/html", page, "no-store")
                case "plotly.js":
                    self._send("text/javascript", plotly_js(), "max-age=86400")
                case _:
                    self.send_error(HTTPStatus.NOT_FOUND)

        def _send(self, kind: str, text: str, caching: str) -> None:
            policy = f"{content_security_policy(live=True)}; frame-ancestors 'none'"
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Cache-Control", caching)
            self.send_header("Content-Security-Policy", policy)
            self.send_header("X-Content-Type-Options", "nosniff")
            with suppress(ConnectionError):  # the browser closed the connection
                self.end_headers()
                self.wfile.write(text.encode())

        def _send_unavailable(self) -> None:
            self.send_response(HTTPStatus.SERVICE_UNAVAILABLE)
            self.send_header("Content-Type", "text/plain")
            self.send_header("Refresh", str(REFRESH_S))
            self.end_headers()
            self.wfile.write(b"The database is down, or not set up. This page will try again.")

        def log_message(self, *_: object) -> None:
            pass

    try:
        server = ThreadingHTTPServer((LOOPBACK, port), Handler)
    except OSError as error:
        raise InputError(f"Cannot serve on port {port}: {error.strerror}. Pass --port.") from None
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}/{token}/"
        finally:
            server.shutdown()


def _token() -> str:
    """It is kept in the data folder, so that a bookmark with a fixed port outlasts a restart."""
    if not (file := read_settings().home / "page.token").exists():
        write_private(file, secrets.token_urlsafe(24))
    return file.read_text().strip()
