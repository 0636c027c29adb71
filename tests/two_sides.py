"""Made-up talk of two sides, and a BERT small enough to learn from it in a moment."""

from datetime import UTC, datetime, time, timedelta
from random import Random

import numpy as np
from harness import record
from storing import store

from polarwatch.ingest.matching import Matcher
from polarwatch.storage.database import now, scalar
from polarwatch.storage.lag import save_sample

COMMON = (
    "mayor river school budget winter market bridge doctor garden letter "
    "farmer church engine window coffee island museum ticket forest kitchen"
)


def sentence(random, extra=None, keyword="police"):
    words = [*random.sample(COMMON.split(), 4), extra or random.choice(COMMON.split())]
    random.shuffle(words)
    return " ".join([keyword, *words])


def tiny_bert():
    import torch
    from transformers import BertConfig, BertForMaskedLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 128, "num_attention_heads": 2}
    return BertForMaskedLM(BertConfig(num_hidden_layers=2, **sizes)).eval()


def store_talk(db, study, medium, days, words, keyword="police"):
    """A record a day from each source in `words`, which has the word that it favours."""
    records = [
        record(
            sentence(Random(f"{keyword} {medium} {source} {day}"), word, keyword),
            id=f"{keyword} {day}",
            time=datetime.combine(day, time(12), UTC),
            medium=medium,
            source=source,
            show="News",
        )
        for day in days
        for source, word in words.items()
    ]
    return store_records(db, study, records)


def store_records(db, study, records):
    matcher = Matcher(study)
    mentions = [mention for one in records for mention in matcher.mentions(one)]
    store(db, study, "made-up", [(mention, np.ones(1)) for mention in mentions])
    return records


def store_scores(db, keyword, medium, periods, values, sides=("cnn", "foxnews")):
    """Scores whose divergence is `values`, and whose sp is the same backward in time."""
    db.cursor().executemany(
        "INSERT INTO period_scores VALUES (%s, %s, %s, %s, %s, %s, %s, %s, 9, 9, %s, %s)",
        [
            (period.grain.value, keyword, medium, period.first, period.last, period.label, *rest)
            for period, sp, divergence in zip(periods, values[::-1], values, strict=True)
            for rest in [(*sides, float(sp), float(divergence))]
        ],
    )


def leader_and_follower(length, lag, seed=0):
    noise = np.random.default_rng(seed).normal(size=(2, length + lag))
    return noise[0, lag:], noise[0, :-lag] + 0.3 * noise[1, lag:]


def let_history_arrive(db):
    """As a worker would sample the lag just after a short backfill."""
    sent = scalar(db, "SELECT coalesce(max(sent), 0) FROM lag_samples")
    save_sample(db, now(db) - timedelta(seconds=1), {"backfill": (sent, 0)})
    save_sample(db, now(db), {"backfill": (sent + 1, 0)})


def let_history_settle(db, since=timedelta(hours=1)):
    """As if the last record of history had been sent so long ago."""
    sent = scalar(db, "SELECT coalesce(max(sent), 1) FROM lag_samples")
    db.execute("DELETE FROM lag_samples")
    for ago in (since, timedelta(minutes=1), timedelta(seconds=2)):
        if ago <= since:
            save_sample(db, now(db) - ago, {"backfill": (sent, 0)})
