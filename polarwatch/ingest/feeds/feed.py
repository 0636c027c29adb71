"""The interface of a feed, and the events that it yields."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Protocol, runtime_checkable

from polarwatch.ingest.feeds.segments import Segment
from polarwatch.records import Record, Rejected

Clock = Callable[[], datetime]


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Profile:
    """What a feed carries, and how it behaves when it is healthy."""

    name: str
    medium: str
    source: str | None  # None where it carries several
    patience: timedelta  # how far its messages may lag behind the clock
    longest_quiet: timedelta  # the longest pause between two messages
    least_wait_s: float = 0  # before connecting again


@dataclass(frozen=True, slots=True)
class Coverage:
    """A span of time in which the feed has missed no message."""

    since: datetime
    until: datetime


def extended(covered: Coverage | None, time: datetime, longest_pause: timedelta) -> Coverage:
    """Extend the span to a message's time. A pause over `longest_pause` starts a new span."""
    if covered is None or time - covered.until > longest_pause:
        return Coverage(time, time)
    return Coverage(covered.since, max(covered.until, time))


@dataclass(frozen=True, slots=True)
class Progress:
    """The feed is connected. Once all earlier events are delivered, `cursor` may be saved."""

    covered: Coverage | None
    cursor: str | None


@dataclass(frozen=True, slots=True)
class Wait:
    """The feed is healthy, and should be read again after this many seconds."""

    seconds: float


Event = Record | Segment | Rejected | Progress | Wait


class Feed(Protocol):
    @property
    def profile(self) -> Profile: ...

    def read(self, cursor: str | None) -> Iterator[Event]:
        """Read one connection, until the feed ends. Events from before `cursor` may be repeated.

        Raises Dropped if it is worth trying again, and otherwise InputError.
        """


@runtime_checkable
class Closable(Protocol):
    """A feed whose work goes on from one connection to the next, until it is closed."""

    def close(self) -> None: ...
