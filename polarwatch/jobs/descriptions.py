"""The frames job's last step: it stores what `explain` would say of each pair of sides."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from pydantic import TypeAdapter

from polarwatch.analysis.corpus import Use
from polarwatch.analysis.explanation import Description, describe
from polarwatch.analysis.frames import Frames
from polarwatch.periods import ALWAYS, Period
from polarwatch.storage.corpus import spans
from polarwatch.storage.database import Connection
from polarwatch.storage.frames import replace_descriptions
from polarwatch.storage.settings import ENCODER, setting
from polarwatch.study import Study
from polarwatch.subjects import subjects_of


def refresh_descriptions(
    db: Connection, study: Study, medium: str, uses: Sequence[Use], frames: Frames, ids: list[int]
) -> None:
    """Examples are left out, as they would outlast their records. Regard has a job of its own."""
    keyword, speaking, rows = frames.keyword, {use.quote.side for use in uses}, []
    days = [*spans(db, ALWAYS).get(medium, ()), *(use.quote.time.date() for use in uses)]
    for subject in subjects_of(study, keyword, medium):
        if speaking.issuperset(subject.sides):
            found = describe(study, subject, uses, frames, Period.between(min(days), max(days)))
            bare = [replace(frame, examples=[], regard=None) for frame in found.frames]
            text = TypeAdapter(Description).dump_json(replace(found, frames=bare, regard=None))
            a, b = (study.series(keyword, medium, side).version for side in subject.sides)
            rows.append(
                asdict(subject)
                | {"version_a": a, "version_b": b, "model": setting(db, ENCODER)}
                | {"frame_ids": ids, "description": text.decode()}
            )
    replace_descriptions(db, keyword, medium, rows)
