"""`analyze` and `regard` as functions, for notebooks and scripts. They need no services."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polarwatch.inference.backends import Backend
from polarwatch.inference.whisper import transcribe
from polarwatch.ingest.files import ReadOptions, find_files, read_files
from polarwatch.ingest.files.objects import records_in
from polarwatch.ingest.matching import Matcher
from polarwatch.ingest.tally import Tally, say
from polarwatch.offline.contents import read_contents
from polarwatch.offline.models import Models
from polarwatch.offline.scores import attention_in, counted_mentions, score_mentions
from polarwatch.periods import Grain, Period, chosen_dates
from polarwatch.records import InputError, Match, Passage, Record, Rejected, Span
from polarwatch.results import Score
from polarwatch.study import Study, load_study

Input: TypeAlias = Record | Mapping[Any, Any] | str | PathLike[str]
Matched: TypeAlias = Iterable[tuple[Record, Match | None]]


def analyze(
    records: Input | Iterable[Input],
    study: Study | None = None,
    *,
    period: str = "month",
    options: ReadOptions | None = None,
    backend: str = "auto",
    raw: bool = False,
    since: str | date | None = None,
    until: str | date | None = None,
    sample: int | None = None,
) -> list[Score]:
    """Score records, dicts of their fields, files and folders, as `polarwatch analyze` does.

    Bad records are reported on standard error and passed over. A file that cannot be read in
    full raises InputError, before any model is loaded.
    """
    grain, models, dates = Grain(period), Models(Backend(backend)), chosen_dates(since, until)
    study = study or load_study()
    matcher, tally = Matcher(study, raw=raw), Tally()
    matched = (
        pair
        for origin, items in _read(records, options or ReadOptions())
        for pair in tally.match(origin, items, matcher)
    )
    scores = score_matched(matched, study, grain, models, dates, sample, raw=raw)
    for line in tally.summary():
        say(line)
    return scores


def regard(
    texts: Iterable[str | Record | Mapping[Any, Any]],
    spans: Sequence[Sequence[tuple[int, int]] | None] | None = None,
    *,
    backend: str = "auto",
    weights: str | PathLike[str] | None = None,
) -> list[list[Span]]:
    """The characters and topics of each text, with the author's regard for them.

    Where `spans` has (start, end) pairs for a text, just those are scored.
    """
    if isinstance(texts, str | Record | Mapping) or hasattr(texts, "columns"):
        raise TypeError('regard() takes a list of texts or records, or a column: frame["text"]')
    plain = [_text(number, item) for number, item in enumerate(texts)]
    return Models(Backend(backend), Path(weights) if weights else None).scorer.score(plain, spans)


def score_matched(
    matched: Matched,
    study: Study,
    grain: Grain,
    models: Models,
    dates: Period,
    sample: int | None,
    *,
    raw: bool,
) -> list[Score]:
    """What the command and the function share."""
    contents = read_contents(matched)
    mentions = counted_mentions(contents.mentions, grain, dates, sample, keep_repeats=raw)
    rates, done = attention_in(contents, study, grain, dates), 0
    with models.progress("Embedding") as show:

        def embed(passages: Sequence[Passage]) -> NDArray[np.float32]:
            nonlocal done
            show(done, len(mentions))
            done += len(passages)
            return models.encoder.embed(passages)

        return list(score_mentions(mentions, rates, study, grain, embed))


def _read(given: Any, options: ReadOptions) -> Iterator[tuple[str, Iterable[Record | Rejected]]]:
    """The name and the contents of each file, and of each run of records between files."""
    if isinstance(given, Record | Mapping | str | PathLike):
        given = [given]
    elif hasattr(given, "columns"):  # a DataFrame, over which a loop would give column names
        given = given.to_dict("records")
    for are_paths, run in groupby(enumerate(given), lambda one: isinstance(one[1], str | PathLike)):
        if are_paths:
            for path in find_files([Path(path) for _, path in run], options):
                yield str(path), read_files([path], options, transcribe=transcribe)
        else:
            each = (records_in(_fields(item), f"item {number}", options) for number, item in run)
            yield "The input", (record for records in each for record in records)


def _fields(item: object) -> object:
    """Without NaN and NaT, which stand in a DataFrame's empty cells."""
    if not isinstance(item, Record | Mapping):
        return item
    return {
        name: None if isinstance(value, float | datetime) and value != value else value
        for name, value in dict(item).items()
    }


def _text(number: int, item: object) -> str:
    fields = _fields(item)
    text = fields.get("text") if isinstance(fields, dict) else item
    if not isinstance(text, str):
        raise InputError(f"item {number}: no text in {item!r:.60}")
    return text
