"""The cues of a TTML document.

ttconv's reader refuses DFXP's older namespace, puts a cue whose time it cannot read at zero, and
drops the words inside an element that it does not know.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple, NoReturn
from xml.parsers import expat

from polarwatch.ingest.captions.cues import Cue
from polarwatch.ingest.files.text import TextFile
from polarwatch.records import InputError, Rejected

MAX_DEPTH = 100  # of elements; a word in a real file lies within six or seven
SPAN_REACH = 10  # seconds; a span that begins later than this in a cue starts another

_TIMED = {"body", "div", "p", "span"}
_CLOCK_TIME = re.compile(r"(\d+):(\d\d?):(\d\d?(?:\.\d+)?)(?::(\d+(?:\.\d+)?))?")
_OFFSET_TIME = re.compile(r"(\d+(?:\.\d+)?)(h|ms|m|s|f|t)")


@dataclass(slots=True)
class _Element:
    """An open element, with what it inherits."""

    name: str = ""
    line: int = 0
    language: str = "en"
    is_spoken: bool = False
    begin: float | None = None  # seconds
    end: float | None = None
    fault: str = ""
    is_sequence: bool = False  # whether its children follow one another
    has_end: bool = False  # of its own
    children_end: float | None = None  # the latest so far


class _Run(NamedTuple):
    """Text that lies directly in one element."""

    element: _Element
    words: list[str]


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
        self._runs: list[_Run] = []  # of the open <p>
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
            self._add("\n")
        element = replace(
            parent,
            line=self.parser.CurrentLineNumber,
            name=name,
            language=given.get("lang", "").lower().partition("-")[0] or parent.language,
            is_spoken=name == "p" or (parent.is_spoken and name != "metadata"),
            is_sequence=given.get("timecontainer") == "seq",
            has_end=False,
            children_end=None,
        )
        try:
            if name in _TIMED:
                self._set_times(element, parent, given)
        except ValueError as error:
            element.fault = str(error)
        self._open.append(element)

    def _set_times(self, element: _Element, parent: _Element, given: dict[str, str]) -> None:
        """Times count from the parent's begin or, in a sequence, from the last sibling's end."""
        if not (parent.is_sequence or given.keys() & {"begin", "end", "dur"}):
            return
        base = (parent.is_sequence and parent.children_end) or parent.begin or 0
        begin = base + self._time(given.get("begin", "0s"))
        if element.name == "span" and parent.end is not None and begin >= parent.end:
            return  # it would never be shown: its author counted from zero, and not from the <p>
        element.begin, element.has_end = begin, "end" in given or "dur" in given
        if "end" in given:
            element.end = base + self._time(given["end"])
        elif "dur" in given:
            element.end = begin + self._time(given["dur"])

    def _text(self, text: str) -> None:
        self._add(text.replace("\n", " "))

    def _add(self, text: str) -> None:
        if not (element := self._open[-1]).is_spoken:
            return
        if self._runs and (self._runs[-1].element is element or text.isspace()):
            self._runs[-1].words.append(text)
        elif not text.isspace():
            self._runs.append(_Run(element, [text]))

    def _end(self, tag: str) -> None:
        element, parent = self._open.pop(), self._open[-1]
        if end := element.end if element.has_end else element.children_end:
            parent.children_end = max(end, parent.children_end or 0)
        if element.name == "p":
            runs, self._runs = self._runs, []
            for cue in _grouped(runs, element):
                self.cues[element.language].append(self._cue(cue, element))

    def _cue(self, runs: list[_Run], paragraph: _Element) -> Cue | Rejected:
        timed = [run.element for run in runs if run.element.begin is not None]
        first = timed[0] if timed else runs[0].element
        origin = self._file.at(first.line)
        if paragraph.fault or first.begin is None:
            return Rejected(origin, f"no cue times: {first.fault or 'no begin'}")
        try:
            times = first.begin, max(element.end or first.begin for element in timed)
            start, end = (self._zero + timedelta(seconds=time) for time in times)
        except (OverflowError, ValueError):
            return Rejected(origin, "time: too late for any recording")
        return Cue(start, end, "".join(word for run in runs for word in run.words).strip())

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


def _grouped(runs: list[_Run], paragraph: _Element) -> list[list[_Run]]:
    """A paragraph's runs, as cues. Spans that begin soon after a cue does are part of it."""
    cues: list[list[_Run]] = []
    begin = end = None  # of the last cue, and of its last timed span
    for run in runs:
        span = run.element
        is_timed = span.begin is not None and span.begin != paragraph.begin
        is_word = len("".join(run.words).split()) == 1
        reach = SPAN_REACH if paragraph.has_end or is_word else 0
        if not cues or (is_timed and begin is not None and abs((span.begin or 0) - begin) > reach):
            cues.append([])
            begin = None
        elif is_timed and end is not None and end <= (span.begin or 0):
            run.words.insert(0, " ")  # it follows the last span in time, and not on the screen
        cues[-1].append(run)
        begin = span.begin if begin is None else begin
        end = span.end if span.has_end and span.name == "span" else None
    return cues


def _local(name: str) -> str:
    return name.rpartition(":")[2].lower()
