"""Who may read the live page or change the study, and where the page is served."""

import re
import socket
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import pytest

from polarwatch.cli.changing import watch_keyword
from polarwatch.records import InputError
from polarwatch.report.app import Tokens
from polarwatch.report.server import serve_page
from polarwatch.storage.studies import stored_study

POLICE, RAIN = (f"{word} in broadcast, cnn and foxnews" for word in ("police", "rain"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("POLARWATCH_HOME", str(tmp_path))
    return tmp_path


@contextmanager
def client(address):
    with httpx.Client(base_url=address.partition("?")[0], trust_env=False, timeout=60) as one:
        yield one


def test_only_a_token_or_its_cookie_opens_the_page_and_only_under_a_local_name(studio, home):
    with serve_page(studio.url, watch_keyword) as at, client(at.owner) as browser:
        for path in "", "?token=guess", "?token=é", "chart.csv", "watch":
            assert browser.get(path).status_code == 403
        assert browser.get(at.owner, headers={"Host": "other.example"}).status_code == 403
        assert not browser.cookies
        headers = browser.get(at.owner).headers
        assert headers["Set-Cookie"].endswith("HttpOnly; Path=/; SameSite=Lax")
        assert (policy := headers["Content-Security-Policy"]).startswith("default-src 'none';")
        assert not re.search(r"unsafe|http|\*", re.sub(r"'sha256-\S+'", "", policy))
        assert at.owner.partition("=")[2] not in browser.get(at.owner).text
        assert [browser.get(path).status_code for path in ("", "page.js")] == [200, 404]
        studio.db.execute("DELETE FROM migrations")
        assert browser.get("").status_code == 503
    assert {file.stat().st_mode & 0o777 for file in home.glob("*.token")} == {0o600}


def test_listening_answers_a_proxy_and_marks_its_cookie_secure(studio):
    proxy = {"Host": "monitor.example", "X-Forwarded-Proto": "https"}
    with serve_page(studio.url, watch_keyword, listen="127.0.0.1") as at, client(at.reader) as one:
        assert one.get("", headers=proxy).status_code == 403
        answer = one.get(at.reader, headers=proxy)
    assert (answer.status_code, "; Secure;" in answer.headers["Set-Cookie"]) == (200, True)


def test_only_the_owners_own_form_changes_the_study(studio):
    studio.watch()
    studio.talk("police", [1])
    with serve_page(studio.url, watch_keyword) as at, client(at.owner) as browser:
        tokens = Tokens(*(address.partition("=")[2] for address in (at.owner, at.reader)))
        form = {"subject": RAIN, "form_token": tokens.derived("form")}
        browser.get(at.reader)
        assert browser.post("watch", data=form).status_code == 403
        browser.get(at.owner)
        assert browser.post("watch", data={"subject": RAIN}).status_code == 403
        assert browser.get("watch", params=form).status_code == 405
        wordless = form | {"subject": RAIN.replace("rain", "…")}
        assert "has no letter or digit" in browser.post("watch", data=wordless).text
        assert stored_study(studio.db) == studio.study
        for _ in range(2):
            assert browser.post("watch", data=form, follow_redirects=True).status_code == 200
    assert stored_study(studio.db) == studio.study.watching("rain")


def test_the_address_outlasts_a_restart_unless_its_port_is_taken(studio):
    with serve_page(studio.url, watch_keyword) as first, client(first.owner) as browser:
        browser.get(first.owner)
    with serve_page(studio.url, watch_keyword) as second:
        assert second == first
    with socket.create_server(("127.0.0.1", port := urlsplit(first.owner).port)):
        with serve_page(studio.url, watch_keyword) as third:
            assert urlsplit(third.owner).port != port
        with pytest.raises(InputError, match="in use"), serve_page(studio.url, watch_keyword, port):
            pass


def test_a_damaged_address_gets_a_notice_that_names_the_fault(studio):
    studio.watch()
    studio.talk("police", [1])
    passages = {"view": "passages", "subject": POLICE}
    with serve_page(studio.url, watch_keyword) as at, client(at.owner) as browser:
        browser.get(at.owner)
        for choice, status, said in [
            ({"view": "x"}, 404, "no such page"),
            ({"subject": POLICE, "grain": "fortnight"}, 404, "no results by “fortnight”"),
            ({"subject": "\0"}, 400, "damaged"),
            ({"view": "regard", "subject": POLICE, "period": "1066"}, 404, "in that period"),
            ({"view": "alert", "id": "7"}, 404, "no such spike"),
            ({"view": "alert", "id": "9" * 30}, 400, "should be a number"),
            (passages | {"subject": RAIN}, 404, "does not watch “rain”"),
            (passages | {"since": "June"}, 400, "is not a date"),
            (passages | {"since": "2020", "until": "2019"}, 400, "is before the first"),
            (passages | {"search": "?"}, 400, "needs a letter"),
            (passages | {"frame": "3"}, 404, "no longer has this frame"),
            (passages | {"from_a": "1"}, 400, "no page of passages"),
            (passages | {"from_a": "9" * 17 + ".0", "path": "x", "self": "x"}, 200, "came up"),
        ]:
            answer = browser.get("", params=choice)
            assert (answer.status_code, said in answer.text) == (status, True), choice
        assert browser.get("chart.png", params={"subject": POLICE, "chart": "x"}).status_code == 404
