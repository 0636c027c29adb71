"""An episode's words, from its published transcript or from its audio."""

import json
import re
from collections import Counter
from collections.abc import Generator, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TYPE_CHECKING

from polarwatch.ingest.captions.cues import Cue
from polarwatch.ingest.captions.turns import Joiner
from polarwatch.ingest.cleaning import CAPTIONED_MEDIUM, spoken_words
from polarwatch.ingest.feeds.feed import Progress
from polarwatch.ingest.feeds.rss_document import (
    MAX_TEXT_LENGTH,
    html_paragraphs,
    plain_paragraphs,
    within_limits,
)
from polarwatch.ingest.feeds.web import Web
from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.records import BadRecord, InputError, Record, Rejected

if TYPE_CHECKING:
    from polarwatch.ingest.speech import Transcribe

MAX_TRANSCRIPT_BYTES = 16 * 2**20  # JSON with a segment for each word takes 1 MB an hour
MAX_AUDIO_BYTES = 2**30  # seven hours at 320 kbit/s
AUDIO_S = 1800

# The podcast namespace's types, best first, and those that hosts write in their place.
TRANSCRIPT_TYPES = {
    "text/vtt": "vtt",
    "application/x-subrip": "srt",
    "application/srt": "srt",
    "text/srt": "srt",
    "application/json": "json",
    "text/html": "html",
    "text/plain": "text",
}

_ZERO = datetime(2000, 1, 1, tzinfo=UTC)  # cues need a clock, but their times are not kept
_NAME = re.compile(r"^([A-Z][\w.'’-]{0,30}(?: [A-Z0-9][\w.'’-]{0,30}){0,2}): ", re.MULTILINE)


def published_turns(web: Web, url: str, media_type: str) -> list[str]:
    """Without speakers' names and sound cues. Raises Dropped, BadRecord or Unreadable."""
    response = web.get(url, MAX_TRANSCRIPT_BYTES)
    try:
        text = response.body.decode("utf-8-sig")
    except UnicodeError:
        raise BadRecord("a transcript that is not UTF-8") from None
    match TRANSCRIPT_TYPES[media_type]:
        case "json":
            turns = _json_turns(text)
        case "html":
            turns = within_limits(html_paragraphs, text, True)
        case "text":
            turns = plain_paragraphs(_without_names(text))
        case suffix:
            turns = _caption_turns(_without_names(text), suffix)
    if sum(map(len, turns)) > MAX_TEXT_LENGTH:
        raise BadRecord(f"a transcript of over {MAX_TEXT_LENGTH:,} characters")
    if not (words := [said for turn in turns if (said := spoken_words(turn, CAPTIONED_MEDIUM))]):
        raise BadRecord("a transcript with no words")
    return words


def _without_names(text: str) -> str:
    """A name that opens several lines is a speaker's. A change of speaker becomes ">>"."""
    counts, speaker = Counter(_NAME.findall(text)), None

    def mark(label: re.Match[str]) -> str:
        nonlocal speaker
        if counts[label[1]] == 1:
            speaker = None
            return label[0]
        before, speaker = speaker, label[1]
        return ">> " * (speaker != before)

    return _NAME.sub(mark, text)


def _caption_turns(text: str, suffix: str) -> list[str]:
    options = ReadOptions(source="podcast", start=_ZERO, keep_commercials=True)
    with TemporaryDirectory() as folder:
        (path := Path(folder, f"transcript.{suffix}")).write_bytes(text.encode())
        try:
            items = list(read_files([path], options))
        except InputError:
            raise BadRecord("a transcript that is not SRT or WebVTT in order of time") from None
    return _texts(items)


def _json_turns(text: str) -> list[str]:
    joiner = Joiner("podcast", breaks=None, rolls_up=False)
    turns, speaker = list[Record](), None
    try:
        for number, segment in enumerate(json.loads(text)["segments"]):
            start, end = segment["startTime"], segment.get("endTime") or segment["startTime"]
            # Words may share a time, and the joiner would take the second for a replay.
            start, end = (_ZERO + timedelta(0, float(seconds), number) for seconds in (start, end))
            before, speaker = speaker, segment.get("speaker") or speaker
            turns += joiner.add_new(Cue(start, end, ">> " * (speaker != before) + segment["body"]))
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError):
        raise BadRecord("a transcript that is not the podcast namespace's JSON") from None
    return [piece for turn in _texts(turns + joiner.flush()) for piece in plain_paragraphs(turn)]


def transcribed_turns(
    web: Web, url: str, transcribe: "Transcribe"
) -> Generator[Progress, None, list[str]]:
    """Yields now and then, to show that the feed is alive. Raises Dropped or BadRecord."""
    from polarwatch.ingest.speech import speech_joiner, transcribe_file

    joiner, turns = speech_joiner("podcast"), list[Record]()
    with TemporaryFile() as file:
        web.download(url, file, MAX_AUDIO_BYTES, AUDIO_S)
        file.seek(0)
        for cues in transcribe_file(file, _ZERO, transcribe):
            turns += (turn for cue in cues for turn in joiner.add_new(cue))
            yield Progress(None, None)
    return _texts(turns + joiner.flush())


def _texts(items: Iterable[Record | Rejected]) -> list[str]:
    return [item.text for item in items if isinstance(item, Record)]
