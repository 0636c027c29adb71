"""Storing mentions with made-up vectors, by the steps that a worker takes."""

from collections import defaultdict

from polarwatch.ingest.repeats import without_repeats
from polarwatch.offline import read_corpus
from polarwatch.records import Match
from polarwatch.storage.batches import store_mentions, store_records


def store(db, study, encoder, embedded, removals=(), live=False):
    """Only the records that have mentions reach the archive."""
    by_record, vectors = defaultdict(list), {}
    for mention, vector in embedded:
        by_record[mention.record].append(mention)
        vectors[mention.record.time, mention.series, mention.model_input, mention.record.id] = (
            vector
        )
    matches = [
        Match(record, its[0].series.side, len(record.text.split()), its)
        for record, its in by_record.items()
    ]
    if new := store_records(db, study, matches, removals):
        keys = ((m.record.time, m.series, m.model_input, m.record.id.split("~")[0]) for m in new)
        store_mentions(
            db, study, encoder, list(zip(new, map(vectors.get, keys), strict=True)), live
        )


def counted_mentions(records, matcher):
    """Those that `analyze` would score."""
    corpus = read_corpus((one, matcher.match(one)) for one in records)
    return list(without_repeats(corpus.mentions))
