"""`polarwatch worker`, with hashes in place of its two models, and only the scores job.

SIGUSR1 makes it kill itself just before its next ack of a record. FAULTS_MUTATION plants a bug.
"""

import os
import signal
from dataclasses import dataclass, replace
from datetime import timedelta

import faust
import numpy as np
from faults.traffic import KEYWORDS, vector_of

from polarwatch.inference import encoder
from polarwatch.inference.backends import Backend
from polarwatch.inference.regard import scorer
from polarwatch.records import Span
from polarwatch.storage import ledger
from polarwatch.streams.agents import app as agents


class HashEncoder:
    backend = Backend.TORCH

    def embed(self, passages):
        return np.array([vector_of(passage.text) for passage in passages], np.float32)


@dataclass(frozen=True)
class HashScorer:
    identity: str = "hash"
    runner: None = None

    def score(self, texts, spans=None):
        return [
            [
                Span(start, start + len(word), word, "topic", *vector_of(text)[:3].tolist())
                for word in KEYWORDS
                if (start := text.find(word)) >= 0
            ]
            for text in texts
        ]


def die_before_the_next_ack(*_):
    ack = faust.Event.ack

    def fatal(event):
        if "matched" not in event.message.topic:
            os.kill(os.getpid(), signal.SIGKILL)
        return ack(event)

    faust.Event.ack = fatal


def remove_the_ledger_check():
    unseen = ledger.unseen

    def blind(db, *arguments):
        with db.transaction(force_rollback=True):
            db.execute("CREATE TEMPORARY TABLE ledger (LIKE ledger)")  # it hides the real one
            return unseen(db, *arguments)

    ledger.unseen = blind


def ack_before_the_commit():
    batches = agents.batches

    async def hasty(*arguments):
        async for events in batches(*arguments):
            for event in events:
                event.ack()
            yield events

    agents.batches = hasty


MUTATIONS = {"ledger": remove_the_ledger_check, "ack": ack_before_the_commit}

if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, die_before_the_next_ack)
    encoder.load_encoder = lambda *_: HashEncoder()
    scorer.load_scorer = lambda *_: HashScorer()
    agents.SESSION_TIMEOUT_S = 6  # Kafka's least; the suite would spend its time waiting
    if mutation := os.environ["FAULTS_MUTATION"]:
        MUTATIONS[mutation]()

    from polarwatch.cli import main
    from polarwatch.jobs.runner import JOBS

    scores = replace(JOBS["scores"], interval=timedelta(seconds=30))
    JOBS.clear()
    JOBS["scores"] = scores
    main()
