"""Cut SRT or WebVTT into cues as it arrives. Unlike a file's, a cue cannot wait for the next."""

import re

from polarwatch.ingest.captions.cues import MAX_CUE_LENGTH, NOT_A_CUE, TIMING

# Also what was meant to be a line of times, so that it is rejected and not taken for speech.
_TIMES = re.compile(r"^ *\S{0,9}\d:\S{1,30} *-+ ?>", re.MULTILINE)


class Cutter:
    """Lines in, and blocks for `parse_cue` out.

    Text that comes after its cue was given gives the cue again, longer. That reads as a roll-up,
    so each line still counts once.
    """

    def __init__(self) -> None:
        self._lines: list[str] = []  # of the open paragraph
        self._length = 0
        self._cue = ""  # the last paragraph that had times
        self._given = ""

    def add(self, line: str) -> list[str]:
        line = line.lstrip("\ufeff")
        if not line:  # not a line of one space, which YouTube puts inside cues
            return self._close()
        blocks = []
        if TIMING.match(line):
            if len(self._lines) == 1 or (self._lines and self._lines[-1].strip().isdecimal()):
                self._drop_name()
            blocks = self._close()
        if self._length <= MAX_CUE_LENGTH:
            self._lines.append(line)
            self._length += len(line) + 1
        return blocks

    def idle(self) -> list[str]:
        """Give the open cue now: ffmpeg writes WebVTT's blank line only before the next one."""
        has_text = len(self._lines) > 1 and TIMING.match(self._lines[0])
        return self._once("\n".join(self._lines)) if has_text else []

    def _drop_name(self) -> None:
        if not TIMING.match(self._lines[-1]):
            self._lines.pop()

    def _close(self) -> list[str]:
        block, self._lines, self._length = "\n".join(self._lines).strip(), [], 0
        if not block or block.isdecimal() or NOT_A_CUE.match(block):
            return []
        if not _TIMES.search(block):  # after a stray blank line
            block = f"{self._cue}\n{block}".strip()
        self._cue = block if len(block) <= MAX_CUE_LENGTH else ""
        return self._once(block)

    def _once(self, block: str) -> list[str]:
        given, self._given = self._given, block.strip()
        return [] if self._given == given else [self._given]
