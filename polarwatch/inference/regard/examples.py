"""A text with spans marked in it, in the JSON shape that `regard` reads and prints."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BaseModel, Field, StrictInt, ValidationError, model_validator

from polarwatch.inference.regard.decoding import Kind
from polarwatch.records import BadRecord, explain

MAX_SPAN_LENGTH = 2000  # characters; far longer than any phrase

Scores = tuple[float | None, float | None, float | None]  # None is unknown
UNSCORED: Scores = (None, None, None)


@dataclass(frozen=True, slots=True)
class Label:
    start: int
    end: int
    kind: Kind | None = None  # None if the bounds are not a head phrase: the tagger ignores it
    scores: Scores = UNSCORED


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    labels: tuple[Label, ...]
    complete: bool = False  # every Character and Topic is marked, so all other words are neither


Score = Annotated[float, Field(ge=-1, le=1)]


class _SpanFields(BaseModel):
    start: StrictInt
    end: StrictInt
    text: str | None = None
    kind: Kind | None = None
    oppose_advocate: Score | None = None
    harmful_helpful: Score | None = None
    victimized_aided: Score | None = None


class _LineFields(BaseModel):
    text: str
    spans: list[_SpanFields]
    complete: bool | None = None

    @model_validator(mode="after")
    def _spans_lie_in_text(self) -> Self:
        for span in self.spans:
            check_span(self.text, span.start, span.end)
            if span.text not in (None, found := self.text[span.start : span.end]):
                raise ValueError(
                    f"span {span.start}-{span.end} is {found!r:.60}, not {span.text!r:.60}. "
                    "Offsets count Unicode code points from 0, and the end is exclusive"
                )
        return self


def check_span(text: str, start: int, end: int) -> None:
    if not 0 <= start < end <= len(text):
        raise BadRecord(f"span {start}-{end} is not a part of a text of {len(text)} characters")
    if end - start > MAX_SPAN_LENGTH:
        raise BadRecord(f"span {start}-{end} is longer than {MAX_SPAN_LENGTH:,} characters")


def parse_example(fields: object) -> Example:
    """Read one line in the shape that `polarwatch regard` prints. Raises BadRecord."""
    if not isinstance(fields, dict):
        raise BadRecord("not a JSON object")
    try:
        line = _LineFields.model_validate(fields)
    except ValidationError as error:
        raise BadRecord(explain(error)) from None
    labels = []
    for span in line.spans:
        scores = span.oppose_advocate, span.harmful_helpful, span.victimized_aided
        if span.kind == "topic":  # the other two axes are defined for Characters only
            scores = scores[0], None, None
        labels.append(Label(span.start, span.end, span.kind, scores))
    complete = all(label.kind for label in labels) and line.complete is not False
    return Example(line.text, tuple(labels), complete)
