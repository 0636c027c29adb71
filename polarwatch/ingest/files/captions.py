"""Caption files as speaker turns."""

import logging
import re
import warnings
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain, islice

from polarwatch.ingest.captions.commercials import BreakFilter
from polarwatch.ingest.captions.cue_clock import CueClock
from polarwatch.ingest.captions.cues import MAX_CUE_LENGTH, Cue, parse_cue
from polarwatch.ingest.captions.cutter import Block, Cutter
from polarwatch.ingest.captions.turns import Joiner
from polarwatch.ingest.files.options import FileFormat, ReadOptions
from polarwatch.ingest.files.text import TextFile
from polarwatch.ingest.files.ttml import ttml_cues
from polarwatch.ingest.internet_archive import programme_in, source_of
from polarwatch.records import EARLIEST_TIME, BadRecord, InputError, Record, Rejected

log = logging.getLogger(__name__)

MAX_DOCUMENT_LENGTH = 16 * 2**20  # characters of SCC or TTML, parsed whole; 80 hours of speech

_SPARE_CHANNEL = re.compile(r"\.cc[234]\.")
_SCC_LINE = re.compile(r"\d\d:\d\d:\d\d[:;]\d\d(\s+[0-9a-fA-F]{4})*")

Cues = Iterator[tuple[str, Cue] | Rejected]  # each cue with its origin


class _ClockReset(InputError):
    """The cues from here on belong to another recording, whose start is not known."""


def read_captions(
    file: TextFile, format_: FileFormat, options: ReadOptions
) -> Iterator[Record | Rejected]:
    programme = programme_in(file.path.name)
    source = programme.source if programme else options.source and source_of(options.source)
    start = programme.start if programme else options.start
    parse = {FileFormat.SCC: _scc, FileFormat.TTML: _ttml}.get(format_, _srt_or_vtt)
    cues = parse(file, start or EARLIEST_TIME)
    head = list(islice(cues, 2))
    if not head:
        return
    if not (source and start):
        missing = [name for name, given in (("--source", source), ("--start", start)) if not given]
        raise InputError(
            f"{file.path}: the name does not give the channel and start time, as "
            f"CNNW_20160101_180000_Wolf.srt does. Pass {' and '.join(missing)}."
        )
    if len(head) == 1 and programme and _SPARE_CHANNEL.search(file.path.name):
        log.warning("%r has one stray cue on an unused caption channel.", str(file.path))
        return
    joiner = Joiner(
        source,
        show=(programme and programme.show) or options.show,
        medium=options.medium or "broadcast",
        breaks=None if options.keep_commercials else BreakFilter(),
        rolls_up=format_ != FileFormat.SCC,  # its parser gives each line once
    )
    try:
        yield from _turns(joiner, chain(head, cues))
    except BadRecord as error:
        raise InputError(f"{file.path}: {error}") from None
    except _ClockReset:
        yield from joiner.flush()
        raise


def _turns(joiner: Joiner, cues: Cues) -> Iterator[Record | Rejected]:
    for item in cues:
        if isinstance(item, Rejected):
            yield item
            continue
        origin, cue = item
        try:
            yield from joiner.add_new(cue)
        except BadRecord as error:
            yield Rejected(origin, str(error))
    yield from joiner.flush()


def _until_reset(cues: Cues, zero: datetime) -> Cues:
    """Raise _ClockReset at two cues in a row that are behind the clock, and yield neither."""
    # Starting before zero lets the first cue, too, be recognised as mistyped.
    clock = CueClock(latest=timedelta(seconds=-1))
    held: list[tuple[str, Cue]] = []
    for item in cues:
        if isinstance(item, Rejected):
            yield item
        elif not clock.is_behind(offset := item[1].start - zero, again=bool(held)):
            clock.advance(offset)
            yield from (*held, item)
            held = []
        elif not held or held[0][1].start == item[1].start:
            held.append(item)
        else:
            origin, first = held[0]
            raise _ClockReset(
                f"{origin}: the clock goes back from {clock.latest} to {first.start - zero}, so "
                "the cues from here on have no date. Split the file here, and give the second "
                "part its own start, with --start or in its name. Or correct the times."
            )
    yield from held


def _srt_or_vtt(file: TextFile, zero: datetime) -> Cues:
    return _until_reset(_parsed_blocks(file, zero), zero)


def _blocks(file: TextFile) -> Iterator[Block]:
    cutter = Cutter()
    for number, line in file.lines():
        if (block := cutter.add(line, number)) and block.line:
            yield block
    if (block := cutter.end()).line:
        yield block
    elif block.text and not cutter.is_webvtt:
        raise InputError(f"{file.path}: no line of cue times, so it is neither SRT nor WebVTT.")


def _parsed_blocks(file: TextFile, zero: datetime) -> Cues:
    for number, block in _blocks(file):
        try:
            if cue := parse_cue(block, zero):
                yield file.at(number), cue
        except BadRecord as error:
            yield Rejected(file.at(number), str(error))


def _scc(file: TextFile, zero: datetime) -> Cues:
    from pycaption import CaptionReadNoCaptions, SCCReader

    class Reader(SCCReader):  # type: ignore[misc]
        def _validate_captions(self, *_: object) -> None:
            """A row too long or too brief for a television screen is still speech."""

    lines = []
    for number, line in enumerate(_whole(file).splitlines(), 1):
        if len(line) > MAX_CUE_LENGTH:
            yield Rejected(file.at(number), f"too large: over {MAX_CUE_LENGTH:,} characters")
        elif _SCC_LINE.fullmatch(line := " ".join(line.split())):
            lines.append(line)
        elif line and not line.startswith("Scenarist"):
            yield Rejected(file.at(number), f"not a time code and caption codes: {line!r:.60}")
    if not lines:
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            captions = Reader().read("\n".join(["Scenarist_SCC V1.0", *lines]))
        cues = [
            Cue(zero + timedelta(0, 0, one.start), zero + timedelta(0, 0, one.end), one.get_text())
            for one in captions.get_captions(captions.get_languages()[0])
        ]
    except CaptionReadNoCaptions:
        return
    except Exception as error:  # pycaption lets through whatever a bad file makes it raise
        raise InputError(f"{file.path}: cannot be parsed: {error!r:.200}") from None
    numbered = ((f"{file.path}, cue {number}", cue) for number, cue in enumerate(cues, 1))
    list(_until_reset(numbered, zero))  # check now: sorting would interleave two recordings
    yield from _in_order(cues, file)


def _ttml(file: TextFile, zero: datetime) -> Cues:
    if (document := _whole(file)).strip():
        items = list(ttml_cues(document, file, zero))
        yield from (item for item in items if isinstance(item, Rejected))
        yield from _in_order([item for item in items if isinstance(item, Cue)], file)


def _in_order(cues: list[Cue], file: TextFile) -> Cues:
    for number, cue in enumerate(sorted(cues, key=lambda cue: cue.start), 1):
        origin = f"{file.path}, cue {number}"
        yield (origin, cue) if len(cue.text) <= MAX_CUE_LENGTH else Rejected(origin, "too large")


def _whole(file: TextFile) -> str:
    lines, length = [], 0
    for _, line in file.lines():
        lines.append(line)
        if (length := length + len(line)) > MAX_DOCUMENT_LENGTH:
            raise InputError(f"{file.path}: over {MAX_DOCUMENT_LENGTH:,} characters. Split it.")
    return "".join(lines)
