"""Find what is new in a cue, where captions show earlier words again.

Lines roll up, a line grows word by word or letter by letter, and each row may be a cue of its own.
People repeat themselves too, so the less certain signs count only while the captions are growing.
"""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import accumulate, product
from typing import NamedTuple

SCREEN_ROWS = 15  # of CEA-608 captions
SCREEN_LENGTH = SCREEN_ROWS * 32  # characters
TYPING_STEP = timedelta(seconds=1)  # cues that add a few letters come faster than this
MAX_CORRECTED = 3  # words at the end of a growing line that the next cue may take back
GROWING = 2  # the level of `Rolling.growth` from which the captions are known to grow

_WORD = re.compile(r"\w\S*")
_WORD_END = re.compile(r"(?<=\w)(?![\w'’-])|(?<=\W)")
_SPACE = re.compile(" ")


class Change(NamedTuple):
    """How a cue differs from the screen before it."""

    lines: list[str]  # that are new
    is_continued: bool = False  # whether it shows earlier words again
    erased: str = ""  # from the end of the last line
    added: str = ""  # to the end of the last line; it starts with a space if it is a new word


@dataclass(slots=True)
class Rolling:
    """How a channel's captions have been repeating. Saved as part of a `Joiner`."""

    growth: int = 1  # rises with each cue that lengthens a line, and falls with each new line
    has_grown: bool = False  # then it never falls to 0, as growth resumes after each break
    rows: list[str] = field(default_factory=list)  # the one-line cues with the latest start
    earlier_rows: list[str] = field(default_factory=list)  # those with the start before it

    def is_old_row(self, lines: list[str], *, is_new_screen: bool) -> bool:
        """Take a cue. Whether it is one row of the last screen, whose rows were separate cues."""
        if is_new_screen:
            self.earlier_rows, self.rows = self.rows if len(self.rows) > 1 else [], []
        if len(lines) > 1:
            return False
        self.rows = [*self.rows, *lines][-SCREEN_ROWS:]
        return lines[0] in self.earlier_rows

    def change(self, screen: list[str], lines: list[str], step: timedelta) -> Change:
        """Compare a cue's lines with the screen that was drawn `step` earlier."""
        kept, erased = self._overlap(screen[-SCREEN_ROWS:], lines, step)
        added, *new = "\n".join(lines)[kept:].split("\n") if kept else ("", *lines)
        if added:
            self.growth = min(self.growth + 1, GROWING + 1)
            self.has_grown |= self.growth > GROWING
        elif new and screen:
            self.growth = max(self.growth - 1, int(self.has_grown))
        return Change(new, kept > 0, erased, added)

    def _overlap(self, screen: list[str], lines: list[str], step: timedelta) -> tuple[int, str]:
        """How many of the cue's first characters end the screen, and the words it corrects."""
        before, after = " ".join(screen), " ".join(lines)
        line_starts, line_ends = [0, *_offsets(screen)][:-1], {at - 1 for at in _offsets(lines)}
        is_growing = self.growth >= GROWING
        for start in line_starts:
            if after.startswith(old := before[start:]) and (
                len(old) in line_ends or is_growing or self._starts_growing(old, after, start, step)
            ):
                return len(old), ""
        if not is_growing:
            return 0, ""
        for space in _SPACE.finditer(before, max(0, len(before) - SCREEN_LENGTH)):
            if " " in (old := before[space.end() :]) and after.startswith(old):  # words scroll off
                return len(old), ""
        for start, count in product(line_starts, range(1, MAX_CORRECTED + 1)):
            stem = before[start:].rsplit(" ", count)[0]  # it has to have more words than it lost
            if stem.rpartition(": ")[2].count(" ") >= count and f"{after} ".startswith(f"{stem} "):
                return len(stem), before[start + len(stem) :]
        return 0, ""

    def _starts_growing(self, old: str, after: str, start: int, step: timedelta) -> bool:
        """Whether `after` is `old` drawn again and longer. `old` is the screen from `start` on."""
        words = len(_WORD.findall(old.rpartition(": ")[2]))  # a speaker's label is no sign
        if words > 2:
            return True
        if not self.growth and (start or not words):
            return False
        if not _WORD_END.match(after, len(old)):  # as "the" and "theory", with a cue for each word
            return step < TYPING_STEP and (self.growth > 0 or words > 1)
        return not old.endswith((".", "?", "!"))


def _offsets(lines: list[str]) -> list[int]:
    """Where the next line starts after each, when they are joined."""
    return list(accumulate(len(line) + 1 for line in lines))
