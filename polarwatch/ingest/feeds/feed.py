"""What every feed is, and what it yields."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Protocol

from polarwatch.ingest.feeds.segments import Segment
from polarwatch.records import Record, Rejected

Clock = Callable[[], datetime]


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Profile:
    name: str
    medium: str
    source: str | None  # None where it carries several
    patience: timedelta  # how far it may trail the clock in good health
    longest_quiet: timedelta  # between two messages, in good health
    least_wait_s: float = 0  # before connecting again


@dataclass(frozen=True, slots=True)
class Stretch:
    """A span of time of which the feed has missed nothing."""

    since: datetime
    until: datetime


def extended(stretch: Stretch | None, time: datetime, longest_gap: timedelta) -> Stretch:
    """Take in a message's time. A gap that the feed never has in good health starts anew."""
    if stretch is None or time - stretch.until > longest_gap:
        return Stretch(time, time)
    return Stretch(stretch.since, max(stretch.until, time))


@dataclass(frozen=True, slots=True)
class Progress:
    """The feed is in contact. Once all that came before is safe, it may resume from `cursor`."""

    covered: Stretch | None
    cursor: str | None


@dataclass(frozen=True, slots=True)
class Wait:
    """The feed is well, and has nothing more for so long."""

    seconds: float


Event = Record | Segment | Rejected | Progress | Wait


class Feed(Protocol):
    @property
    def profile(self) -> Profile: ...

    def read(self, cursor: str | None) -> Iterator[Event]:
        """One connection, which ends only if the feed does. It may repeat what it gave before.

        Raises Dropped if it is worth trying again, and otherwise InputError.
        """
