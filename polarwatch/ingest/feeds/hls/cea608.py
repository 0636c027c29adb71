"""The words of one CEA-608 caption channel, from the video that carries it.

FFmpeg's decoder mixes the two channels of a field, and ttconv's takes only a whole file. Neither
can be saved in a cursor, in the middle of a row. So only ttconv's tables of codes are used.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Literal

from ttconv.scc.codes.control_codes import SccControlCode
from ttconv.scc.codes.extended_characters import SccExtendedCharacter
from ttconv.scc.codes.mid_row_codes import SccMidRowCode
from ttconv.scc.codes.preambles_address_codes import SccPreambleAddressCode
from ttconv.scc.codes.special_characters import SccSpecialCharacter
from ttconv.scc.word import SccWord

from polarwatch.ingest.captions.cues import Cue
from polarwatch.ingest.captions.turns import LONGEST_CUE
from polarwatch.ingest.media import open_media
from polarwatch.records import BadRecord

MAX_BLOCKS = 100_000  # of caption data in one chunk; a picture has one or a few
MAX_COLUMN = 200  # a screen has 32, but a row that is too long for it is still speech

_USER_DATA = b"GA94\x03"  # ATSC A/53: what precedes a picture's captions in MPEG-2, H.264 and HEVC
_SECOND_CHANNEL = 0x08  # the bit in a code's first byte

Pair = tuple[timedelta, int, int]  # when it is shown, from the start of the chunk, and two bytes
Mode = Literal["roll-up", "paint-on", "pop-on", "text"]

_MODES: dict[str, Mode] = {
    **dict.fromkeys(("RU2", "RU3", "RU4"), "roll-up"),
    **{"RDC": "paint-on", "RCL": "pop-on", "TR": "text", "RTD": "text"},
}
_word = lru_cache(maxsize=2**14)(SccWord)


def caption_pairs(content: bytes, channel: str) -> list[Pair] | None:
    """The bytes of a channel's field, in the order shown. None if the chunk has no video.

    No picture is decoded. Raises BadRecord.
    """
    marker = 0b100 if channel in ("CC1", "CC2") else 0b101  # "valid", and the field
    times, found, count = [], [], 0
    with open_media(io.BytesIO(content)) as media:
        if not media.streams.video:
            return None
        for packet in media.demux(media.streams.video[0]):
            if packet.pts is None or packet.time_base is None:
                continue
            times.append(time := packet.pts * packet.time_base)
            for block in _blocks(bytes(packet)):
                if (count := count + 1) > MAX_BLOCKS:
                    raise BadRecord(f"too large: over {MAX_BLOCKS:,} blocks of caption data")
                triples = zip(block[::3], block[1::3], block[2::3], strict=False)
                found += [(time, a, b) for kind, a, b in triples if kind & 7 == marker]
    found.sort(key=lambda pair: pair[0])  # pictures are not stored in the order shown
    first = min(times, default=0)
    return [
        (timedelta(seconds=round(min(float(time - first), 86_400), 3)), a & 0x7F, b & 0x7F)
        for time, a, b in found
    ]


def _blocks(picture: bytes) -> Iterator[bytes]:
    """Each holds up to 31 triples: a marker, and a pair of bytes."""
    at = -1
    while (at := picture.find(_USER_DATA, at + 1)) >= 0:
        first = at + len(_USER_DATA)
        data = picture[first : first + 150].replace(b"\0\0\3", b"\0\0")  # H.264's escape
        yield data[2 : 2 + 3 * (data[0] & 0x1F)] if data else b""


@dataclass
class Cea608:
    """Gives each row or pop-on caption once, when it is finished. The fields are saved in cursors.

    Characters before the first code are left out, as their channel is not known.
    """

    selected: bool = False  # whether the last code was for our channel
    last_code: tuple[int, int] | None = None
    mode: Mode = "roll-up"
    rows: dict[int, str] = field(default_factory=dict)  # what is being written
    row: int = 15
    column: int = 0
    begun: datetime | None = None  # when the first of those characters came
    touched: datetime | None = None  # when the last did
    popped: Cue | None = None  # the pop-on caption on the screen

    def read(
        self, pairs: list[Pair], channel: str, start: datetime, end: datetime
    ) -> Iterator[Cue]:
        ours = _SECOND_CHANNEL if channel in ("CC2", "CC4") else 0
        for offset, first, second in pairs:
            time = min(start + offset, end)
            if first >= 0x20 or (second and not first):
                self.last_code = None
                if self.selected:
                    self._write(_word(first, second).to_text(), time)
            elif (first, second) == self.last_code:  # codes are sent twice
                self.last_code = None
            elif first:  # below 0x10, it starts data about the programme
                self.last_code = first, second
                self.selected = first >= 0x10 and first & _SECOND_CHANNEL == ours
                if self.selected:
                    yield from self._obey(_word(first, second).get_code(), time)
        if self.touched and end - self.touched > LONGEST_CUE:
            yield from self.flush(end)

    def flush(self, time: datetime) -> list[Cue]:
        """What is on the screen and has not been given yet."""
        cues = [Cue(self.popped.start, time, self.popped.text)] if self.popped else []
        self.popped = None
        if self.mode != "pop-on":
            begun = self.begun or time
            if text := self._take_rows():
                cues.append(Cue(begun, time, text))
        return cues

    def _obey(self, code: object, time: datetime) -> Iterator[Cue]:
        if isinstance(code, SccControlCode):
            yield from self._control(code.name, time)
        elif self.mode == "text":
            return
        elif isinstance(code, SccPreambleAddressCode):
            if self.mode == "paint-on" or (self.mode == "roll-up" and code.get_row() != self.row):
                yield from self.flush(time)
            self.row, self.column = code.get_row(), code.get_indent() or 0
        elif isinstance(code, SccMidRowCode):
            self._write(" ", time)
        elif isinstance(code, SccSpecialCharacter | SccExtendedCharacter):
            if isinstance(code, SccExtendedCharacter):  # it replaces the plain letter before it
                self.column = max(self.column - 1, 0)
            self._write(code.get_unicode_value(), time)

    def _control(self, name: str, time: datetime) -> Iterator[Cue]:
        if (mode := _MODES.get(name, self.mode)) != self.mode:
            if self.mode != "pop-on":
                yield from self.flush(time)
            elif mode != "text":
                self._take_rows()
            self.mode = mode
        elif name == "EOC":
            text, self.mode = self._take_rows(), "pop-on"
            yield from self.flush(time)
            self.popped, self.touched = Cue(time, time, text) if text else None, time
        elif name == "EDM":
            yield from self.flush(time)
        elif name == "ENM" and self.mode == "pop-on":
            self._take_rows()
        elif self.mode == "text":
            return
        elif name == "CR" and self.mode != "pop-on":
            yield from self.flush(time)
            self.column = 0
        elif name == "BS" and self.column:
            self.column -= 1
            self._write(" ", time)
            self.column -= 1
        elif name == "DER":
            self.rows[self.row] = self.rows.get(self.row, "")[: self.column]
        elif name.startswith("TO"):
            self.column = min(self.column + int(name[2]), MAX_COLUMN)

    def _write(self, text: str, time: datetime) -> None:
        if self.mode == "text" or self.column > MAX_COLUMN:
            return
        text = "".join(filter(str.isprintable, text.replace("\xa0", " ")))
        row = self.rows.get(self.row, "").ljust(self.column)
        self.rows[self.row] = row[: self.column] + text + row[self.column + len(text) :]
        self.column += len(text)
        self.begun, self.touched = self.begun or time, time

    def _take_rows(self) -> str:
        lines = [" ".join(text.split()) for _, text in sorted(self.rows.items())]
        self.rows, self.begun = {}, None
        return "\n".join(filter(None, lines))
