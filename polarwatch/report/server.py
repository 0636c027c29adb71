"""Serves the page on loopback."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from plotly.offline import get_plotlyjs

from polarwatch.process import LOOPBACK
from polarwatch.records import InputError
from polarwatch.report.page import render_page
from polarwatch.storage.database import open_database


@contextmanager
def serve_page(database_url: str, port: int) -> Iterator[str]:
    """Serve from a thread while the block runs, and yield the page's address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            # A foreign name that resolves to loopback would let that site read the page.
            if self.headers.get("Host", "").partition(":")[0] not in (LOOPBACK, "localhost"):
                self.send_error(HTTPStatus.FORBIDDEN, "Foreign Host header")
                return
            match urlsplit(self.path).path:
                case "/":
                    try:
                        with open_database(database_url) as db:
                            self._send("text/html", render_page(db), "no-store")
                    except InputError:
                        self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, "The database is down")
                case "/plotly.js":
                    self._send("text/javascript", get_plotlyjs(), "max-age=86400")
                case _:
                    self.send_error(HTTPStatus.NOT_FOUND)

        def _send(self, kind: str, text: str, caching: str) -> None:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Cache-Control", caching)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_: object) -> None:
            pass

    try:
        server = ThreadingHTTPServer((LOOPBACK, port), Handler)
    except OSError as error:
        raise InputError(f"Cannot serve on port {port}: {error.strerror}. Pass --port.") from None
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}/"
        finally:
            server.shutdown()
