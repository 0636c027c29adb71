"""The cues of an SCC document: each row of caption channel 1, once.

ttconv decodes the codes. Its model of the screen is not used: that takes time quadratic in the
length of a row, lets roll-up text overwrite a pop-on caption, and mixes in the text service.
"""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from ttconv.scc.codes import SccChannel
from ttconv.scc.codes.control_codes import SccControlCode as Control
from ttconv.scc.codes.extended_characters import SccExtendedCharacter
from ttconv.scc.codes.mid_row_codes import SccMidRowCode
from ttconv.scc.codes.preambles_address_codes import SccPreambleAddressCode
from ttconv.scc.codes.special_characters import SccSpecialCharacter
from ttconv.scc.word import SccWord

from polarwatch.ingest.captions.cues import MAX_CUE_LENGTH, Cue
from polarwatch.ingest.files.text import TextFile
from polarwatch.records import Rejected

log = logging.getLogger(__name__)

FRAME = 1.001 / 30  # seconds; each code takes one
HOUR = 3600
LEAD_IN = 120  # seconds; a tape whose programme starts at 01:00:00 starts at 00:58:00

_LINE = re.compile(r"(\d\d):(\d\d):(\d\d)([:;.,])(\d\d)((?:\s+[0-9a-fA-F]{4})*)")
_TABS = {Control.TO1: 1, Control.TO2: 2, Control.TO3: 3}
_MODES = {
    Control.RCL: "pop-on",
    Control.RDC: "paint-on",
    **dict.fromkeys((Control.RU2, Control.RU3, Control.RU4), "roll-up"),
}


def scc_cues(document: str, file: TextFile, zero: datetime) -> Iterator[Cue | Rejected]:
    """In the order of the file. Where the time code starts at 01:00:00, that is `zero`."""
    decoder, hour = _Decoder(), float(HOUR)
    for number, line in enumerate(document.splitlines(), 1):
        if len(line) > MAX_CUE_LENGTH:
            yield Rejected(file.at(number), f"too large: over {MAX_CUE_LENGTH:,} characters")
        elif found := _LINE.fullmatch(line := line.strip()):
            hours, minutes, seconds, separator, frames, codes = found.groups()
            rate = 1.001 if separator == ":" else 1  # only drop-frame time code keeps to the clock
            hour = HOUR * rate
            time = (int(hours) * HOUR + int(minutes) * 60 + int(seconds) + int(frames) / 30) * rate
            for index, code in enumerate(codes.split()):
                decoder.add(_word(code), time + index * FRAME)
        elif line and not line.startswith("Scenarist"):
            yield Rejected(file.at(number), f"not a time code and caption codes: {line!r:.60}")
    captions = decoder.end()
    if captions and hour - LEAD_IN <= captions[0].start < 2 * hour:
        log.warning("%r: time code 01:00:00 is taken as its start.", str(file.path))
        zero -= timedelta(seconds=hour)
    if decoder.has_other_channels and not captions:
        yield Rejected(str(file.path), "only channel 1 is read, and this file has none")
    for one in captions:
        yield Cue(zero + timedelta(0, one.start), zero + timedelta(0, one.end), one.text)


@cache
def _word(code: str) -> SccWord:
    return SccWord.from_str(code)


@dataclass(slots=True)
class _Caption:
    start: float  # seconds
    end: float
    text: str


class _Decoder:
    """A pop-on caption is loaded, and then shown. Other rows are shown as they are written."""

    def __init__(self) -> None:
        self.has_other_channels = False
        self._captions: list[_Caption] = []
        self._is_shown = False  # whether the last caption is still on the screen
        self._mode = "roll-up"  # a recording may begin in mid-caption
        self._is_channel_1, self._is_text_service = True, False
        self._last_code, self._time = 0, 0.0
        self._loaded: list[tuple[int, str]] = []  # pop-on rows, with their numbers
        self._cells: list[str] = []  # of the row that is being written
        self._row = self._column = self._indent = 0
        self._row_start = 0.0

    def add(self, word: SccWord, time: float) -> None:
        self._time = time
        if not word.value:  # padding
            return
        if not word.is_code():
            self._last_code = 0
            if 0 < word.byte_1 < 0x10:  # programme data, which lasts until the next code
                self._is_channel_1 = False
            elif self._is_channel_1 and not self._is_text_service:
                self._write(word.to_text())
        elif word.value == self._last_code:  # codes are mostly sent twice
            self._last_code = 0
        elif word.code is not None:
            self._last_code = word.value
            self._is_channel_1 = word.get_channel() is SccChannel.CHANNEL_1
            self.has_other_channels |= not self._is_channel_1
            if self._is_channel_1:
                self._obey(word.code)

    def end(self) -> list[_Caption]:
        self._end_row()
        self._erase()
        return self._captions

    def _obey(self, code: object) -> None:
        if code in (Control.TR, Control.RTD):
            self._is_text_service = True
        elif isinstance(code, Control) and code in _MODES:
            if _MODES[code] != self._mode:
                self._end_row()
            self._mode, self._is_text_service = _MODES[code], False
        elif code is Control.EOC:
            self._end_row()
            self._erase()
            rows, self._loaded = sorted(self._loaded, key=lambda row: row[0]), []
            self._show("\n".join(text for _, text in rows), self._time)
            self._mode, self._is_text_service = "pop-on", False
        elif code is Control.EDM:
            if self._mode != "pop-on":
                self._end_row()
            self._erase()
        elif code is Control.ENM:
            if self._mode == "pop-on":
                self._end_row()
            self._loaded = []
        elif not self._is_text_service:
            self._edit_row(code)

    def _edit_row(self, code: object) -> None:
        if isinstance(code, SccPreambleAddressCode):
            if code.get_row() != self._row and self._mode != "roll-up":
                self._end_row()
            self._row, self._column = code.get_row(), code.get_indent() or 0
            self._indent = self._column
        elif code is Control.CR:
            self._end_row()
        elif code is Control.BS:
            self._backspace()
        elif isinstance(code, SccMidRowCode):  # a change of style takes up a cell
            self._write(" ")
        elif isinstance(code, SccSpecialCharacter):
            self._write(code.get_unicode_value())
        elif isinstance(code, SccExtendedCharacter):  # it follows a stand-in for older decoders
            self._backspace()
            self._write(code.get_unicode_value())
        elif isinstance(code, Control) and code in _TABS:
            self._column += _TABS[code]
            self._indent += _TABS[code]

    def _write(self, text: str) -> None:
        for letter in text:
            column = self._column
            if column < len(self._cells) and self._cells[column] not in (" ", letter):
                written = self._cells[self._indent : column]
                self._end_row()  # what is written over was said too
                self._cells, self._row_start = [" "] * (column - len(written)) + written, self._time
            elif not self._cells:
                self._row_start = self._time
            self._cells += " " * (column + 1 - len(self._cells))
            self._cells[column], self._column = letter, column + 1

    def _backspace(self) -> None:
        self._column = max(self._column - 1, 0)
        if self._column < len(self._cells):
            self._cells[self._column] = " "

    def _end_row(self) -> None:
        text, self._cells, self._column, self._indent = "".join(self._cells).strip(), [], 0, 0
        if self._mode == "pop-on":
            self._loaded.append((self._row, text))
        else:
            self._show(text, self._row_start)

    def _show(self, text: str, start: float) -> None:
        if text.strip():
            if self._is_shown:
                self._captions[-1].end = start
            self._captions.append(_Caption(start, start, text))
            self._is_shown = True

    def _erase(self) -> None:
        if self._is_shown:
            self._captions[-1].end, self._is_shown = self._time, False
