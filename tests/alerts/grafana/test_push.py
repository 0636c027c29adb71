"""`grafana push`, against a loopback server that holds requests to Grafana's documented API.

grafana-client replaces urllib3 wherever it is installed, so it lives in a folder of its own.
"""

import copy
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psycopg
import pytest
from harness import polarwatch
from typer.testing import CliRunner

from polarwatch.cli import app
from polarwatch.storage.roles import ensure_reader_role

TOKEN = "glsa_hunter2"
HOOK = "https://hooks.invalid/hunter3"
THEIRS = {
    "folders": {"theirs": {"uid": "theirs", "title": "Theirs"}},
    "dashboards": {"theirs": {"dashboard": {"uid": "theirs", "title": "Overview"}, "meta": {}}},
    "datasources": {},
    "contact-points": {"theirs": {"uid": "theirs", "name": "Theirs", "settings": {}}},
    "alert-rules": {"theirs": {"uid": "theirs", "ruleGroup": "polarwatch"}},
}


class Grafana:
    """Like the real one, it adds fields of its own, and never gives a password back."""

    def __init__(self, schema_faults):
        self.faults, self.held, self.writes = schema_faults, copy.deepcopy(THEIRS), []

    def answer(self, method, path, body):
        """Raises AssertionError for a request that the documentation does not allow."""
        if method != "GET":
            self.writes.append(f"{method} {path}")
        match method, re.sub("^/grafana/api/(v1/provisioning/)?", "", path).split("/"):
            case "GET", ["health"]:
                return 200, {"database": "ok", "version": "12.4.3"}
            case "GET", ["datasources", "uid", uid, "health"]:
                return self.test_connection(self.held["datasources"][uid])
            case "GET", ["contact-points"]:
                return 200, list(self.held["contact-points"].values())
            case "GET", (
                [("datasources" | "dashboards") as kind, "uid", uid]
                | [("folders" | "alert-rules") as kind, uid]
            ):
                found = self.held[kind].get(uid)
                return (200, found) if found else (404, {"message": "not found"})
            case "POST", ["dashboards", "db"]:
                return self.save_dashboard(**body)
            case "POST", [kind]:
                assert body["uid"] not in self.held[kind]
                return self.save(kind, body)
            case "PUT", (
                ["datasources" as kind, "uid", uid]
                | [("contact-points" | "alert-rules") as kind, uid]
            ):
                assert self.held[kind][uid]["uid"] == body["uid"]
                return self.save(kind, body)
        raise AssertionError(f"{method} {path} is not for polarwatch to call")

    def save(self, kind, body):
        if kind == "datasources":
            assert {"name", "type", "access", "url"} <= body.keys()
            self.password = body.pop("secureJsonData")["password"]
            body |= {"id": 7, "orgId": 2, "secureJsonFields": {"password": True}}
        elif kind == "contact-points":
            assert not self.faults("alerting", "ContactPoint", body)
        elif kind == "alert-rules":
            assert not self.faults("alerting", "Rule", body)
            assert body["folderUID"] in self.held["folders"]
            assert body["data"][0]["datasourceUid"] in self.held["datasources"]
            assert body["condition"] in [query["refId"] for query in body["data"]]
            if settings := body.get("notification_settings"):
                names = [one["name"] for one in self.held["contact-points"].values()]
                assert settings["receiver"] in names
            for query in body["data"]:
                query["model"] |= {"intervalMs": 1000, "maxDataPoints": 43200}
            body = {"isPaused": False} | body | {"id": 7, "orgID": 2}
        else:
            assert body.keys() == {"uid", "title"}
        self.held[kind][body["uid"]] = body
        return 200, body

    def save_dashboard(self, dashboard, folderUid, overwrite):
        assert not self.faults("dashboard", "Dashboard", dashboard)
        assert folderUid in self.held["folders"]
        if dashboard["uid"] in self.held["dashboards"] and not overwrite:
            return 412, {"status": "version-mismatch"}
        dashboard |= {"id": 7, "version": len(self.writes)}
        stored = {"dashboard": dashboard, "meta": {"folderUid": folderUid}}
        self.held["dashboards"][dashboard["uid"]] = stored
        return 200, {"status": "success"}

    def test_connection(self, source):
        host, port = source["url"].split(":")
        options = {"host": host, "port": port, "user": source["user"], "password": self.password}
        more = {"dbname": source["jsonData"]["database"], "sslmode": source["jsonData"]["sslmode"]}
        try:
            psycopg.connect(**options, **more).close()
        except psycopg.OperationalError:
            return 400, {"status": "ERROR", "message": "failed to connect"}
        return 200, {"status": "OK"}


