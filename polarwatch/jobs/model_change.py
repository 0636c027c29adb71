"""Switch a database to another encoder or regard model while workers keep running."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from polarwatch.inference.encoder import Embed
from polarwatch.ingest.matching import Matcher
from polarwatch.jobs.job import Job
from polarwatch.records import InputError, Mention, Passage
from polarwatch.storage import model_change as switching
from polarwatch.storage.database import Connection, writing
from polarwatch.storage.jobs import job_lock, jobs_paused
from polarwatch.storage.regard import NEXT, Regard, stored_mention, without_regard
from polarwatch.storage.regard_upgrade import UPGRADE, UPGRADE_JOB, is_newer
from polarwatch.storage.rows import batches
from polarwatch.storage.settings import ENCODER, REGARD_MODEL, setting
from polarwatch.storage.studies import stored_study
from polarwatch.study import load_study

BATCH = 256  # mentions: seconds of work, which is all that an interruption loses
UPGRADE_RUN_S = 3600  # the next run goes on; one of many hours would be reported as hung

Score = Callable[[Sequence[Mention]], Sequence[Regard]]
Progress = Callable[[int, int], None]  # how many are done, of how many

log = logging.getLogger(__name__)


class _RunIsOver(Exception):
    pass


@dataclass(frozen=True)
class _Backlog:
    db: Connection
    query: str
    work: Callable[[list[Any]], None]
    show: Progress

    def clear(self) -> int:
        """Process the mentions that are pending now, and return their number."""
        done, total = 0, switching.count(self.db, self.query)
        for rows in batches(self.db, self.query, BATCH):
            self.work(rows)
            self.show(done := done + len(rows), total)
        return done

    def clear_and_switch(self, switch: Callable[[], None]) -> int:
        """Catch up, then block workers only for the last few mentions and the switch."""
        done = last = self.clear()
        while last > BATCH:
            done += (last := self.clear())
        with jobs_paused(self.db):
            done += self.clear()
            with writing(self.db):
                done += self.clear()
                switch()
        return done


def reembed(db: Connection, identity: str, embed: Embed, show: Progress) -> int:
    """Re-embed stored mentions and return their number. A second call resumes the work."""

    def work(rows: list[Any]) -> None:
        switching.save_next_vectors(
            db, rows, embed([Passage(r.input, r.start, r.end) for r in rows])
        )

    with _exclusive_change(db, ENCODER, identity):
        if setting(db, ENCODER) == identity:
            return 0
        backlog = _Backlog(db, switching.WITHOUT_NEXT_VECTOR, work, show)
        return backlog.clear_and_switch(partial(switching.switch_encoder, db, identity))


def rescore(
    db: Connection, identity: str, score: Score, show: Progress, *, set_aside_sealed: bool = False
) -> int:
    """Like `reembed`, for regard. With the current model, it scores only unscored mentions."""
    with _exclusive_change(db, REGARD_MODEL, identity):
        keeps_sealed = is_newer(identity, setting(db, REGARD_MODEL)) and not set_aside_sealed
        return _rescore(db, identity, score, show, keeps_sealed=keeps_sealed)


def upgrade_job(identity: str, score: Score) -> Job:
    """The job that carries out an upgrade to this model, once a worker has begun one."""

    def has_work(db: Connection) -> bool:
        return setting(db, UPGRADE) == identity

    def work(db: Connection) -> None:
        deadline = time.monotonic() + UPGRADE_RUN_S

        def stop_if_late(*_: int) -> None:
            if time.monotonic() > deadline:
                raise _RunIsOver

        lock = job_lock(db, switching.successor(REGARD_MODEL), wait=False)
        with lock as held, suppress(_RunIsOver):  # `rescore` may be doing the work
            if held and has_work(db):
                _rescore(db, identity, score, stop_if_late, keeps_sealed=True)
                log.info("Every mention is rescored. The regard model is now '%s'", identity)

    return Job(UPGRADE_JOB, timedelta(seconds=10), has_work, work, is_urgent=True)


def _rescore(
    db: Connection, identity: str, score: Score, show: Progress, *, keeps_sealed: bool
) -> int:
    def work(listed: list[Any]) -> None:
        if rows := switching.still_without_regard(db, stage, listed):
            mentions = matcher.with_clean_records(map(stored_mention, rows))
            switching.save_regard(db, stage, identity, rows, score(mentions))

    matcher = Matcher(stored_study(db) or load_study())
    stage = "" if setting(db, REGARD_MODEL) == identity else NEXT
    backlog = _Backlog(db, without_regard(stage), work, show)
    if not stage:
        return backlog.clear()
    return backlog.clear_and_switch(
        partial(switching.switch_regard, db, identity, keeps_sealed=keeps_sealed)
    )


@contextmanager
def _exclusive_change(db: Connection, role: str, identity: str) -> Iterator[None]:
    with job_lock(db, switching.successor(role), wait=False) as held:
        if not held:
            raise InputError(f"Another process is changing the {role} already.")
        if (old := setting(db, role)) not in (None, identity):
            log.info("Moving from the %s '%s' to '%s'", role, old, identity)
        switching.begin_change(db, role, identity)
        yield
