"""Only servers that these tests start are connected to. A second one is the private address."""

import gzip
import socket
import time
import tracemalloc

import pytest
from website import Page, Website

from polarwatch.ingest.feeds import web
from polarwatch.ingest.feeds.backoff import Dropped
from polarwatch.ingest.feeds.web import BadStatus, Refused, Web, is_public
from polarwatch.records import InputError


@pytest.fixture
def site():
    with Website({"/": b"feed"}) as running:
        yield running


@pytest.fixture
def private():
    with Website({"/": b"private"}) as running:
        yield running


def redirect(location):
    return Page(status=302, headers={"Location": location})


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254"),
        *("100.100.100.200", "192.0.0.192", "168.63.129.16", "224.0.0.1", "255.255.255.255"),
        *("::1", "::", "fe80::1%eth0", "fd00:ec2::254", "fec0::1", "ff0e::1", "::127.0.0.1"),
        *("::ffff:10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:7f00:1::", "2001::1"),
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "172.32.0.1", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"]
)
def test_addresses_that_are_public(address):
    assert is_public(address)


def test_links_and_redirects_may_stay_on_the_given_server(site):
    site.pages |= {"/old": redirect("new"), "/new": b"moved"}
    response = Web(site.url()).get(site.url("/old"), 100)
    assert (response.url, response.body) == (site.url("/new"), b"moved")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_no_link_or_redirect_reaches_another_private_address(site, private, host):
    link = f"http://{host}:{private.port}/"
    site.pages["/away"] = redirect(link)
    for url in (link, site.url("/away")):
        with pytest.raises(Refused, match="private address"):
            Web(site.url()).get(url, 100)
    assert private.connections == 0


def test_no_link_or_redirect_reaches_a_file(site, tmp_path):
    (file := tmp_path / "notes.txt").write_text("private")
    site.pages["/away"] = redirect(file.as_uri())
    for url in (file.as_uri(), str(file), site.url("/away")):
        with pytest.raises(Refused, match="not an http or https address"):
            Web(site.url()).get(url, 100)
    with pytest.raises(InputError, match="must look like"):
        Web(file.as_uri())


def test_a_name_is_looked_up_once_and_the_checked_address_is_connected_to(site, monkeypatch):
    asked, look_up = [], socket.getaddrinfo

    def loopback(host, *args, **options):
        asked.append(host)
        return look_up("127.0.0.1", *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback)
    url = f"http://feed.test:{site.port}/"
    assert Web(url).get(url, 100).body == b"feed"
    assert asked == ["feed.test", "127.0.0.1"]
    assert site.requests[0][1]["Host"] == f"feed.test:{site.port}"


def test_a_given_host_that_was_public_may_not_turn_private(site, monkeypatch):
    client = Web(site.url())
    with monkeypatch.context() as patch:
        patch.setattr(web, "is_public", lambda _: True)
        client.get(site.url(), 100)
    with pytest.raises(Refused, match="private address"):
        client.get(site.url(), 100)
    assert site.connections == 1


def test_a_proxy_in_the_environment_is_not_used(site, private, monkeypatch):
    monkeypatch.setenv("http_proxy", private.url())
    assert Web(site.url()).get(site.url(), 100).body == b"feed"
    assert private.connections == 0


def test_a_login_in_the_address_does_not_follow_a_redirect_elsewhere(site, private, monkeypatch):
    monkeypatch.setattr(web, "is_public", lambda _: True)
    site.pages["/"] = redirect(private.url())
    url = site.url().replace("//", "//ann:secret@")
    Web(url).get(url, 100)
    assert site.requests[0][1]["Authorization"] == "Basic YW5uOnNlY3JldA=="
    assert private.requests[0][1]["Authorization"] is None


def test_size_is_capped_after_decompression_without_holding_the_excess(site):
    text = b"word " * 50_000
    site.pages["/"] = Page(gzip.compress(text), headers={"Content-Encoding": "gzip"})
    client = Web(site.url())
    assert client.get(site.url(), len(text)).body == text
    site.pages["/"].body = gzip.compress(bytes(20_000_000))
    tracemalloc.start()
    with pytest.raises(Refused, match="over 100,000 bytes"):
        client.get(site.url(), 100_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000


def test_an_answer_that_is_cut_short_is_not_returned(site):
    site.pages["/plain"] = Page(b"half", headers={"Content-Length": "8"})
    site.pages["/gzip"] = Page(gzip.compress(b"text")[:-6], headers={"Content-Encoding": "gzip"})
    for path in ("/plain", "/gzip"):
        with pytest.raises(Dropped):
            Web(site.url()).get(site.url(path), 100)


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nSlow: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_time_is_capped_although_bytes_keep_coming(site, start):
    def drip(file):
        file.write(start)
        while True:
            file.write(b"a")
            time.sleep(0.02)

    site.pages["/"] = drip
    with pytest.raises(Dropped, match=r"within 0\.2 s"):
        Web(site.url()).get(site.url(), 10**6, seconds=0.2)


def test_redirects_are_capped(site):
    site.pages["/"] = redirect("/")
    with pytest.raises(Refused, match="over 10 redirects"):
        Web(site.url()).get(site.url(), 100)


def test_an_error_gives_its_status_and_wait_and_never_the_address(site, caplog):
    caplog.set_level("DEBUG")
    site.pages["/?key=secret"] = Page(status=429, headers={"Retry-After": "90"})
    with pytest.raises(BadStatus) as raised:
        Web(site.url()).get(site.url("/?key=secret"), 100)
    assert (raised.value.status, raised.value.asked_s) == (429, 90)
    assert "secret" not in f"{raised.value} {caplog.text}"
