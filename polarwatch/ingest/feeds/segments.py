"""Raw caption segments as they travel on Kafka, and how a live channel's become turns."""

from copy import deepcopy
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from polarwatch.channels import source_of
from polarwatch.ingest.captions.commercials import LONG_QUIET, LONGEST_BREAK, BreakFilter
from polarwatch.ingest.captions.cues import MAX_CUE_LENGTH, Cue
from polarwatch.ingest.captions.turns import SILENCE, Joiner
from polarwatch.ingest.internet_archive import content_id
from polarwatch.records import MAX_NAME_LENGTH, Label, Name, Record, Text, Time, Wire, decode_json

SENTENCE_TIMEOUT = timedelta(seconds=8)  # a pause, after a cue that took some seconds to say
BREAK_PATIENCE = timedelta(seconds=LONGEST_BREAK)

# Normalising can lengthen a name, and the turns must be able to carry it.
Channel = Annotated[Label, AfterValidator(source_of), Field(max_length=MAX_NAME_LENGTH)]
_End = Annotated[datetime, AfterValidator(lambda end: end.replace(tzinfo=end.tzinfo or UTC))]


class _Message(Wire):
    source: Channel

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if value != "" or name == "text"}


class Segment(_Message):
    """What one channel showed from `time` on, as plain lines."""

    time: Time
    end: _End | None = None  # may be far ahead: a live decoder cannot know it yet
    text: Annotated[Text, Field(max_length=MAX_CUE_LENGTH)]
    show: Name | None = None

    @property
    def id(self) -> str:
        return content_id(self.time, self.text.split())


class Pause(_Message):
    """Says that no segment has followed version `pause_after` of a channel's open turn.

    It queues behind the channel's segments, so that a backlog is never taken for silence.
    """

    pause_after: int
    outlasts_breaks: bool = False  # whether the pause is longer than any commercial break


def decode_segment(message: bytes) -> Segment | Pause:
    """Read one Kafka message. Raises BadRecord."""
    fields = decode_json(message)
    is_pause = isinstance(fields, dict) and "pause_after" in fields
    return (Pause if is_pause else Segment).from_fields(fields)


def join(joiner: Joiner, segment: Segment) -> list[Record]:
    """Add a segment that is known to be new. One that is out of order is kept too."""
    cue = Cue(segment.time, max(segment.time, segment.end or segment.time), segment.text)
    joiner.show = segment.show
    return list(joiner.add_new(cue))


def patience(joiner: Joiner) -> timedelta:
    """How long to wait for the next segment. The wait is longer in mid-sentence."""
    last_words = joiner.latest.text.rstrip(" \n\"'”’") if joiner.latest else ""
    return SENTENCE_TIMEOUT if last_words.endswith(tuple(".?!])♪")) else SILENCE


def end_turn(joiner: Joiner, pause: Pause) -> list[Record]:
    """End the open turn. What may be a commercial stays held, as breaks are full of silences."""
    breaks = joiner.breaks
    if breaks and not pause.outlasts_breaks and _may_drop(breaks):
        joiner.breaks = None
    turns = joiner.flush()
    joiner.breaks = breaks
    return turns


def _may_drop(breaks: BreakFilter) -> bool:
    """Whether any held line would be dropped if the programme resumed after a long silence."""
    if not (breaks.marked and breaks.until):
        return False
    later = breaks.until + timedelta(seconds=LONG_QUIET)
    *kept, _ = deepcopy(breaks).add(Cue(later, later, ">>"))
    return len(kept) < sum(len(spot.lines) for spot in breaks.held)
