"""What a job is. Its work is found in the database, not by the clock, so downtime loses none."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta

from polarwatch.storage.database import Connection
from polarwatch.storage.jobs import has_rested, job_lock, pausable, recorded_run
from polarwatch.storage.stale import Input, subscribe


@dataclass(frozen=True)
class Job:
    name: str
    interval: timedelta  # the least time between two runs
    has_work: Callable[[Connection], bool]  # must be cheap: every worker asks every few seconds
    work: Callable[[Connection], None]
    # A change to one of these inputs marks its day as stale for this job.
    reads: tuple[Input, ...] = ()
    # Patterns of the views that it fills. An export of such a view runs the job first, and so does
    # retention. A change of study or model waits for the job, and holds it off.
    writes: tuple[str, ...] = ()
    # For a run that nobody asked for: whether it may start, and what it does in place of `work`.
    may_start: Callable[[Connection], bool] = lambda _: True
    scheduled_work: Callable[[Connection], None] | None = None
    is_urgent: bool = False  # if so, it rests no longer during a backfill

    def is_due(self, db: Connection) -> bool:
        with job_lock(db, self.name, wait=False) as free:
            rested = free and has_rested(db, self.name, self.interval, is_urgent=self.is_urgent)
            return rested and self._has_work(db) and self.may_start(db)

    def run(self, db: Connection, *, on_demand: bool = False) -> None:
        """Do the work if it is due. On demand, wait for a run in progress, and skip the rest."""
        with self.lock(db, wait=on_demand) as held:
            if held and (self._has_work(db) if on_demand else self.is_due(db)):
                with recorded_run(db, self.name):
                    (self.work if on_demand else self.scheduled_work or self.work)(db)

    @contextmanager
    def lock(self, db: Connection, *, wait: bool) -> Iterator[bool]:
        """Yield whether this connection may run the job. It waits while the jobs are paused."""
        with (
            job_lock(db, self.name, wait=wait) as held,
            pausable(db) if held and self.writes else nullcontext(),
        ):
            yield held

    def _has_work(self, db: Connection) -> bool:
        if self.reads:
            subscribe(db, self.name, self.reads)
        return self.has_work(db)
