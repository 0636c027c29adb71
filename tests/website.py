"""A web server on this machine, whose pages a test can change, and which it can stop and start."""

import hashlib
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Page:
    body: bytes = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


class Website:
    """A page is bytes, a Page, or a function that writes the whole answer to a file."""

    def __init__(self, pages=None):
        self.pages = dict(pages or {})
        self.requests = []  # the path, the headers and the status
        self.connections = 0
        self.port = 0

    def url(self, path="/"):
        return f"http://127.0.0.1:{self.port}{path}"

    def start(self):
        site = self

        class Handler(BaseHTTPRequestHandler):
            def handle(self):
                site.connections += 1
                with suppress(ConnectionError):
                    super().handle()

            def do_GET(self):
                page = site.pages.get(self.path, Page(status=404))
                if callable(page):
                    return page(self.wfile)
                page = Page(page) if isinstance(page, bytes) else page
                tag = f'"{hashlib.sha1(page.body).hexdigest()}"'
                if page.status == 200 and self.headers["If-None-Match"] == tag:
                    page = Page(status=304)
                site.requests.append((self.path, self.headers, page.status))
                self.send_response(page.status)
                for header in ({"ETag": tag} | page.headers).items():
                    self.send_header(*header)
                self.end_headers()
                return self.wfile.write(page.body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
