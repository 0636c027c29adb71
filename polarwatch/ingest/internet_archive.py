"""How the Internet Archive's TV News Archive names channels and programmes."""

import hashlib
import json
import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime

from polarwatch.channels import CODES, source_of

_ITEM = re.compile(r"(?<![A-Z0-9])([A-Z0-9]+)_(\d{8})_(\d{6})(?:_([^./#?\s]+))?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Programme:
    source: str
    start: datetime
    show: str | None


def programme_in(name: str) -> Programme | None:
    """Read a file name, path or URL that holds an item such as CNNW_20160101_180000_Wolf."""
    if not (item := _ITEM.search(name)):
        return None
    channel, day, time, show = item.groups()
    if not channel.isupper() and channel.lower() not in CODES:  # as in capture_20200101_120000
        return None
    try:
        start = datetime.fromisoformat(f"{day}T{time}").replace(tzinfo=UTC)
    except ValueError:
        return None
    return Programme(source_of(channel), start, show and show.replace("_", " "))


def content_id(time: datetime, *content: object) -> str:
    """An id for something that has none: the same in whatever file or order it comes."""
    time = time.astimezone(UTC)
    serialized = unicodedata.normalize(
        "NFC", json.dumps([time.microsecond, *content], ensure_ascii=False)
    )
    digest = hashlib.blake2b(serialized.encode(errors="replace"), digest_size=8)
    return f"{time:%Y%m%dT%H%M%S}-{digest.hexdigest()}"
