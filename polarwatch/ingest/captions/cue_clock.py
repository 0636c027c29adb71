"""Tell a caption clock that was reset from cues that are out of order or mistyped."""

from dataclasses import dataclass
from datetime import timedelta

from polarwatch.ingest.captions.turns import PAUSE

LONGEST_STEP_BACK = timedelta(minutes=10)  # of cues that are only out of order


@dataclass
class CueClock:
    """The last two times of a recording, as offsets from its start.

    One cue that is behind has a mistyped time. Two in a row mean that the clock was reset.
    """

    previous: timedelta | None = None
    latest: timedelta | None = None

    def is_behind(self, offset: timedelta, *, again: bool) -> bool:
        """Whether this time has gone far back, or more than half of the way to zero.

        `again` says that the cue before it was behind.
        """
        follows_previous = not again and self.previous is not None and offset > self.previous
        if self.latest is None or follows_previous:  # then only the latest can be mistyped
            return False
        step_back = self.latest - offset
        return step_back >= PAUSE and step_back > min(offset, LONGEST_STEP_BACK)

    def advance(self, offset: timedelta) -> None:
        if offset != self.latest:
            self.previous, self.latest = self.latest, offset
