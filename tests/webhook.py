"""A loopback server that receives notifications."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextmanager
def webhook():
    """Yield a server with a `url`, the `status` that it answers with, and what it `accepted`.

    It answers 400 to the message that it `refuses`.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = 400 if body["message"] == server.refuses else server.status
            if status == 200:
                server.accepted.append(body | {"at": time.monotonic()})
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"json://user:hunter2@127.0.0.1:{server.server_port}/secret-path"
        server.status, server.accepted, server.refuses = 200, [], None
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
