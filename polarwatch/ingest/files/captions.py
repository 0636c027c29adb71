"""Caption files as speaker turns."""

import logging
import re
from collections.abc import Callable, Generator, Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, islice

from polarwatch.channels import source_of
from polarwatch.ingest.captions.commercials import BreakFilter
from polarwatch.ingest.captions.cue_clock import CueClock
from polarwatch.ingest.captions.cues import MAX_CUE_LENGTH, Cue, parse_cue
from polarwatch.ingest.captions.cutter import Block, Cutter
from polarwatch.ingest.captions.turns import Joiner
from polarwatch.ingest.files.options import FileFormat, ReadOptions
from polarwatch.ingest.files.scc import scc_cues
from polarwatch.ingest.files.text import TextFile
from polarwatch.ingest.files.transcripts import whisper_cues, youtube_cues
from polarwatch.ingest.files.ttml import ttml_cues
from polarwatch.ingest.internet_archive import programme_in
from polarwatch.records import EARLIEST_TIME, BadRecord, InputError, Record, Rejected
from polarwatch.study import SPEECH

log = logging.getLogger(__name__)

MAX_DOCUMENT_LENGTH = 16 * 2**20  # characters of a file that is parsed whole; 80 hours of SCC

_SPARE_CHANNEL = re.compile(r"\.cc[234]\.")

Cues = Iterator[tuple[str, Cue] | Rejected]  # each cue with its origin
Parser = Callable[[str, TextFile, datetime], Iterator[Cue | Rejected]]  # of a whole document


class _ClockReset(InputError):
    """The cues from here on belong to another recording, whose start is not known."""


def read_captions(
    file: TextFile, format_: FileFormat, options: ReadOptions
) -> Generator[Record | Rejected, None, int]:
    """Yield the file's turns, and return how many words were dropped as commercials."""
    programme = programme_in(file.path.name)
    source = programme.source if programme else options.source and source_of(options.source)
    start = programme.start if programme else options.start
    cues = _PARSERS[format_](file, start or EARLIEST_TIME)
    head = list(islice(cues, 2))
    if not head:
        return 0
    if not (source and start):
        missing = [name for name, given in (("--source", source), ("--start", start)) if not given]
        raise InputError(
            f"{file.path}: the name does not give the channel and start time, as "
            f"CNNW_20160101_180000_Wolf.srt does. Pass {' and '.join(missing)}."
        )
    if len(head) == 1 and programme and _SPARE_CHANNEL.search(file.path.name):
        log.warning("%r has one stray cue on an unused caption channel.", str(file.path))
        return 0
    joiner = Joiner(
        source,
        show=(programme and programme.show) or options.show,
        medium=options.medium or (SPEECH if format_ == FileFormat.WHISPER else "broadcast"),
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
    return joiner.breaks.dropped_words if joiner.breaks else 0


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


def _parsed_whole(parse: Parser, file: TextFile, zero: datetime) -> Cues:
    document = _whole(file)
    items = list(parse(document, file, zero)) if document.strip() else []
    yield from (item for item in items if isinstance(item, Rejected))
    cues = [item for item in items if isinstance(item, Cue)]
    if parse is not ttml_cues:  # check now, as sorting would interleave two recordings
        list(_until_reset(((f"{file.path}, cue {n}", cue) for n, cue in enumerate(cues, 1)), zero))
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


_PARSERS: dict[FileFormat, Callable[[TextFile, datetime], Cues]] = {
    FileFormat.SRT: _srt_or_vtt,
    FileFormat.VTT: _srt_or_vtt,
    FileFormat.SCC: partial(_parsed_whole, scc_cues),
    FileFormat.TTML: partial(_parsed_whole, ttml_cues),
    FileFormat.JSON3: partial(_parsed_whole, youtube_cues),
    FileFormat.WHISPER: partial(_parsed_whole, whisper_cues),
}
