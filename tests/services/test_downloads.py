"""Fetching Kafka, Java and PostgreSQL where the only way out is a proxy that refuses."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from polarwatch.services.downloads import java, kafka_classpath, postgresql_programs

pytestmark = pytest.mark.slow

FETCH = """
import sys
from polarwatch.records import InputError
from polarwatch.services import downloads
for name in sys.argv[1:]:
    try:
        print(getattr(downloads, name)())
    except InputError as error:
        print(repr(str(error)))
"""
PROGRAMS = [kafka_classpath, java, postgresql_programs]


@pytest.fixture
def offline():
    """A function that asks for all three, and gives the answers and the number of requests made."""
    requests = []

    class Refusing(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            requests.append(self.path)
            self.send_error(403)

        do_GET = do_CONNECT

    def fetch(**more):
        environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        environment |= dict.fromkeys(
            ["http_proxy", "https_proxy"], f"http://127.0.0.1:{proxy.server_port}"
        )
        command = [sys.executable, "-c", FETCH, *(program.__name__ for program in PROGRAMS)]
        answers = subprocess.check_output(command, env=environment | more, text=True)
        return answers.splitlines(), len(requests)

    with HTTPServer(("127.0.0.1", 0), Refusing) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        yield fetch
        proxy.shutdown()


def test_failed_download_says_what_to_do_and_is_not_taken_for_done(offline, tmp_path):
    empty = dict.fromkeys(["POLARWATCH_CACHE", "HOME", "XDG_CACHE_HOME", "PATH"], str(tmp_path))
    answers, requests = offline(**empty)
    for answer, name in zip(answers, ["kafka", "openjdk", "postgresql"], strict=True):
        assert f"Could not download {name}" in answer
        assert "Check the connection and try again" in answer
    assert requests
    assert not list(tmp_path.glob("*/.finished"))


def test_second_start_needs_no_network(offline):
    found = [str(program()) for program in PROGRAMS]
    assert offline() == (found, 0)
