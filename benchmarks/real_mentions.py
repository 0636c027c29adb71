"""One keyword's mentions in a corpus file, with their vectors, for the calibration scripts."""

import argparse
from pathlib import Path

from polarwatch.inference.encoder import load_encoder
from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.ingest.matching import Matcher
from polarwatch.ingest.repeats import without_repeats
from polarwatch.periods import chosen_dates
from polarwatch.records import Record
from polarwatch.study import load_study


def argument_parser(doc):
    parser = argparse.ArgumentParser(description=doc.splitlines()[0])
    parser.add_argument("corpus", type=Path, help="records of one medium")
    parser.add_argument("keyword")
    parser.add_argument("--sides", nargs=2, default=["cnn", "foxnews"], help="two sources")
    parser.add_argument("--since")
    parser.add_argument("--until")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def read_mentions(options):
    """Each (is on the first side, unit, time, vector) that is not a repeat, in order of time."""
    matcher = Matcher(load_study(keywords=[options.keyword], sides=options.sides))
    dates = chosen_dates(options.since, options.until)
    found = [
        mention
        for record in read_files([options.corpus], ReadOptions())
        if isinstance(record, Record) and record.time.date() in dates
        for mention in matcher.mentions(record)
    ]
    counted = sorted(without_repeats(found), key=lambda one: (one.record.time, one.fingerprint))
    vectors = load_encoder().embed([mention.model_input for mention in counted])
    return [
        (one.series.side == options.sides[0], one.record.unit, one.record.time, vector)
        for one, vector in zip(counted, vectors, strict=True)
    ]
