"""Made-up posts of two parties, and a stand-in encoder that knows what they disagree on."""

from datetime import UTC, datetime
from random import Random
from types import SimpleNamespace
from zlib import crc32

import numpy as np
from harness import record
from keeper import OLD_ENCODER
from two_sides import COMMON

from polarwatch.inference.backends import Backend
from polarwatch.ingest.matching import Matcher
from polarwatch.offline.contents import read_contents
from polarwatch.offline.corpus import FileCorpus
from polarwatch.offline.models import Models
from polarwatch.study import load_study

STUDY = load_study(keywords="police", sides="blue,red")
WORDS = [*COMMON.split(), "police", "border", "harbor", "valley", "castle", "pencil"]
MARK = "so"  # it changes the vector of the word after it


def embed(passages):
    """Noise, and a shift for a word that follows `MARK`."""
    seeds = [crc32(f"{one.start} {one.text}".encode()) for one in passages]
    vectors = np.array([np.random.default_rng(seed).normal(0, 0.15, 16) for seed in seeds])
    for vector, one in zip(vectors, passages, strict=True):
        vector[int(one.text[: one.start].endswith(f" {MARK} "))] += 1
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def post(side, account, text, month=6, day=3, **fields):
    time = datetime(2019, month, day, 12, tzinfo=UTC)
    own = {"id": f"post{crc32(f'{account} {time} {text}'.encode())}x", "medium": "social"}
    return record(text, source=side, account=f"{side}{account}", time=time, **own | fields)


def talk(divided=(), month=6, accounts=20, posts=5, seed=3):
    """Both sides use the same words. Red puts `MARK` before the `divided` ones."""
    random, records = Random(f"{seed} {month}"), []
    for side in "blue", "red":
        for number in range(accounts * posts):
            words = random.sample(WORDS, 8)
            marked = [f"{MARK} {x}" if side == "red" and x in divided else x for x in words]
            text = f"and {', '.join(marked)}."
            records.append(post(side, number % accounts, text, month, 1 + number % 28))
    return records


def about(word, side, accounts, posts=1, month=6):
    random = Random(f"{word} {side}")
    return [
        post(side, account, f"and {word}, {', '.join(random.sample(WORDS, 7))}", month)
        for account in range(accounts)
        for _ in range(posts)
    ]


def use_stand_in(monkeypatch):
    """Have the commands load the stand-in. Returns a list that gains each passage embedded."""
    embedded = []
    encoder = SimpleNamespace(backend=Backend.TORCH, embed=lambda x: embedded.extend(x) or embed(x))
    monkeypatch.setattr("polarwatch.offline.models._encoder", lambda *_: encoder)
    monkeypatch.setattr("polarwatch.jobs.corpus.load_encoder", lambda *_: encoder)
    monkeypatch.setattr("polarwatch.jobs.corpus.encoder_identity", lambda _: OLD_ENCODER)
    return embedded


class StandIns(Models):
    def embed_texts(self, groups):
        return list(map(embed, groups))


def corpus_of(records, study=STUDY, keep=lambda side, record: True):
    match = Matcher(study).match
    return FileCorpus(read_contents(((x, match(x)) for x in records), keep), study, StandIns())
