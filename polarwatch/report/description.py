"""A subject's stored description: its frames, drivers and words over its whole history."""

from dataclasses import replace

from pydantic import TypeAdapter

from polarwatch.analysis.explanation import Description, Frame
from polarwatch.report.sharing import is_shareable
from polarwatch.storage.database import Connection
from polarwatch.storage.frames import stored_description
from polarwatch.subjects import Subject

_JSON = TypeAdapter(Description)


def read_description(db: Connection, subject: Subject, *, quotes: bool) -> Description | None:
    """Each frame's number is its lasting id. Without quotes, it names no speaker or handle."""
    if not (row := stored_description(db, subject)):
        return None
    found = _JSON.validate_json(row.description)
    frames = [replace(x, number=at) for x, at in zip(found.frames, row.frame_ids, strict=True)]
    if quotes:
        return replace(found, frames=frames)
    frames, words = list(map(_shareable_frame, frames)), _shareable_words(found.words)
    # The summary must still be able to warn that a gap rests on one speaker.
    drivers = [replace(x, speaker="one show or account") for x in found.drivers[:1]]
    return replace(found, frames=frames, words=words, drivers=drivers)


def _shareable_frame(frame: Frame) -> Frame:
    frame = replace(frame, words=_shareable_words(frame.words))
    if is_shareable({"label": frame.label}):
        return frame
    return replace(frame, label=f"unnamed frame {frame.number}", phrase_a=None, phrase_b=None)


def _shareable_words(words: dict[str, list[str]]) -> dict[str, list[str]]:
    return {side: [x for x in its if is_shareable({"word": x})] for side, its in words.items()}
