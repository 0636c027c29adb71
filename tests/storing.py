"""Storing mentions with made-up vectors, by the steps that a worker takes."""

import re
from collections import defaultdict
from zlib import crc32

import numpy as np

from polarwatch.ingest.repeats import without_repeats
from polarwatch.offline.contents import read_contents
from polarwatch.records import Match
from polarwatch.storage.batches import store_mentions, store_records


def store(db, study, encoder, embedded, removals=(), live=False):
    """Only the records that have mentions reach the archive."""
    by_record, vectors = defaultdict(list), {}
    for mention, vector in embedded:
        by_record[mention.record].append(mention)
        vectors[_key(mention)] = vector
    matches = [
        Match(record, its[0].series.side, len(record.text.split()), its)
        for record, its in by_record.items()
    ]
    if new := store_records(db, study, matches, removals):
        store_mentions(db, study, encoder, [(one, vectors[_key(one)]) for one in new], live)


def vector_of_words(passage, dims=96):
    """It counts the words around the keyword, the nearest ones most."""
    text, vector = passage.text.lower(), np.zeros(dims, np.float32)
    before, after = (re.findall(r"\w+", x) for x in (text[: passage.start], text[passage.end :]))
    for words in reversed(before), after:
        for distance, word in enumerate(words, 1):
            vector[crc32(word.encode()) % dims] += 1 / distance
    return vector / np.linalg.norm(vector)


def _key(mention):
    """Storing may extend a short id."""
    one = mention.record
    return one.source, one.id.split("~")[0], one.time, mention.series, mention.model_input


def counted_mentions(records, matcher):
    """Those that `analyze` would score."""
    corpus = read_contents((one, matcher.match(one)) for one in records)
    return list(without_repeats(corpus.mentions))
