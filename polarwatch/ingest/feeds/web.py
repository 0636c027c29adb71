"""The HTTP client for feeds whose content says what to fetch next.

Whoever writes a feed or a playlist chooses its links, so a link or a redirect may lead only to a
public address, or to the host and port that the user gave. A URL may hold a secret, so nothing
here logs one, and errors name only the host.
"""

import base64
import io
import socket
import ssl
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from http import HTTPStatus
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import IO, Any

import httpcore
import httpx

from polarwatch.ingest.feeds.backoff import Dropped, Fault, refused
from polarwatch.records import InputError

MAX_REDIRECTS = 10  # a podcast's audio often passes through five or six download counters
SILENCE_S = 30.0
CONNECT_S = 10.0  # for each of a host's addresses

_PORTS = {"http": 80, "https": 443}
_REDIRECTS = (301, 302, 303, 307, 308)
_HEADERS = {"User-Agent": "polarwatch", "Accept": "*/*", "Accept-Encoding": "gzip"}
_CHUNK_BYTES = 2**16
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Not public, although some versions of `ipaddress` say so. The last is Azure's host agent.
_SPECIAL = [ip_network(n) for n in ("192.0.0.0/24", "2002::/16", "3fff::/20", "168.63.129.16/32")]


class Refused(Dropped):
    """The link is not allowed, or its answer is past a limit. Asking again would give the same."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, Fault.HTTP)


class BadStatus(Dropped):
    """The server answered with an error."""

    def __init__(self, status: int, headers: Mapping[str, str]) -> None:
        dropped = refused(status, headers)
        super().__init__(str(dropped), dropped.fault, dropped.asked_s)
        self.status = status


@dataclass(frozen=True, repr=False)
class Response:
    url: str  # after redirects: the base of relative links
    status: int  # 2xx, or 304
    headers: httpx.Headers
    body: bytes = b""


def is_public(address: str) -> bool:
    """Whether an IP address is that of one host on the internet."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if ip.ipv4_mapped or ip in _NAT64:
            return is_public(str(IPv4Address(int(ip) & 0xFFFF_FFFF)))
        if ip not in _GLOBAL_UNICAST:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in net for net in _SPECIAL)


class Web:
    """Fetches the URL that the user gave, and those that it leads to.

    Each request has a connection of its own, so threads may share a client. Proxies are not used,
    because a proxy would choose the address itself.
    """

    def __init__(self, given: str, silence_s: float = SILENCE_S) -> None:
        try:
            url = _parsed(given)
        except Refused:
            raise InputError("A feed's address must look like https://host/path.") from None
        self.host = url.host  # safe to show
        self._may_be_private: tuple[str, int] | None = _host_and_port(url)
        self._silence_s = silence_s

    def get(
        self, url: str, max_bytes: int, seconds: float = 60, headers: Mapping[str, str] = {}
    ) -> Response:
        """As `download`, with the body in memory."""
        body = io.BytesIO()
        response = self.download(url, body, max_bytes, seconds, headers)
        return replace(response, body=body.getvalue())

    def download(
        self,
        url: str,
        file: IO[bytes],
        max_bytes: int,
        seconds: float = 60,
        headers: Mapping[str, str] = {},
    ) -> Response:
        """Write the body to `file`: at most `max_bytes` once decompressed, within `seconds`.

        Raises Dropped, or its subclasses Refused and BadStatus. `headers` follow redirects, so
        they must hold no secret.
        """
        deadline, target = time.monotonic() + seconds, _parsed(url)
        try:
            with httpcore.ConnectionPool(
                _tls(), max_keepalive_connections=0, network_backend=_Backend(self, deadline)
            ) as pool:
                for _ in range(MAX_REDIRECTS + 1):
                    with pool.stream("GET", **_request(target, headers)) as answer:
                        status, given = answer.status, httpx.Headers(answer.headers)
                        if status in _REDIRECTS and "location" in given:
                            target = _parsed(given["location"], target)
                            continue
                        if not 200 <= status < 300 and status != HTTPStatus.NOT_MODIFIED:
                            raise BadStatus(status, given)
                        if status != HTTPStatus.NOT_MODIFIED:
                            file.writelines(_body(answer.iter_stream(), given, max_bytes))
                        return Response(str(target), status, given)
        except httpcore.TimeoutException:
            if time.monotonic() >= deadline:
                raise Dropped(f"no whole answer within {seconds:g} s") from None
            raise Dropped(f"{target.host} is silent") from None
        except (httpcore.NetworkError, httpcore.ProtocolError) as error:
            if error.args and isinstance(error.args[0], ssl.SSLCertVerificationError):
                raise Dropped(f"{target.host} has no valid certificate", Fault.HTTP) from None
            raise Dropped(type(error).__name__) from None  # its text may quote the URL
        raise Refused(f"over {MAX_REDIRECTS} redirects")

    def _connect(self, host: str, port: int, deadline: float) -> httpcore.NetworkStream:
        """Look the host up once, check its addresses, and connect to one of those."""
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise Dropped(f"{host} was not found") from None
        addresses = [str(entry[4][0]) for entry in found]
        is_given = (host, port) == self._may_be_private
        if not is_given and not all(map(is_public, addresses)):
            raise Refused(f"a link to {host}:{port}, which is a private address")
        failure: Exception = httpcore.ConnectError()
        for address in addresses:
            try:
                timeout = _left(deadline, min(CONNECT_S, self._silence_s))
                stream = httpcore.SyncBackend().connect_tcp(address, port, timeout)
            except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
                failure = error
                continue
            if is_given and is_public(address):
                self._may_be_private = None  # or its owner could point the name inwards later
            return _TimedStream(stream, deadline, self._silence_s)
        raise failure


