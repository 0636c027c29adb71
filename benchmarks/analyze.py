"""The whole of `polarwatch analyze` against the bare encoder, and a second run against the first.

Usage: analyze.py [CORPUS.jsonl.gz | "" [RECORDS]]. Without a corpus the text is synthetic.
Prints measure, result and target, separated by tabs, and exits 1 if a target is missed.
"""

import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path

from polarwatch.inference.encoder import load_encoder, sample_passages
from polarwatch.ingest.matching import Matcher
from polarwatch.records import Record
from polarwatch.study import load_study

KEYWORD, RECORDS = "climate change", 3000
SAMPLE = 512  # records: what the encoder takes at once, so that its batches are as full as ever
MIN_RATE, MAX_SECOND = 0.9, 0.1


def from_corpus(path):
    with gzip.open(path) as corpus:
        lines = corpus.readlines()
    random.Random(0).shuffle(lines)
    return map(Record.decode, lines)


def synthetic():
    """Snippets of about 50 tokens from 20 shows, over ten years."""
    rng = random.Random(0)
    words = [word for one in sample_passages("calibration") for word in one.text.lower().split()]
    for number in count():
        yield Record(
            id=f"synthetic-{number}",
            time=datetime(2010, 1, 1, tzinfo=UTC) + timedelta(rng.uniform(0, 3650)),
            medium="broadcast",
            source=rng.choice(["cnn", "foxnews"]),
            show=f"Show {rng.randrange(10)}",
            text=" ".join([*rng.choices(words, k=20), KEYWORD, *rng.choices(words, k=20)]),
        )


def distinct(records):
    """Each record with its passages, if it has some and none repeats or equals an earlier one."""
    matcher, seen = Matcher(load_study(keywords=[KEYWORD])), set()
    for record in records:
        mentions = matcher.mentions(record)
        marks = {mark for one in mentions for mark in (one.fingerprint, one.model_input.text)}
        if marks and seen.isdisjoint(marks):
            seen |= marks
            yield record, [one.model_input for one in mentions]


def seconds_a_record(encoder, sample):
    began = time.perf_counter()
    encoder.embed([passage for _, passages in sample for passage in passages])
    return (time.perf_counter() - began) / len(sample)


def analyze(file, home):
    """The command's seconds and rows. Its cache is in `home`."""
    kept = "POLARWATCH_CACHE", "POLARWATCH_THREADS"
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in kept or not name.startswith("POLARWATCH_")
    }
    options = "--keyword", KEYWORD, "--period", "year", "--format", "json"
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "polarwatch", "analyze", file, *options],
        env=environment | {"POLARWATCH_HOME": home},
        stdout=subprocess.PIPE,
        check=True,
    )
    return time.perf_counter() - began, json.loads(done.stdout)


def rows(chosen):
    size = min(SAMPLE, len(chosen) // 2)
    encoder = load_encoder()  # which also compiles it, if this machine never has
    seconds_a_record(encoder, chosen[size : size + size // 2])  # it generates code for each shape
    with tempfile.TemporaryDirectory() as home:
        file = Path(home) / "records.jsonl"
        in_order = sorted((record for record, _ in chosen), key=lambda record: record.time)
        file.write_bytes(b"".join(record.encode() + b"\n" for record in in_order))
        before = seconds_a_record(encoder, chosen[:size])
        first, scores = analyze(file, home)
        after = seconds_a_record(encoder, chosen[-size:])
        second, again = analyze(file, home)
    if sum(row["n_a"] + row["n_b"] for row in scores) != sum(len(own) for _, own in chosen):
        sys.exit("analyze did not count every mention, so its time says nothing.")
    if again != scores:
        sys.exit("The second analyze gave other scores than the first.")

    rate, bare = len(chosen) / first, 2 / (before + after)
    yield (
        f"analyze by year against the bare encoder, on {len(chosen):,} records",
        f"{rate / bare:.0%} ({rate:.1f} records a second on {encoder.backend}; "
        f"bare {1 / before:.1f} before and {1 / after:.1f} after)",
        f"{MIN_RATE:.0%}",
        rate / bare >= MIN_RATE,
    )
    yield (
        "a second analyze of the same files, against the first",
        f"{second / first:.1%} of the time ({second:.1f} s against {first:.1f} s)",
        f"{MAX_SECOND:.0%}",
        second / first <= MAX_SECOND,
    )


def main(corpus=None, records=RECORDS):
    chosen = list(islice(distinct(from_corpus(corpus) if corpus else synthetic()), int(records)))
    if len(chosen) < int(records):
        sys.exit(f"{corpus} has only {len(chosen):,} distinct records with {KEYWORD!r} on a side.")
    missed = False
    for measure, result, target, met in rows(chosen):
        print(measure, result, target, sep="\t", flush=True)
        missed |= not met
    return missed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
