"""Real passages with model-made labels. The label files hold ids, offsets and scores, not text.

A line is a record's id, the CRC-32 of its cleaned text, and then its spans, all parted by "|".
Scores are in tenths. In train.txt a span is `start end` and three scores, or one for a Topic. In
test.txt the one span has two Oppose–Advocate scores, from two separate runs of the labelling model.
"""

import gzip
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from polarwatch.inference.regard.examples import Example, Label
from polarwatch.ingest.cleaning import clean
from polarwatch.records import InputError, Record

LABELS = Path(__file__).with_name("passage_labels")
CORPORA = (
    "congress_tweets",
    "congress_all_2020",
    "tv_climate_snippets",
    "unfiltered/tv_caption_turns",
    "web_news_paragraphs",
)


@dataclass(frozen=True, slots=True)
class Stand:
    """A set-aside passage, and its author's regard for one target by each of the two labels."""

    record: Record
    start: int
    end: int
    scores: tuple[float, float]


@cache
def rows(corpora: Path) -> dict[str, dict[str, Any]]:
    """Every record of the corpora, by its id."""
    found: dict[str, dict[str, Any]] = {}
    for name in CORPORA:
        with gzip.open(corpora / f"{name}.jsonl.gz") as lines:
            for row in map(json.loads, lines):
                found.setdefault(row["id"], row)
    return found


def cleaned(row: dict[str, Any]) -> Record:
    return clean(Record.model_validate(row))


def labelled_ids(split: str) -> set[str]:
    return {line.partition("|")[0] for line in _lines(split)}


def training_passages(corpora: Path) -> Iterator[Example]:
    for record, spans in _labelled(corpora, "train"):
        labels = (
            Label(start, end, "character", (first / 10, rest[0] / 10, rest[1] / 10))
            if rest
            else Label(start, end, "topic", (first / 10, None, None))
            for start, end, first, *rest in spans
        )
        yield Example(record.text, tuple(labels), complete=True)


def set_aside_passages(corpora: Path) -> Iterator[Stand]:
    for record, [(start, end, first, second)] in _labelled(corpora, "test"):
        yield Stand(record, start, end, (first / 10, second / 10))


def _lines(split: str) -> list[str]:
    return (LABELS / f"{split}.txt").read_text("ascii").splitlines()


def _labelled(corpora: Path, split: str) -> Iterator[tuple[Record, list[list[int]]]]:
    for line in _lines(split):
        record_id, checksum, *spans = line.split("|")
        if record_id not in rows(corpora):
            raise InputError(f"The corpora in {corpora} lack the labelled record {record_id}.")
        record = cleaned(rows(corpora)[record_id])
        if f"{zlib.crc32(record.text.encode()):08x}" != checksum:
            raise InputError(f"The record {record_id} is not the text that was labelled.")
        yield record, [list(map(int, span.split())) for span in spans]
