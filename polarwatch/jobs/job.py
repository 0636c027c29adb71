"""A periodic job. It finds its work in the database, so none is lost to downtime."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from polarwatch.periods import latest_day
from polarwatch.storage.database import Connection
from polarwatch.storage.jobs import (
    cooldown_is_over,
    job_lock,
    last_run_failed,
    pausable,
    recorded_run,
)
from polarwatch.storage.lag import BACKFILL_PAUSE, backfill_is_over
from polarwatch.storage.stale import Input, being_filled, stale_work, subscribe
from polarwatch.storage.years import stale_years


@dataclass(frozen=True)
class Job:
    name: str
    interval: timedelta  # the least time between two runs
    has_work: Callable[[Connection], bool]  # must be cheap: every worker asks every few seconds
    work: Callable[[Connection], None]
    # A change to one of these inputs marks its day as stale for this job.
    reads: tuple[Input, ...] = ()
    # Patterns of the views that this job fills. It runs before they are exported and before
    # retention. A change of study or model waits for it to finish, and pauses it meanwhile.
    writes: tuple[str, ...] = ()
    # For scheduled runs only: an extra condition for starting, and a replacement for `work`.
    may_start: Callable[[Connection], bool] = lambda _: True
    scheduled_work: Callable[[Connection], None] | None = None
    is_urgent: bool = False  # keeps its usual cooldown during a backfill
    # Whether some of its work is a result that has never been computed. That waits only for the
    # history to be stored, and neither for `interval` nor for `may_start`.
    has_first_work: Callable[[Connection], bool] | None = None

    def is_due(self, db: Connection) -> bool:
        with job_lock(db, self.name, wait=False) as free:
            return free and (self._is_due_as_usual(db) or self._is_due_for_a_first_result(db))

    def _is_due_as_usual(self, db: Connection) -> bool:
        rested = cooldown_is_over(db, self.name, self.interval, is_urgent=self.is_urgent)
        return rested and self._has_work(db) and self.may_start(db)

    def _is_due_for_a_first_result(self, db: Connection) -> bool:
        return (
            self.has_first_work is not None
            and backfill_is_over(db, BACKFILL_PAUSE)
            and cooldown_is_over(db, self.name, timedelta(0), is_urgent=self.is_urgent)
            and not (last_run_failed(db, self.name) or being_filled(db))
            and self.has_first_work(db)
        )

    def run(self, db: Connection, *, on_demand: bool = False) -> None:
        """Run if due. `on_demand` waits for any run in progress, then runs if there is work."""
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


def job_by_period(
    name: str,
    interval: timedelta,
    refresh: Callable[..., None],
    reads: tuple[Input, ...],
    writes: tuple[str, ...],
) -> Job:
    """A job with yearly results. `refresh(db, scheduled=True)` skips the years that are resting."""

    def has_work(db: Connection, *, rested: bool = False) -> bool:
        stale = stale_work(db, name, *reads, last=latest_day())
        return bool(stale or stale_years(db, name, rested=rested))

    may_start, scheduled_work = partial(has_work, rested=True), partial(refresh, scheduled=True)
    return Job(name, interval, has_work, refresh, reads, writes, may_start, scheduled_work)
