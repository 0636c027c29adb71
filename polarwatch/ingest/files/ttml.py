"""The cues of a TTML document.

pycaption's reader keeps only the last <div> of a language, and takes time quadratic in the
number of cues.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NoReturn
from xml.parsers import expat

from polarwatch.ingest.captions.cues import Cue
from polarwatch.ingest.files.text import TextFile
from polarwatch.records import InputError, Rejected

MAX_DEPTH = 100  # of elements; a word in a real file lies within six or seven

_CLOCK_TIME = re.compile(r"(\d+):(\d\d?):(\d\d?(?:\.\d+)?)(?::(\d+(?:\.\d+)?))?")
_OFFSET_TIME = re.compile(r"(\d+(?:\.\d+)?)(h|ms|m|s|f|t)")


@dataclass(frozen=True, slots=True)
class _Element:
    """An open element, with what it inherits."""

    name: str = ""
    line: int = 0
    language: str = "en"
    is_spoken: bool = False
    begin: float | None = None  # seconds
    end: float | None = None
    fault: str = ""


def ttml_cues(document: str, file: TextFile, zero: datetime) -> Iterator[Cue | Rejected]:
    """The English cues or else those of the first language, in no order."""
    reader = _Reader(file, zero)
    try:
        # Blank lines may not precede the XML declaration.
        reader.parser.Parse(document.lstrip(), True)
    except expat.ExpatError as error:
        if not reader.seconds:
            raise InputError(f"{file.path}: no <tt> element, so it is not TTML.") from None
        if re.search(r"</(\w+:)?tt\s*>\s*$", document[-100:]):
            reason = expat.ErrorString(error.code)
            raise InputError(f"{file.at(error.lineno)}: the XML is broken: {reason}.") from None
        yield Rejected(file.at(error.lineno), "cut off: no </tt>")
    languages = sorted(reader.cues, key=lambda language: not language.startswith("en"))
    yield from reader.cues[languages[0]] if languages else ()


class _Reader:
    def __init__(self, file: TextFile, zero: datetime) -> None:
        self.cues: dict[str, list[Cue | Rejected]] = defaultdict(list)  # by language
        self.seconds: dict[str, float] = {}  # the length of each TTML time unit
        self._file, self._zero = file, zero
        self._open = [_Element()]
        self._words: list[str] = []
        self.parser = parser = expat.ParserCreate()
        parser.UseForeignDTD(True)  # so that HTML's entities, such as &nbsp;, are not errors
        parser.SkippedEntityHandler = lambda name, _: self._text(html.unescape(f"&{name};"))
        parser.EntityDeclHandler = lambda *_: self._refuse("it declares entities")
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        name, parent = _local(tag), self._open[-1]
        given = {_local(key): value.strip() for key, value in attributes.items()}
        if len(self._open) > MAX_DEPTH:
            self._refuse("it is nested too deeply")
        if not self.seconds:
            self._read_root(name, given)
        if name == "br":
            self._words.append("\n")
        element = replace(
            parent,
            name=name,
            line=self.parser.CurrentLineNumber,
            language=given.get("lang", "").lower().partition("-")[0] or parent.language,
            is_spoken=name == "p" or (parent.is_spoken and name != "metadata"),
        )
        try:
            if "begin" in given:  # times count from the parent's begin
                element = replace(element, begin=(parent.begin or 0) + self._time(given["begin"]))
            if "end" in given:
                element = replace(element, end=(parent.begin or 0) + self._time(given["end"]))
            elif "dur" in given:
                element = replace(element, end=(element.begin or 0) + self._time(given["dur"]))
        except ValueError as error:
            element = replace(element, fault=str(error))
        self._open.append(element)

    def _text(self, text: str) -> None:
        if self._open[-1].is_spoken:
            self._words.append(text.replace("\n", " "))

    def _end(self, tag: str) -> None:
        if (element := self._open.pop()).name == "p":
            text, self._words = "".join(self._words).strip(), []
            if text:
                self.cues[element.language].append(self._cue(element, text))

    def _cue(self, element: _Element, text: str) -> Cue | Rejected:
        origin = self._file.at(element.line)
        if element.fault or element.begin is None:
            return Rejected(origin, f"no cue times: {element.fault or 'no begin'}")
        try:
            times = element.begin, element.end or element.begin
            start, end = (self._zero + timedelta(seconds=time) for time in times)
        except (OverflowError, ValueError):
            return Rejected(origin, "time: too late for any recording")
        return Cue(start, end, text)

    def _read_root(self, name: str, given: dict[str, str]) -> None:
        if name != "tt":
            raise InputError(f"{self._file.path}: no <tt> element, so it is not TTML.")
        try:
            rate = float(given.get("framerate", 30))
            times, over = map(float, given.get("frameratemultiplier", "1 1").split())
            frame = over / times / rate
            tick = frame / float(given.get("subframerate", 1)) if "framerate" in given else 1
            tick = 1 / float(given["tickrate"]) if "tickrate" in given else tick
        except (ValueError, ZeroDivisionError):
            self._refuse("its frame rate or tick rate is no positive number")
        self.seconds = {"h": 3600, "m": 60, "s": 1, "ms": 0.001, "f": frame, "t": tick}

    def _time(self, text: str) -> float:
        if clock := _CLOCK_TIME.fullmatch(text):
            parts = zip(clock.groups("0"), "hmsf", strict=True)
            return sum(float(count) * self.seconds[unit] for count, unit in parts)
        if offset := _OFFSET_TIME.fullmatch(text):
            return float(offset[1]) * self.seconds[offset[2]]
        raise ValueError(f"{text!r:.60}")

    def _refuse(self, reason: str) -> NoReturn:
        raise InputError(f"{self._file.at(self.parser.CurrentLineNumber)}: not read, as {reason}.")


def _local(name: str) -> str:
    return name.rpartition(":")[2].lower()
