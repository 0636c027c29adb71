"""Caption cues, and how one is parsed from SRT or WebVTT."""

import html
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from polarwatch.records import BadRecord

MAX_CUE_LENGTH = 20_000  # characters; a screen holds 130, and a transcript's paragraph 2,000

_TIME = r"(\d{1,4}(?::[0-5]?\d){2}(?:[.,]\d{1,6})?|[0-5]?\d:[0-5]?\d[.,]\d{1,6})"
TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?:\s+[\w-]+:\S+)*\s*$")
_VOICE = re.compile(r"<v[ .][^<>]*>")
_MARKUP = re.compile(r"</?[A-Za-z][^<>]*>|<[\d:.]+>|\{\\[^{}]*\}")
NOT_A_CUE = re.compile(r"WEBVTT|(NOTE|STYLE|REGION)(\s|$)")


@dataclass(frozen=True, slots=True)
class Cue:
    """What is on the screen from `start` to `end`, as plain lines."""

    start: datetime
    end: datetime
    text: str


def parse_cue(block: str, zero: datetime) -> Cue | None:
    """Parse one cue's timing line and text. Cue times count from `zero`.

    Returns None for a header, comment or empty block. Raises BadRecord.
    """
    if len(block) > MAX_CUE_LENGTH:
        raise BadRecord(f"too large: a cue of over {MAX_CUE_LENGTH:,} characters")
    lines = block.lstrip("\ufeff").strip().splitlines()
    for index, line in enumerate(lines[:2]):  # a number or name may come first
        if timing := TIMING.match(line):
            text = _without_markup("\n".join(lines[index + 1 :]))
            return Cue(zero + _offset(timing[1]), zero + _offset(timing[2]), text)
    if not lines or NOT_A_CUE.match(lines[0]):
        return None
    raise BadRecord(f"no cue times: {' '.join(lines[:2])!r:.80}")


def _without_markup(text: str) -> str:
    """A WebVTT voice tag becomes `>>`, which marks a new speaker."""
    if "<" in text or "\\" in text:
        text = _MARKUP.sub("", _VOICE.sub(">> ", text)).replace("\\h", " ").replace("\\N", "\n")
    return html.unescape(text)


@lru_cache(maxsize=2)  # a cue mostly starts when the last one ends
def _offset(time: str) -> timedelta:
    *hours, minutes, seconds = time.replace(",", ".").split(":")
    return timedelta(0, (int(hours[0]) * 3600 if hours else 0) + int(minutes) * 60 + float(seconds))