@dataclass
class _Backend(httpcore.NetworkBackend):
    web: Web
    deadline: float

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.NetworkStream:
        return self.web._connect(host, port, self.deadline)


@dataclass
class _TimedStream(httpcore.NetworkStream):
    """Ends at a deadline, even if the server keeps sending a byte now and then."""

    stream: httpcore.NetworkStream
    deadline: float
    silence_s: float

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self.stream.read(max_bytes, _left(self.deadline, self.silence_s))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self.stream.write(buffer, _left(self.deadline, self.silence_s))

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        left = _left(self.deadline, self.silence_s)
        return replace(self, stream=self.stream.start_tls(ssl_context, server_hostname, left))

    def close(self) -> None:
        self.stream.close()


def _left(deadline: float, at_most: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise httpcore.TimeoutException
    return min(left, at_most)


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _parsed(link: str, base: httpx.URL | None = None) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = base.join(link) if base else httpx.URL(link)
        if url.scheme in _PORTS and url.host and 0 < _host_and_port(url)[1] < 2**16:
            return url
    raise Refused("a link that is not an http or https address")


def _host_and_port(url: httpx.URL) -> tuple[str, int]:
    return url.raw_host.decode("ascii"), _PORTS[url.scheme] if url.port is None else url.port


def _request(url: httpx.URL, headers: Mapping[str, str]) -> dict[str, Any]:
    sent = httpx.Headers({"Host": url.netloc.decode("ascii"), **_HEADERS, **headers}, "utf-8")
    if url.userinfo:
        login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        sent["Authorization"] = f"Basic {login}"
    target = httpcore.URL(scheme=url.scheme, host=url.raw_host, port=url.port, target=url.raw_path)
    return {"url": target, "headers": sent.raw}


def _body(chunks: Iterable[bytes], headers: httpx.Headers, max_bytes: int) -> Iterator[bytes]:
    too_large = Refused(f"an answer of over {max_bytes:,} bytes")
    if int(headers.get("content-length", 0)) > max_bytes:  # h11 has checked that it is a number
        raise too_large
    if headers.get("content-encoding", "").lower() in ("gzip", "x-gzip"):
        chunks = _decompressed(chunks)
    size = 0
    for chunk in chunks:
        if (size := size + len(chunk)) > max_bytes:
            raise too_large
        yield chunk


def _decompressed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """In small pieces, since gzip can expand a thousand times."""
    gzip = zlib.decompressobj(zlib.MAX_WBITS | 16)
    with suppress(zlib.error):
        for chunk in chunks:
            while piece := gzip.decompress(chunk, _CHUNK_BYTES):
                yield piece
                chunk = gzip.unconsumed_tail
            if gzip.eof:
                return
    raise Dropped("an answer with broken compression", Fault.HTTP)
