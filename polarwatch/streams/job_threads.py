"""Runs the jobs that need a model inside a worker: fill, a regard upgrade, and last vocabulary."""

import logging
import time
from collections.abc import Sequence
from functools import cache, partial
from threading import Event, Thread

import numpy as np
from numpy.typing import NDArray

from polarwatch.inference.encoder import Encoder, embed_groups, encoder_identity
from polarwatch.inference.regard.scorer import Scorer
from polarwatch.jobs.fill import Filler
from polarwatch.jobs.job import Job
from polarwatch.jobs.model_change import upgrade_job
from polarwatch.jobs.vocabulary import VocabularyKeeper
from polarwatch.records import Passage, Record
from polarwatch.storage.database import Session, connect
from polarwatch.streams.agents.regard import score_behind_live_work
from polarwatch.streams.agents.scheduler import PRIORITY, BatchSizer, CpuScheduler
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Broker, Lane

VOCABULARY_CHECK_S = 10  # a check reads the word counts of every day
SPARE_SLICE_S = 1  # of the encoder's time: the most that a live record waits for it
# A slice waits this long for the lanes, and this many times its own length for the jobs. Then it
# runs anyway, so that a busy worker still finishes.
MAX_SPARE_WAIT_S, MAX_SPARE_WAIT_SLICES = 10, 10

log = logging.getLogger(__name__)


class JobThread:
    def __init__(self, job: Job, database_url: str, check_s: float = 0) -> None:
        self._job, self._url, self._thread = job, database_url, Thread()
        self._next_check, self._check_s = time.monotonic(), check_s

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def start_if_due(self, database: Session) -> None:
        if self.running or time.monotonic() < self._next_check:
            return
        self._next_check = time.monotonic() + self._check_s
        if database.run(self._job.is_due):
            self._thread = Thread(target=self._run, daemon=True)
            self._thread.start()

    def _run(self) -> None:
        try:
            with connect(self._url) as db:
                self._job.run(db)
        except Exception:  # its work is still in the database, so the next run takes it up
            log.exception("The %s job failed", self._job.name)


class JobThreads:
    def __init__(
        self,
        broker: Broker,
        database_url: str,
        encoder: Encoder,
        scheduler: CpuScheduler,
        scorer: Scorer | None = None,
    ) -> None:
        self._broker, self._encoder, self._scheduler = broker, encoder, scheduler
        self._jobs_are_idle = Event()
        self._upgrade = None
        if scorer:
            score = partial(score_behind_live_work, scorer, scheduler)
            self._upgrade = JobThread(upgrade_job(scorer.identity, score), database_url)
        identity = encoder_identity(encoder.backend)
        embed = partial(scheduler.map, Lane.BACKFILL, encoder.embed)
        self._fill = JobThread(Filler(identity, embed, self._ask_for_regard).job, database_url)
        vocabulary = VocabularyKeeper(identity, self.embed_in_spare_time).job
        self._vocabulary = JobThread(vocabulary, database_url, VOCABULARY_CHECK_S)

    def start_those_due(self, database: Session, *, other_jobs_run: bool) -> None:
        self._fill.start_if_due(database)
        if self._upgrade:
            self._upgrade.start_if_due(database)
        if other_jobs_run or self._fill.running:
            self._jobs_are_idle.clear()
        else:
            self._jobs_are_idle.set()
            self._vocabulary.start_if_due(database)

    def embed_in_spare_time(self, groups: Sequence[Sequence[Passage]]) -> list[NDArray[np.float32]]:
        """In short slices, each of which waits for the other jobs and for the lanes."""
        vectors, sizers, lane = list[NDArray[np.float32]](), cache(BatchSizer), PRIORITY[-1]
        while len(vectors) < len(groups):
            sizer = sizers(min(SPARE_SLICE_S, self._scheduler.slice_s(lane)))
            part = groups[len(vectors) : len(vectors) + sizer.size]
            self._jobs_are_idle.wait(MAX_SPARE_WAIT_SLICES * sizer.seconds)
            with self._scheduler.take(lane, MAX_SPARE_WAIT_S):
                started = time.perf_counter()
                vectors += embed_groups(self._encoder.embed, part)
                sizer.learn(len(part), time.perf_counter() - started)
        return vectors

    def _ask_for_regard(self, records: list[Record]) -> None:
        with Producer(self._broker, Lane.REGARD_BACKFILL) as producer:
            for record in records:
                producer.send(record)
