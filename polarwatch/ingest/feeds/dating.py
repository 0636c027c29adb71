"""Give live cues their dates. Cues come in with times that count from EARLIEST_TIME."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from polarwatch.ingest.captions.cue_clock import CueClock
from polarwatch.ingest.captions.cues import Cue
from polarwatch.ingest.captions.turns import PAUSE
from polarwatch.ingest.feeds.feed import Clock
from polarwatch.ingest.internet_archive import content_id
from polarwatch.records import CLOCK_SKEW, EARLIEST_TIME, InputError

LONGEST_PAUSE = timedelta(minutes=10)  # with no cue; a commercial break is shorter
MAX_DRIFT = CLOCK_SKEW - timedelta(minutes=1)  # between cue times and the wall clock
OPENING_CUES = 5  # a programme may begin with the same cue or two every day


@dataclass
class ByArrival:
    """Dates cues by the wall clock. They keep their spacing until their own clock jumps or lags."""

    clock: Clock
    zero: datetime | None = None
    offset: timedelta = timedelta()  # of the last cue

    def add(self, cue: Cue) -> list[Cue]:
        offset = _offset(cue)
        arrival, step, self.offset = self.clock(), offset - self.offset, offset
        jumped = not -PAUSE < step < MAX_DRIFT
        if self.zero is None or jumped or self.zero + offset < arrival - MAX_DRIFT:
            self.zero = arrival - offset
        if self.zero + offset > arrival + MAX_DRIFT:
            raise InputError(
                "The cues come faster than they are spoken, so this is a recording. Pass --start, "
                "to say when it began."
            )
        return [_moved(cue, self.zero + offset)]

    def flush(self) -> list[Cue]:
        return []


@dataclass
class ByStart:
    """Dates cues as `start` plus their offset, until their clock is reset.

    After a reset, live cues are dated by arrival. Recorded cues cannot be dated: they stay in
    `held`, and `stopped` is set.
    """

    start: datetime
    clock: Clock | None = None  # None for a file, whose cues may be read long after they came
    cue_clock: CueClock = field(default_factory=CueClock)
    live: bool = False  # whether the last cue arrived when it was spoken
    # The last time and first cue ids of an earlier file or pipe that had the same start. The time
    # is cleared once these cues prove to repeat or continue that one.
    earlier_until: datetime | None = None
    earlier_opening: list[str] = field(default_factory=list)

    opening: list[str] = field(default_factory=list, init=False)
    held: list[Cue] = field(default_factory=list, init=False)
    stopped: bool = field(default=False, init=False)
    _by_arrival: ByArrival | None = field(default=None, init=False)

    def add(self, cue: Cue) -> list[Cue]:
        """Return the cues that can now be dated. One that is behind is held until the next."""
        if len(self.opening) < OPENING_CUES:
            self.opening.append(content_id(cue.start, cue.text.split()))
        if self._by_arrival:
            return self._by_arrival.add(cue)
        if self.stopped:
            self.held.append(cue)
            return []
        if self.earlier_until:
            return self._add_after_earlier(cue, self.earlier_until)
        if self.cue_clock.is_behind(_offset(cue), again=bool(self.held)):
            self.held.append(cue)
            return self._on_clock_reset(self._latest()) if cue.start != self.held[0].start else []
        self.cue_clock.advance(_offset(cue))
        dated = _moved(cue, self.start + _offset(cue))
        self.live = bool(self.clock and abs(self.clock() - dated.start) < MAX_DRIFT)
        return [*self.flush(), dated]

    def flush(self) -> list[Cue]:
        """Release a held cue whose time was mistyped, dated like the latest good cue."""
        if self.stopped or self.earlier_until:  # held cues have no date, or were sent before
            return []
        held, self.held = self.held, []
        return [_moved(cue, self._latest()) for cue in held]

    def _add_after_earlier(self, cue: Cue, until: datetime) -> list[Cue]:
        """Accept the start again only if these cues replay the earlier ones or continue them."""
        self.held.append(cue)
        is_replay = self.opening == self.earlier_opening[: len(self.opening)]
        if is_replay and len(self.opening) < len(self.earlier_opening):
            return []
        first = _offset(self.held[0])
        continues = first >= LONGEST_PAUSE and until < self.start + first < until + LONGEST_PAUSE
        if not (is_replay or continues):
            return self._on_clock_reset(until)
        held, self.held, self.opening, self.earlier_until = self.held, [], [], None
        return [dated for one in held for dated in self.add(one)]

    def _on_clock_reset(self, until: datetime) -> list[Cue]:
        if not (self.live and self.clock):
            self.stopped = True
            return []
        held, self.held = self.held, []
        first, last = _offset(held[0]), _offset(held[-1])
        zero = max(self.clock() - last, until - first)
        self._by_arrival = ByArrival(self.clock, zero, last)
        return [_moved(cue, zero + _offset(cue)) for cue in held]

    def _latest(self) -> datetime:
        return self.start + (self.cue_clock.latest or timedelta())


def _offset(cue: Cue) -> timedelta:
    return cue.start - EARLIEST_TIME


def _moved(cue: Cue, time: datetime) -> Cue:
    return Cue(time, time + (cue.end - cue.start), cue.text)
