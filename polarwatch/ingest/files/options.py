"""What the user says about files that the files do not say themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from enum import StrEnum

from polarwatch.records import InputError


class FileFormat(StrEnum):
    JSON = "json"
    TABLE = "csv"
    XLSX = "xlsx"
    PARQUET = "parquet"
    SRT = "srt"
    VTT = "vtt"
    SCC = "scc"
    TTML = "ttml"
    JSON3 = "json3"  # YouTube's
    WHISPER = "whisper"  # its tables and its JSON
    AUDIO = "audio"  # or video, whose sound is transcribed


@dataclass(frozen=True, kw_only=True)
class SavedAs:
    """How a file was saved."""

    encoding: str = "utf-8"
    day_first: bool | None = None  # None: each file has to show its own order

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding: {self.encoding!r} is unknown. Try cp1252 or utf-16."
            ) from None


@dataclass(frozen=True, kw_only=True)
class ReadOptions(SavedAs):
    """`source`, `medium`, `show` and `start` are defaults. They never overrule a file."""

    source: str | None = None
    medium: str | None = None
    show: str | None = None
    start: datetime | None = None  # when a caption file's clock read zero
    timezone: tzinfo = UTC  # of times that name none
    columns: Mapping[str, str] = field(default_factory=dict)  # a record's field: a table's column
    read_as: FileFormat | None = None  # for files whose names do not say
    keep_commercials: bool = False
