"""Scripted servers on this machine, which stand in for the live feeds' services."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve


@dataclass
class Answer:
    """What one connection gets. It then ends `well`, is `cut` off, or stays `silent`."""

    parts: list[bytes] = field(default_factory=list)
    ending: str = "well"
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Service:
    script: list[Answer]
    url: str = ""
    queries: list[dict[str, str]] = field(default_factory=list)
    tokens: set[str] = field(default_factory=set)
    rules: list[dict[str, str]] = field(default_factory=list)  # X's
    usernames: dict[str, str] = field(default_factory=dict)  # X's, by account number
    closing: threading.Event = field(default_factory=threading.Event)

    def answer(self, path):
        self.queries.append(dict(parse_qsl(urlsplit(path).query)))
        return self.script.pop(0) if self.script else Answer(status=503)


@contextmanager
def _running(server, service):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield service
    finally:
        service.closing.set()
        server.shutdown()


def websocket_service(*script):
    service = Service(list(script))

    def greet(connection, request):
        connection.answer = answer = service.answer(request.path)
        if answer.status == 200:
            return None
        response = connection.respond(answer.status, "no")
        response.headers.update(answer.headers)
        return response

    def talk(connection):
        with suppress(ConnectionClosed):
            for part in connection.answer.parts:
                connection.send(part, text=True)
            if connection.answer.ending == "silent":
                connection.recv()
            elif connection.answer.ending == "cut":
                connection.socket.shutdown(1)

    server = serve(talk, "127.0.0.1", 0, process_request=greet, close_timeout=1)
    service.url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}/subscribe"
    return _running(server, service)


@contextmanager
def http_service(*script):
    service = Service(list(script))

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            service.tokens.add(self.headers["Authorization"])
            if (url := urlsplit(self.path)).path.endswith("/users"):
                asked = dict(parse_qsl(url.query))["ids"].split(",")
                users = [{"id": n, "username": service.usernames.get(n)} for n in asked]
                return self.give_json({"data": [user for user in users if user["username"]]})
            if "/rules" not in self.path:
                return self.give(service.answer(self.path))
            first = int(self.path.partition("pagination_token=")[2] or 0)
            meta = {"next_token": str(first + 2)} if service.rules[first + 2 :] else {}
            return self.give_json({"data": service.rules[first : first + 2], "meta": meta})

        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            deleted = asked.get("delete", {}).get("ids", [])
            service.rules = [rule for rule in service.rules if rule["id"] not in deleted]
            service.rules += [rule | {"id": rule["value"]} for rule in asked.get("add", [])]
            self.give_json({"meta": {}})

        def give_json(self, body):
            self.give(Answer([json.dumps(body).encode()]))

        def give(self, answer):
            self.send_response(answer.status)
            for header in (answer.headers | {"Transfer-Encoding": "chunked"}).items():
                self.send_header(*header)
            self.send_header("Connection", "close")
            self.end_headers()
            with suppress(ConnectionError):
                for part in [*answer.parts, *[b""] * (answer.ending == "well")]:
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
            if answer.ending == "silent":
                service.closing.wait()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        service.url = f"http://127.0.0.1:{server.server_port}/stream"
        with _running(server, service):
            yield service
