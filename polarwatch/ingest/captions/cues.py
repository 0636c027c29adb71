"""Caption cues, and how one is parsed from SRT or WebVTT."""

import html
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from polarwatch.records import BadRecord

MAX_CUE_LENGTH = 20_000  # characters; a screen holds 130, and a transcript's paragraph 2,000
MAX_SPEAKER_LENGTH = 60  # characters of a name in brackets

_TIME = r"(\d{1,4}(?::[0-5]?\d){2}(?:[.,]\d{1,6})?|[0-5]?\d:[0-5]?\d[.,]\d{1,6})"
# WebVTT ignores what follows its times. In SRT, words that hold no setting may be misplaced speech.
_SETTINGS = r"(?:(?<=\.\d{3})\D.*|\s[^:=]*[:=].*)?"
TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}{_SETTINGS}\s*$")
_VOICE = re.compile(r"<v(?=[ .])[^ <>]*+([^<>]*)> *")  # its classes, and then the name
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
    if "<" in text or "\\" in text:
        text = _MARKUP.sub("", _VOICE.sub(_voice, text)).replace("\\h", " ").replace("\\N", "\n")
    return html.unescape(text)


def _voice(tag: re.Match[str]) -> str:
    """A WebVTT voice tag becomes ">> [Ann]: ". A `Joiner` compares the name, and then drops it."""
    name = " ".join(re.findall(r"\w+", tag[1]))[:MAX_SPEAKER_LENGTH]
    return f">> [{name}]: " if name else ">> "


@lru_cache(maxsize=2)  # a cue mostly starts when the last one ends
def _offset(time: str) -> timedelta:
    *hours, minutes, seconds = time.replace(",", ".").split(":")
    return timedelta(0, (int(hours[0]) * 3600 if hours else 0) + int(minutes) * 60 + float(seconds))
