"""Bytes in the database for each mention, before and after retention, and for each tombstone.

    python benchmarks/storage_size.py EMPTY_DATABASE_URL RECORDS.jsonl.gz

Vectors are random, as their size is fixed. The regard model reads a sample, whose spans are
stored in turn for all the mentions. The records must be more than a year old.
"""

import gzip
import sys
from dataclasses import replace
from itertools import cycle

import numpy as np

from polarwatch.inference.backends import Backend
from polarwatch.inference.encoder import DIMENSIONS
from polarwatch.inference.regard.scorer import load_scorer
from polarwatch.ingest.matching import Matcher
from polarwatch.jobs.attention import ATTENTION
from polarwatch.jobs.regard import REGARD
from polarwatch.jobs.retention import LEAST_MONTHS, MONTHS
from polarwatch.jobs.runner import RETENTION
from polarwatch.jobs.scores import SCORES
from polarwatch.jobs.spikes import SPIKES
from polarwatch.offline.mention_regard import score
from polarwatch.records import Record
from polarwatch.storage.batches import store_mentions, store_records
from polarwatch.storage.database import connect, migrate, scalar
from polarwatch.storage.regard import store_regard
from polarwatch.storage.settings import save_setting
from polarwatch.storage.studies import adopt_study
from polarwatch.study import load_study

RECORDS, SAMPLE, TOMBSTONES = 3_000, 50, 20_000
PARTS = {
    "archive": "archive|day_counts",
    "mentions": "mentions",
    "ledger": "ledger",
    "regard": "(mention|record)_regard",
    "sums": "sums|unit_sums|sampled_mentions",
    "results": "period_.*|window_tests|final_results",
}


def size(db, tables):
    """Packed tight, with indexes. A hypertable's chunks are its heirs."""
    named = (
        "SELECT oid FROM pg_class WHERE relnamespace = 'polarwatch_store'::regnamespace "
        f"AND relkind = 'r' AND relname ~ '^({tables})$'"
    )
    for (table,) in db.execute(f"SELECT oid::regclass::text FROM ({named}) t").fetchall():
        db.execute(f"VACUUM FULL {table}")
    heirs = f"SELECT inhrelid FROM pg_inherits WHERE inhparent IN ({named})"
    return scalar(db, f"SELECT sum(pg_total_relation_size(oid)) FROM ({named} UNION {heirs}) t")


def main(url, path):
    study = load_study()
    with gzip.open(path) as lines:
        records = sorted(map(Record.decode, lines), key=lambda record: record.time)[-RECORDS:]
    matcher = Matcher(study)
    matches = list(filter(None, map(matcher.match, records)))
    with connect(url) as db:
        migrate(db)
        adopt_study(db, study)
        mentions = store_records(db, study, matches)
        vectors = np.random.default_rng(0).normal(size=(len(mentions), DIMENSIONS))
        store_mentions(db, study, "random", list(zip(mentions, vectors, strict=True)))
        sample = score(load_scorer(Backend.TORCH), mentions[:: len(mentions) // SAMPLE])
        spans = zip(mentions, cycle(sample))
        store_regard(db, "sample", [replace(one, mention=mention) for mention, one in spans])
        for job in (SCORES, ATTENTION, REGARD, SPIKES):
            job.run(db, on_demand=True)
        kept = {part: size(db, tables) for part, tables in PARTS.items()}
        save_setting(db, MONTHS, str(LEAST_MONTHS))
        RETENTION.run(db, on_demand=True)
        days = (records[-1].time - records[0].time).days
        print(f"{len(mentions):,} mentions in {days} days. Bytes for each, kept and then sealed:")
        for part, tables in PARTS.items():
            print(
                f"{part:10}{kept[part] / len(mentions):8.0f}{size(db, tables) / len(mentions):8.0f}"
            )
        post = {"medium": "social", "source": "bluesky", "deleted": True}
        deletions = [Record.from_fields(post | {"id": number}) for number in range(TOMBSTONES)]
        store_records(db, study, [], deletions)
        print(f"A tombstone: {size(db, 'tombstones') / TOMBSTONES:.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
