"""`analyze` and `regard` as functions, for notebooks and scripts. They need no services."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polarwatch.inference.backends import Backend
from polarwatch.inference.encoder import load_encoder
from polarwatch.inference.regard.scorer import Scorer, load_scorer
from polarwatch.ingest.files import ReadOptions, find_files, read_files
from polarwatch.ingest.files.objects import records_in
from polarwatch.ingest.matching import Matcher
from polarwatch.ingest.repeats import without_repeats
from polarwatch.ingest.tally import Tally, say
from polarwatch.offline import read_corpus, score_corpus
from polarwatch.periods import Grain
from polarwatch.records import InputError, Match, Passage, Record, Rejected, Span
from polarwatch.results import Score
from polarwatch.study import Study, load_study

Input: TypeAlias = Record | Mapping[Any, Any] | str | PathLike[str]
Matched: TypeAlias = Iterable[tuple[Record, Match | None]]

# A notebook calls again and again, and a model takes seconds to load.
_encoder = lru_cache(1)(load_encoder)


@lru_cache(1)
def _scorer(backend: Backend, weights: Path | None, _saved: float | None) -> Scorer:
    """`_saved` tells apart weights that were trained again under one name."""
    return load_scorer(backend, weights)


def analyze(
    records: Input | Iterable[Input],
    study: Study | None = None,
    *,
    period: str = "month",
    options: ReadOptions | None = None,
    backend: str = "auto",
    raw: bool = False,
) -> list[Score]:
    """Score records, dicts of their fields, files and folders, as `polarwatch analyze` does.

    Bad records are reported on standard error and passed over. A file that cannot be read in
    full raises InputError, before any model is loaded.
    """
    grain, chosen = Grain(period), Backend(backend)
    study = study or load_study()
    matcher, tally = Matcher(study, raw=raw), Tally()
    matched = (
        pair
        for origin, items in _read(records, options or ReadOptions())
        for pair in tally.match(origin, items, matcher)
    )
    scores = score_matched(matched, study, grain, chosen, raw=raw)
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
    path = Path(weights) if weights else None
    saved = path.stat().st_mtime if path and path.exists() else None
    return _scorer(Backend(backend), path, saved).score(plain, spans)


def score_matched(
    matched: Matched,
    study: Study,
    grain: Grain,
    backend: Backend,
    *,
    raw: bool,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Score]:
    """What the command and the function share. `on_progress` is told of mentions embedded."""
    corpus, done = read_corpus(matched), 0
    total = sum(1 for _ in (corpus.mentions if raw else without_repeats(corpus.mentions)))

    def embed(passages: Sequence[Passage]) -> NDArray[np.float32]:
        nonlocal done
        on_progress(done, total)
        done += len(passages)
        return _encoder(backend).embed(passages)

    return list(score_corpus(corpus, study, grain, embed, keep_repeats=raw))


def _read(given: Any, options: ReadOptions) -> Iterator[tuple[str, Iterable[Record | Rejected]]]:
    """The name and the contents of each file, and of each run of records between files."""
    if isinstance(given, Record | Mapping | str | PathLike):
        given = [given]
    elif hasattr(given, "columns"):  # a DataFrame, over which a loop would give column names
        given = given.to_dict("records")
    for are_paths, run in groupby(enumerate(given), lambda one: isinstance(one[1], str | PathLike)):
        if are_paths:
            for path in find_files([Path(path) for _, path in run], options):
                yield str(path), read_files([path], options)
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
