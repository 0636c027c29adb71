"""The archive's size for each tweet, and the time to find a rare word as it grows tenfold.

    python benchmarks/archive.py TWEETS.jsonl.gz

The tweets' two commonest sources are the sides. Vectors are random. Prints
`measure<TAB>result<TAB>target`, and exits with 1 if a target is missed. It starts a private
PostgreSQL, unless POLARWATCH_TEST_DATABASE names a running one.
"""

import argparse
import gzip
import os
import statistics
import sys
import tempfile
import time
import uuid
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from polarwatch.inference.encoder import DIMENSIONS
from polarwatch.ingest.matching import Matcher
from polarwatch.records import Record
from polarwatch.services.postgresql import private_postgresql
from polarwatch.storage import filling
from polarwatch.storage.batches import store_mentions, store_records
from polarwatch.storage.database import connect, migrate, scalar
from polarwatch.storage.studies import adopt_study
from polarwatch.study import load_study

RARE_WORD, HOLDERS = "quokka", 20  # it is planted in so many tweets of both archives
BATCH, ROUNDS = 1024, 30

misses = []


def report(measure, result, target="", met=True):
    print(measure, result, target, sep="\t", flush=True)
    if not met:
        misses.append(measure)


def new_archive(stack, server, study, tweets):
    """A database with the tweets, stored as a worker would and then left to autovacuum."""
    name = f"bench_{uuid.uuid4().hex[:12]}"
    admin = stack.enter_context(connect(server))
    admin.execute(f"CREATE DATABASE {name}")
    stack.callback(admin.execute, f"DROP DATABASE {name} WITH (FORCE)")
    db = stack.enter_context(connect(urlsplit(server)._replace(path=f"/{name}").geturl()))
    migrate(db)
    adopt_study(db, study)
    matcher, chance = Matcher(study), np.random.default_rng(0)
    for start in range(0, len(tweets), BATCH):
        matches = list(filter(None, map(matcher.match, tweets[start : start + BATCH])))
        new = store_records(db, study, matches)
        vectors = chance.normal(size=(len(new), DIMENSIONS))
        store_mentions(db, study, "random", list(zip(new, vectors, strict=True)))
    db.execute("VACUUM ANALYZE")
    return db


def one_search(db):
    query = "SELECT * FROM archive WHERE search_words(text) @@ %s::tsquery"
    return lambda: db.execute(query, [f"{RARE_WORD}:*"]).fetchall()


def search_by_the_fill(db):
    """The fill job's search of each chunk that `watch` has marked."""
    chunks = []
    while chunk := filling.next_chunk(db):
        chunks.append(chunk)
        filling.finish_chunk(db, chunk)
    return lambda: [
        row for one in chunks for rows in filling.candidates(db, one, [RARE_WORD]) for row in rows
    ]


def median_ms(searches):
    """The archives take turns, so that other work on the machine slows them alike."""
    times = [[] for _ in searches]
    for _ in range(ROUNDS):
        for search, its in zip(searches, times, strict=True):
            started = time.perf_counter()
            found = len(search())
            its.append(1000 * (time.perf_counter() - started))
            if found != HOLDERS:
                sys.exit(f"Found {found} tweets with {RARE_WORD!r}, of {HOLDERS}.")
    return map(statistics.median, times)


def main(stack, path, scale):
    with gzip.open(path) as lines:
        tweets = list(map(Record.decode, lines))[:: round(1 / scale)]
    sides = [source for source, _ in Counter(one.source for one in tweets).most_common(2)]
    study, tweets = load_study(sides=sides), [one for one in tweets if one.source in sides]
    for number in np.linspace(0, len(tweets) // 10 - 1, HOLDERS, dtype=int) * 10:
        tweets[number] = tweets[number].model_copy(
            update={"text": f"{RARE_WORD} {tweets[number].text}"}
        )
    if not (server := os.environ.get("POLARWATCH_TEST_DATABASE")):
        child, server = private_postgresql(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.callback(child.stop)
        child.start()
        child.wait_until_ready()
    archives = [new_archive(stack, server, study, some) for some in (tweets[::10], tweets)]
    few, many = (scalar(db, "SELECT count(*) FROM archive") for db in archives)

    size = scalar(archives[1], "SELECT pg_total_relation_size('archive')") / many
    indexes = scalar(archives[1], "SELECT pg_indexes_size('archive')") / many
    report("an archived tweet, with indexes", f"{size:,.0f} bytes", "1,000 bytes", size < 1000)
    report("of which indexes", f"{indexes:,.0f} bytes")

    for db in archives:
        adopt_study(db, study.watching(RARE_WORD), "watch")
    searches = {"in one search": one_search, "by the fill": search_by_the_fill}
    for how, search in searches.items():
        small, large = median_ms(list(map(search, archives)))
        what = f"finding a rare word {how}, in {many:,} tweets against {few:,}"
        result = f"{large / small:.2f} times ({large:.1f} ms against {small:.1f})"
        report(what, result, "2", large <= 2 * small)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tweets", help="records as .jsonl.gz")
    parser.add_argument("--scale", type=float, default=1, help="of the file, for a trial run")
    options = parser.parse_args()
    with ExitStack() as stack:
        main(stack, options.tweets, options.scale)
    sys.exit(f"Missed: {'; '.join(misses)}" if misses else 0)
