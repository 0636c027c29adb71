"""Tell a caption clock that was reset from cues that are out of order or mistyped."""

from dataclasses import dataclass
from datetime import timedelta

from polarwatch.ingest.captions.turns import PAUSE

LONGEST_STEP_BACK = timedelta(minutes=10)  # a cue that is merely out of order is less early


@dataclass
class CueClock:
    """The last two cue times of a recording, as offsets from its start. Saved in feed cursors.

    One cue that is behind has a mistyped time. Two in a row mean that the clock was reset.
    """

    previous: timedelta | None = None
    latest: timedelta | None = None

    def is_behind(self, offset: timedelta, *, again: bool) -> bool:
        """Whether this time is far before the latest, or less than half of it.

        `again` says that the previous cue was behind too.
        """
        follows_previous = not again and self.previous is not None and offset > self.previous
        if self.latest is None or follows_previous:  # if any time is wrong, it is the latest
            return False
        step_back = self.latest - offset
        return step_back >= PAUSE and step_back > min(offset, LONGEST_STEP_BACK)

    def advance(self, offset: timedelta) -> None:
        if offset != self.latest:
            self.previous, self.latest = self.latest, offset
