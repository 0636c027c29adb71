"""Parsing playlists, and choosing the rendition that has the English words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from typing import Any
from urllib.parse import urljoin

import m3u8

from polarwatch.records import BadRecord, InputError

MAX_PLAYLIST_BYTES = 16 * 2**20
MAX_LINES = 200_000  # a day of two-second chunks, each with its date
MAX_LINE_LENGTH = 16_000
LONGEST_CHUNK = timedelta(hours=12)  # a recording's subtitles may be one chunk
EARLIEST_DATE = datetime(1971, 1, 1, tzinfo=UTC)  # an encoder whose clock is unset starts in 1970

# The parser gets only these, so that a fault in a tag that does not matter here stops nothing.
_NEEDED = re.compile(
    r"[^#]|#EXTINF:|#EXT-X-(?:(?:BYTERANGE|MAP|MEDIA|MEDIA-SEQUENCE|PROGRAM-DATE-TIME|STREAM-INF"
    r"|TARGETDURATION):|(?:DISCONTINUITY|ENDLIST|GAP)$)"
)
_VIDEO_CODEC = re.compile("avc|hvc|hev|dvh|av01|vp09|mp4v")
_AUDIO_CODEC = re.compile("mp4a|[ae]c-3|opus|flac", re.IGNORECASE)
_MP4_SUBTITLES = re.compile("stpp|wvtt")

Fields = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Link:
    base: str
    uri: str
    span: tuple[int, int] | None = None  # the first byte and the length, if it is part of a file

    @property
    def url(self) -> str:
        try:
            return urljoin(self.base, self.uri)
        except ValueError:
            raise BadRecord("a link that is not an address") from None


@dataclass(frozen=True, slots=True)
class Chunk:
    sequence: int
    duration: timedelta
    link: Link
    header: Link | None  # the bytes that must precede it, as in fragmented MP4
    discontinuity: bool  # its clock does not continue that of the chunk before
    encrypted: bool
    absent: bool  # the server says that it has no such chunk
    is_live: bool  # it may leave the playlist


@dataclass(frozen=True)
class Playlist:
    chunks: list[Chunk]
    dates: list[datetime] | None  # when each chunk begins, if the playlist says so
    ended: bool
    target_s: float  # how often a chunk is added

    @property
    def duration(self) -> timedelta:
        return sum((chunk.duration for chunk in self.chunks), timedelta())

    def dates_from(self, start: datetime) -> list[datetime]:
        lengths = (chunk.duration for chunk in self.chunks[:-1])
        return [start + offset for offset in accumulate(lengths, initial=timedelta())]


@dataclass(frozen=True)
class Rendition:
    url: str  # of its playlist
    channel: str = "CC1"  # of CEA-608, if the captions are in the video
    dated_by: str | None = None  # the video's playlist, which may have dates that this one lacks


def parse(content: bytes) -> Fields:
    """Raises BadRecord."""
    text = content.decode("utf-8-sig", "replace").lstrip()
    if not text.startswith("#EXTM3U"):
        raise BadRecord("not an HLS playlist")
    lines = [line.strip() for line in re.split("[\r\n]+", text, maxsplit=MAX_LINES)]
    if len(lines) > MAX_LINES or max(map(len, lines)) > MAX_LINE_LENGTH:
        raise BadRecord(
            f"a playlist of over {MAX_LINES:,} lines, or with a line of over "
            f"{MAX_LINE_LENGTH:,} characters"
        )
    try:
        return dict(m3u8.parse("\n".join(_needed(lines))))
    except (ValueError, LookupError, OverflowError):  # the error may quote a secret in a link
        raise BadRecord("a playlist with a malformed tag") from None


def _needed(lines: list[str]) -> Iterator[str]:
    for line in filter(str.isprintable, (line.replace("\t", " ") for line in lines)):
        if line.startswith("#EXT-X-KEY:"):  # the parser takes time in the square of distinct keys
            yield f"#EXT-X-KEY:METHOD={'NONE' if 'METHOD=NONE' in line else 'ANY'}"
        elif _NEEDED.match(line):
            yield line


def media_playlist(fields: Fields, url: str) -> Playlist:
    """Raises BadRecord."""
    if fields["is_variant"]:
        raise BadRecord("a list of playlists where chunks were expected")
    entries = [entry for entry in fields["segments"] if "uri" in entry]
    try:
        chunks = list(_chunks(entries, fields["media_sequence"], url, not fields["is_endlist"]))
        dates = _dates(chunks, [entry.get("program_date_time") for entry in entries])
        target_s = float(fields.get("targetduration", 0))
    except (ValueError, LookupError, OverflowError):
        raise BadRecord("a playlist with an impossible length, range or date") from None
    return Playlist(chunks, dates, fields["is_endlist"], target_s)


def _chunks(entries: list[Fields], first: int, url: str, is_live: bool) -> Iterator[Chunk]:
    next_byte = 0
    for sequence, entry in enumerate(entries, first):
        duration = timedelta(seconds=entry["duration"])
        if not (timedelta() <= duration <= LONGEST_CHUNK and 0 <= sequence < 2**64):
            raise ValueError
        span, init = _span(entry.get("byterange"), next_byte), entry.get("init_section")
        next_byte = sum(span or ())
        yield Chunk(
            sequence,
            duration,
            Link(url, entry["uri"], span),
            Link(url, init["uri"], _span(init.get("byterange"), 0)) if init else None,
            discontinuity=entry["discontinuity"],
            encrypted=entry.get("key", {}).get("method") == "ANY",
            absent=bool(entry["gap_tag"]),
            is_live=is_live,
        )


def _span(byte_range: str | None, next_byte: int) -> tuple[int, int] | None:
    if not byte_range:
        return None
    length, _, first = byte_range.partition("@")
    if int(length) < 1 or int(first or 0) < 0:
        raise ValueError
    return int(first or next_byte), int(length)


def _dates(chunks: list[Chunk], given: list[datetime | None]) -> list[datetime] | None:
    """A chunk without a date follows the one before it, or else precedes the first with one."""
    known = {
        index: date.replace(tzinfo=date.tzinfo or UTC).astimezone(UTC)
        for index, date in enumerate(given)
        if date
    }
    if not known or min(known.values()) < EARLIEST_DATE:
        return None
    first = min(known)
    time = known[first] - sum((chunk.duration for chunk in chunks[:first]), timedelta())
    dates = []
    for index, chunk in enumerate(chunks):
        dates.append(time := known.get(index, time))
        time += chunk.duration
    return dates


def caption_rendition(fields: Fields, url: str) -> Rendition:
    """WebVTT if there is any in English, or else the smallest video. Raises InputError."""
    variants = _variants(fields)
    videos = [one for one in variants if _may_have(_VIDEO_CODEC, one)]
    captioned = [one for one in videos if one["stream_info"].get("closed_captions") != "NONE"]
    main = Link(url, (captioned or videos or variants)[0]["uri"]).url
    in_mp4 = {
        one["stream_info"].get("subtitles")
        for one in variants
        if _MP4_SUBTITLES.search(one["stream_info"].get("codecs", ""))
    }
    for one in _english(fields, "SUBTITLES"):
        if "uri" in one and one.get("forced") != "YES" and one.get("group_id", "") not in in_mp4:
            return Rendition(Link(url, one["uri"]).url, dated_by=main)
    for one in _english(fields, "CLOSED-CAPTIONS"):
        if re.fullmatch("CC[1-4]", one.get("instream_id", "")):
            return Rendition(main, one["instream_id"])
    if not videos or any(one.get("instream_id") == "CC1" for one in fields["media"]):
        raise InputError("The stream lists no English captions. Pass --speech to transcribe it.")
    return Rendition(main)


def sound_rendition(fields: Fields, url: str) -> Rendition:
    """The English sound by itself, or else the smallest variant with sound. Raises InputError."""
    variants, english = _variants(fields), _english(fields, "AUDIO")
    if not english and any(one.get("type") == "AUDIO" for one in fields["media"]):
        raise InputError("The stream lists no English sound, and only English is transcribed.")
    if english and "uri" in english[0]:
        return Rendition(Link(url, english[0]["uri"]).url)
    with_sound = [one for one in variants if _may_have(_AUDIO_CODEC, one)]
    return Rendition(Link(url, (with_sound or variants)[0]["uri"]).url)


def _variants(fields: Fields) -> list[Fields]:
    if not fields["playlists"]:
        raise BadRecord("a playlist with no variant")
    return sorted(fields["playlists"], key=lambda one: one["stream_info"].get("bandwidth", 0))


def _may_have(codec: re.Pattern[str], variant: Fields) -> bool:
    codecs = variant["stream_info"].get("codecs")
    return not codecs or bool(codec.search(codecs))


def _english(fields: Fields, kind: str) -> list[Fields]:
    """The renditions that are or may be in English, best first."""
    found = [
        one
        for one in fields["media"]
        if one.get("type") == kind
        and re.fullmatch("(en|eng|english|und|)(-.*)?", one.get("language", "").lower())
    ]
    return sorted(
        found,
        key=lambda one: (
            "describes-video" in one.get("characteristics", ""),
            not one.get("language", "").lower().startswith("en"),
            one.get("default") != "YES",
        ),
    )