@pytest.fixture
def grafana(schema_faults):
    grafana = Grafana(schema_faults)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
            status, answer = 401, {"message": "Invalid API key"}
            if self.headers["Authorization"] == f"Bearer {TOKEN}":
                status, answer = grafana.answer(self.command, self.path, body)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_POST = do_PUT = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        grafana.url = f"http://127.0.0.1:{server.server_port}/grafana"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield grafana
        server.shutdown()


@pytest.fixture
def push(grafana, site):
    if not (folder := os.environ.get("POLARWATCH_TEST_GRAFANA_CLIENT")):
        pytest.skip("POLARWATCH_TEST_GRAFANA_CLIENT does not name a folder with grafana-client")

    def run(status=0, **changes):
        grafana.writes.clear()
        settings = {"role": site.role, "password": site.password, "token": TOKEN, "contact": HOOK}
        environment = {"PYTHONPATH": folder, "POLARWATCH_DATABASE": site.url} | {
            f"POLARWATCH_GRAFANA_{name.upper()}": value
            for name, value in (settings | changes).items()
        }
        done = polarwatch("grafana", "push", grafana.url, environment=environment, status=status)
        assert not re.search(f"hunter|{site.password[-32:]}|Traceback", done.stdout + done.stderr)
        return done

    return run


@pytest.mark.slow
def test_a_push_writes_only_what_differs_and_leaves_the_users_own_alone(grafana, push, site):
    assert push().stdout.count("created") == 1 + 1 + 7 + 1 + 9
    assert push().stdout.count("unchanged") == 19
    assert grafana.writes == []

    board = grafana.held["dashboards"]["polarwatch-health"]
    board["dashboard"]["panels"].pop()
    board["meta"]["folderUid"] = "theirs"
    grafana.held["alert-rules"]["polarwatch-job"] |= {"isPaused": True}
    grafana.held["alert-rules"]["polarwatch-down"] |= {"isPaused": True, "for": "1h"}
    ensure_reader_role(site.db, site.role, "hunter4")
    push(password="hunter4", contact="")

    assert grafana.writes == [
        "PUT /grafana/api/datasources/uid/polarwatch",
        "POST /grafana/api/dashboards/db",
        "PUT /grafana/api/v1/provisioning/alert-rules/polarwatch-down",
    ]
    down = grafana.held["alert-rules"]["polarwatch-down"]
    assert (down["for"], down["isPaused"]) == ("5m", True)
    assert down["notification_settings"]["receiver"] == "polarwatch"
    assert grafana.held["dashboards"]["polarwatch-health"]["meta"] == {"folderUid": "theirs"}
    for kind, theirs in THEIRS.items():
        assert grafana.held[kind].get("theirs") == theirs.get("theirs")


@pytest.mark.slow
def test_a_wrong_token_or_password_is_named_before_any_rule_can_fire(grafana, push):
    assert "refused POLARWATCH_GRAFANA_TOKEN" in push(1, token="hunter5").stderr
    assert "cannot read the database" in push(1, password="hunter6").stderr
    assert grafana.held["alert-rules"] == THEIRS["alert-rules"]


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["push", "127.0.0.1:3000"], {}, "address as https://"),
        (["push", "http://127.0.0.1:x"], {}, "address as https://"),
        (["role"], {}, "Set POLARWATCH_GRAFANA_PASSWORD"),
        (["write", "x"], {"POLARWATCH_GRAFANA_CONTACT": "me@example.org"}, "must be an http"),
        (["check", "--var", "police"], {}, "NAME=VALUE"),
    ],
)
def test_a_bad_setting_is_named(arguments, settings, message):
    assert message in str(CliRunner().invoke(app, ["grafana", *arguments], env=settings).exception)
