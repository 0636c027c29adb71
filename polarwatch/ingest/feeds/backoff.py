"""How a connection fails, and how long to wait before the next."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from http import HTTPStatus

import httpx

LONGEST_WAIT_S = 3600  # whatever a header asks for


class Fault(Enum):
    NETWORK = auto()
    HTTP = auto()
    RATE_LIMIT = auto()


class Dropped(Exception):
    """The connection failed or ended, and is worth retrying."""

    def __init__(self, reason: str, fault: Fault = Fault.NETWORK, asked_s: float = 0) -> None:
        super().__init__(reason)
        self.fault, self.asked_s = fault, asked_s

    def wait_s(self, count: int) -> float:
        """The wait after `count` faults of this kind. All feeds use X's published schedule."""
        doubling = 1 << min(count - 1, 10)
        scheduled = {
            Fault.NETWORK: min(0.25 * count, 16),
            Fault.HTTP: min(5 * doubling, 320),
            Fault.RATE_LIMIT: min(60 * doubling, 960),  # just over X's window of 15 minutes
        }[self.fault]
        return max(scheduled, min(self.asked_s, LONGEST_WAIT_S))


def refused(status: int, headers: Mapping[str, str]) -> Dropped:
    limited = status == HTTPStatus.TOO_MANY_REQUESTS
    asked_s = 0.0
    with suppress(LookupError, ValueError, OverflowError):
        if (after := headers.get("retry-after", "")).isdecimal():
            asked_s = int(after)
        elif after:
            asked_s = parsedate_to_datetime(after).timestamp() - time.time()
        elif limited and headers["x-rate-limit-remaining"] == "0":
            asked_s = int(headers["x-rate-limit-reset"]) - time.time()
    return Dropped(f"HTTP {status}", Fault.RATE_LIMIT if limited else Fault.HTTP, asked_s)


@contextmanager
def http_client(silence_s: float, headers: Mapping[str, str] = {}) -> Iterator[httpx.Client]:
    """A client for the block, in which network errors and silence become Dropped."""
    try:
        with httpx.Client(timeout=silence_s, headers=headers) as client:
            yield client
    except httpx.TimeoutException:
        raise Dropped(f"silent for {silence_s:g} s") from None
    except httpx.RequestError as error:
        raise Dropped(type(error).__name__) from None  # its text may quote a header
