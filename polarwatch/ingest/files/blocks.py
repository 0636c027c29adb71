"""Cut an SRT or WebVTT file into cues at its lines of times, as editors add and drop blank ones."""

import re
from collections.abc import Iterator

from polarwatch.ingest.captions.cues import MAX_CUE_LENGTH, NOT_A_CUE
from polarwatch.ingest.files.text import TextFile
from polarwatch.records import InputError

# Also what was meant to be a line of times, so that it is reported and not taken for speech.
_TIMES = re.compile(r"\S{0,9}\d:\w+[:.,]\S{1,20} *-+ ?>|\S{1,20} *--> *\d+:\d\d[:.,]\S+$")


def cue_blocks(file: TextFile) -> Iterator[tuple[int, str]]:
    """Yield each line of times with its text, and its line number."""
    lines = [""]  # since the last line of times; a run of blank lines is one
    first, length, is_webvtt = 0, 0, False
    next_number: str | None = "1"
    for number, line in file.lines():
        if not (line := line.strip()):
            if lines[-1]:
                lines.append("")
        elif (">" in line and _TIMES.match(line)) or _ends_in(lines, next_number):
            name = _pop_name(lines, next_number, is_webvtt)
            next_number = str(int(name) + 1) if name.isdecimal() and len(name) < 10 else None
            if first:
                yield first, _without_comments(lines, is_webvtt)
            lines, first, length = [line], number, 0
        elif length <= MAX_CUE_LENGTH:
            is_webvtt = is_webvtt or (not first and line.startswith("WEBVTT"))
            length += len(line) + 1
            lines.append(line)
    if first:
        cut_off = _ends_in(lines, next_number)
        yield first, _without_comments(lines[:-1] if cut_off else lines, is_webvtt)
    elif any(lines) and not is_webvtt:
        raise InputError(f"{file.path}: no line of cue times, so it is neither SRT nor WebVTT.")


def _ends_in(lines: list[str], number: str | None) -> bool:
    return lines[-1] == number and not lines[-2]


def _pop_name(lines: list[str], expected: str | None, is_webvtt: bool) -> str:
    """Take away the number or name of the cue that follows these lines."""
    if len(lines) > 1 and lines[-1]:
        is_name = (is_webvtt and not lines[-2]) or (not is_webvtt and lines[-1].isdecimal())
        return lines.pop() if is_name else ""
    if len(lines) > 2 and lines[-2] == expected and not lines[-3]:
        return lines.pop(-2)
    return ""


def _without_comments(lines: list[str], is_webvtt: bool) -> str:
    block = "\n".join(lines)
    if is_webvtt:
        return "\n".join(part for part in block.split("\n\n") if not NOT_A_CUE.match(part))
    return block
