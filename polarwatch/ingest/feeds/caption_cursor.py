"""The saved position in a channel's last caption file and pipe, to resume after a restart."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel

from polarwatch.ingest.captions.cue_clock import CueClock


class FileCursor(BaseModel):
    offset: int  # a place between cues, at which to resume
    length: int  # of all that was read, which may end within a cue
    checksum: int  # of those bytes
    until: datetime  # the time of the newest cue
    start: datetime | None = None  # None in a cursor that the first release saved
    cue_clock: CueClock | None = None  # likewise

    def matches_start(self, start: datetime) -> bool:
        """Whether the file was followed with this start. An old cursor can only rule it out."""
        return start == self.start if self.start else start <= self.until


class PipeCursor(BaseModel):
    start: datetime
    until: datetime
    opening: list[str]  # the ids of the first cues, by which a replay is recognised
    live: bool  # whether the last cue arrived when it was spoken


class CaptionCursor(BaseModel):
    file: FileCursor | None = None
    pipe: PipeCursor | None = None

    @classmethod
    def decode(cls, cursor: str | None) -> Self:
        if not cursor or cursor.startswith("{"):
            return cls.model_validate_json(cursor or "{}")
        offset, checksum, until = cursor.split()  # as the first release saved it
        fields = {"offset": offset, "length": offset, "checksum": checksum, "until": until}
        return cls.model_validate({"file": fields})
