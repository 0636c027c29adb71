"""Reading what the functions are given: paths, records, dicts and DataFrames, or the monitor."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from polarwatch.analysis.corpus import Corpus
from polarwatch.inference.whisper import transcribe
from polarwatch.ingest.files import ReadOptions, find_files, read_files
from polarwatch.ingest.files.objects import records_in
from polarwatch.ingest.matching import Matcher
from polarwatch.ingest.tally import Tally, say
from polarwatch.offline.contents import Contents, read_contents
from polarwatch.offline.corpus import FileCorpus, with_keyword
from polarwatch.offline.models import Models
from polarwatch.records import InputError, Record, Rejected
from polarwatch.services.running import running_addresses
from polarwatch.settings import read_settings
from polarwatch.study import Study, load_study

Input: TypeAlias = Record | Mapping[Any, Any] | str | PathLike[str]
Inputs: TypeAlias = Input | Iterable[Input]
Keep: TypeAlias = Callable[[str, Record], bool]


def read_inputs(
    records: Inputs,
    matcher: Matcher,
    options: ReadOptions | None,
    keep: Keep = lambda side, record: False,
) -> Contents:
    """Bad records and the summary go to standard error. A file that is cut off raises."""
    tally, parts = Tally(), _read(records, options or ReadOptions())
    matched = (pair for origin, items in parts for pair in tally.match(origin, items, matcher))
    contents = read_contents(matched, keep)
    for line in tally.summary():
        say(line)
    return contents


@contextmanager
def open_corpus(
    records: Inputs | None,
    study: Study | None,
    options: ReadOptions | None,
    models: Models,
    keep: Keep,
    keyword: str | None = None,
    *,
    regard: bool = False,
) -> Iterator[Corpus]:
    """The records, or with None the monitor."""
    if records is not None:
        study = with_keyword(study or load_study(), keyword) if keyword else study or load_study()
        yield FileCorpus(read_inputs(records, Matcher(study), options, keep), study, models, regard)
        return
    from polarwatch.jobs.corpus import current_corpus
    from polarwatch.storage.database import open_database

    if study or options:
        raise InputError("A study and options are for records. The monitor has its own study.")
    if not (url := read_settings().database or running_addresses().get("database")):
        raise InputError("Give some records, start `polarwatch up`, or set POLARWATCH_DATABASE.")
    with open_database(url) as db:
        yield current_corpus(db, models.backend, models.in_steps)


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


def text_of(number: int, item: object) -> str:
    fields = _fields(item)
    text = fields.get("text") if isinstance(fields, dict) else item
    if not isinstance(text, str):
        raise InputError(f"item {number}: no text in {item!r:.60}")
    return text
