"""Cut SRT or WebVTT into one block of text for each cue.

A cue ends at the next timing line, not at a blank line, because editors add and drop blank lines.
"""

import re
from typing import NamedTuple

from polarwatch.ingest.captions.cues import MAX_CUE_LENGTH, NOT_A_CUE

# Matches malformed timing lines too, so that they are rejected and not taken for speech.
_TIMING = re.compile(r"\S{0,9}\d:\w+[:.,]\S{1,20}\s*-+ ?>|\S{1,20} *--> *\d+:\d\d[:.,]\S+$")


class Block(NamedTuple):
    line: int  # the number of its timing line, or 0 for what precedes the first cue
    text: str  # for `parse_cue`, without the cue's identifier and without comments


class Cutter:
    """A `live` feed may be joined midway, so its header and cue numbers are not relied on."""

    def __init__(self, *, live: bool = False) -> None:
        self.is_webvtt = False
        self._live = live
        self._lines = [""]  # of the open block; a run of blank lines is kept as one
        self._first = self._length = 0
        self._next_number: str | None = "1"

    def add(self, line: str, number: int = 1) -> Block | None:
        """Take one line. If it starts a cue, return the block before it."""
        if not (line := line.lstrip("\ufeff").strip()):
            if self._lines[-1]:
                self._lines.append("")
        elif (">" in line and _TIMING.match(line)) or self._ends_in_next_number():
            name = self._pop_identifier()
            self._next_number = str(int(name) + 1) if name.isdecimal() and len(name) < 10 else None
            block = self._block(self._lines)
            self._lines, self._first, self._length = [line], number, 0
            return block
        elif self._length <= MAX_CUE_LENGTH:
            self.is_webvtt |= not self._first and line.startswith("WEBVTT")
            self._length += len(line) + 1
            self._lines.append(line)
        return None

    def end(self) -> Block:
        """The last block of a file, which may have been cut off after a cue's number."""
        cut_off = self._first and self._ends_in_next_number()
        return self._block(self._lines[:-1] if cut_off else self._lines)

    def so_far(self) -> Block:
        """The open block, for a feed that cannot wait for the next cue. It may still grow."""
        lines = self._lines
        if self._first:  # a line that stands alone may turn out to be the next cue's identifier
            return self._block(lines[:-1] if self._ends_in_lone_line() else lines)
        if lines[-1]:
            return Block(0, "")
        self._lines, self._length = [""], 0  # text outside any cue is returned only once
        return self._block(lines)

    def _ends_in_lone_line(self) -> bool:
        return len(self._lines) > 1 and not self._lines[-2]

    def _ends_in_next_number(self) -> bool:
        return self._lines[-1] == self._next_number and self._ends_in_lone_line()

    def _pop_identifier(self) -> str:
        """Remove and return the number or name of the cue that follows the open block."""
        lines = self._lines
        if len(lines) > 1 and lines[-1]:
            is_name = (self._live or self.is_webvtt) and self._ends_in_lone_line()
            is_number = (self._live or not self.is_webvtt) and lines[-1].isdecimal()
            return lines.pop() if is_name or is_number else ""
        if len(lines) > 2 and lines[-2] == self._next_number and not lines[-3]:  # double-spaced
            return lines.pop(-2)
        return ""

    def _block(self, lines: list[str]) -> Block:
        text = "\n".join(lines).strip()
        if self._live or self.is_webvtt:
            text = "\n".join(filter(self._is_content, text.split("\n\n")))
        return Block(self._first, text)

    def _is_content(self, paragraph: str) -> bool:
        return not (NOT_A_CUE.match(paragraph) or (self._live and paragraph.isdecimal()))
