"""`polarwatch worker`, with hashes in place of its two models, and only FAULTS_JOBS.

SIGUSR1 makes it kill itself just before its next ack of a record. The worker that takes the file
STOP_IN_FILL from POLARWATCH_HOME stops in the middle of a fill. FAULTS_MUTATION plants a bug.
"""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import faust
import numpy as np
from faults.studies import KEYWORDS
from faults.traffic import vector_of

from polarwatch.inference import encoder
from polarwatch.inference.backends import Backend
from polarwatch.inference.regard import scorer
from polarwatch.records import Span
from polarwatch.storage import batches, filling, jobs
from polarwatch.streams.agents import app as agents

STOP_IN_FILL = "stop-in-fill"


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


def stop_in_a_fill_if_asked():
    candidates = filling.candidates

    def interrupted(*arguments):
        for rows in candidates(*arguments):
            yield rows  # they are revised by now, and their chunk is not yet finished
            with suppress(FileNotFoundError):
                Path(os.environ["POLARWATCH_HOME"], STOP_IN_FILL).unlink()
                os.kill(os.getpid(), signal.SIGSTOP)

    filling.candidates = interrupted


def remove_the_ledger_check():
    unseen = batches.unseen

    def blind(db, *arguments):
        with db.transaction(force_rollback=True):
            db.execute("CREATE TEMPORARY TABLE ledger (LIKE ledger)")  # it hides the real one
            return unseen(db, *arguments)

    batches.unseen = blind


def ack_before_the_commit():
    unacked = agents.batches

    async def hasty(*arguments):
        async for events in unacked(*arguments):
            for event in events:
                event.ack()
            yield events

    agents.batches = hasty


def finish_a_chunk_before_its_work():
    next_chunk, finish_chunk = filling.next_chunk, filling.finish_chunk

    def hasty(db):
        if chunk := next_chunk(db):
            finish_chunk(db, chunk)
        return chunk

    filling.next_chunk, filling.finish_chunk = hasty, lambda *_: None


MUTATIONS = {
    "ledger": remove_the_ledger_check,
    "ack": ack_before_the_commit,
    "fill": finish_a_chunk_before_its_work,
}

if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, die_before_the_next_ack)
    encoder.load_encoder = lambda *_: HashEncoder()
    scorer.load_scorer = lambda *_: HashScorer()
    agents.SESSION_TIMEOUT_S = 6  # Kafka's least; the suite would spend its time waiting
    jobs.COOLDOWN_IF_KILLED = timedelta(seconds=1)
    filling.CHUNK_DAYS, filling.BATCH = 3, 20  # so that a small archive takes many steps
    stop_in_a_fill_if_asked()
    if mutation := os.environ.get("FAULTS_MUTATION"):
        MUTATIONS[mutation]()

    from polarwatch.cli import main
    from polarwatch.jobs.runner import JOBS

    names = os.environ.get("FAULTS_JOBS", "").split()
    kept = {name: replace(JOBS[name], interval=timedelta(seconds=30)) for name in names}
    JOBS.clear()
    JOBS.update(kept)
    main()
