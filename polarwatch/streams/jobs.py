"""Periodic jobs. Each runs on one worker at a time, in a process apart from the stream."""

import logging
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from fnmatch import fnmatch
from functools import partial

from polarwatch.alerts.notify import has_notifications, send_notifications
from polarwatch.storage.database import Connection, open_database
from polarwatch.storage.jobs import has_rested, job_lock, recorded_run
from polarwatch.storage.rejects import erase_rejects, has_expired_rejects
from polarwatch.storage.tombstones import has_expired_tombstones, prune_tombstones
from polarwatch.streams.alerting import has_spike_work, refresh_spikes
from polarwatch.streams.leads import has_new_periods, refresh_leads, scores_have_settled
from polarwatch.streams.regard_job import has_stale_regard, refresh_regard
from polarwatch.streams.retention import apply_retention, has_old_periods
from polarwatch.streams.scoring import has_stale_scores, refresh_scores
from polarwatch.streams.words import backfill_is_over, has_due_words, refresh_words_unasked


@dataclass(frozen=True)
class Job:
    """Work that is found in the database, not by the clock, so downtime loses none of it."""

    name: str
    interval: timedelta  # the least time between two runs
    has_work: Callable[[Connection], bool]  # must be cheap: every worker asks every few seconds
    work: Callable[[Connection], None]
    views: tuple[str, ...] = ()  # patterns of those whose export runs it first
    may_start: Callable[[Connection], bool] = lambda _: True  # unasked, given that there is work
    thrifty_work: Callable[[Connection], None] | None = None  # unasked, in place of `work`

    def is_due(self, db: Connection) -> bool:
        with job_lock(db, self.name, wait=False) as free:
            rested = free and has_rested(db, self.name, self.interval)
            return rested and self.has_work(db) and self.may_start(db)

    def run(self, db: Connection, *, on_demand: bool = False) -> None:
        """Do the work if it is due. On demand, wait for a run in progress, and skip the rest."""
        with job_lock(db, self.name, wait=on_demand) as held:
            if held and (self.has_work(db) if on_demand else self.is_due(db)):
                with recorded_run(db, self.name):
                    (self.work if on_demand else self.thrifty_work or self.work)(db)


SCORES = Job(
    "scores",
    timedelta(seconds=10),
    has_stale_scores,
    refresh_scores,
    ("scores",),
    may_start=partial(has_stale_scores, thrifty=True),
    thrifty_work=partial(refresh_scores, thrifty=True),
)
REGARD = Job(
    "regard",
    timedelta(seconds=30),
    has_stale_regard,
    refresh_regard,
    ("regard_*",),
    may_start=partial(has_stale_regard, thrifty=True),
    thrifty_work=partial(refresh_regard, thrifty=True),
)
SPIKES = Job("spikes", timedelta(seconds=10), has_spike_work, refresh_spikes, ("alert*", "spike*"))
NOTIFY = Job("notify", timedelta(0), has_notifications, send_notifications)
LEADS = Job(
    "leads",
    timedelta(minutes=5),
    has_new_periods,
    refresh_leads,
    ("lead_lag", "lag_tests"),
    may_start=scores_have_settled,
)
# It looks every hour, so as to resume after a restart; a list is made again weekly at most.
WORDS = Job(
    "words", timedelta(hours=1), has_due_words, refresh_words_unasked, may_start=backfill_is_over
)

RETENTION = Job(
    "retention", timedelta(hours=1), has_old_periods, apply_retention, may_start=backfill_is_over
)
TOMBSTONES = Job("tombstones", timedelta(hours=1), has_expired_tombstones, prune_tombstones)
REJECTS = Job("rejects", timedelta(hours=1), has_expired_rejects, erase_rejects)

ANALYSES = [SCORES, REGARD, SPIKES, LEADS, WORDS]  # those that a report may run
JOBS = {job.name: job for job in [*ANALYSES, NOTIFY, RETENTION, TOMBSTONES, REJECTS]}


def jobs_behind(view: str) -> list[Job]:
    """The jobs that bring a view up to date. The scores come first, as other jobs read them.

    Word lists take hours, so reading a view never starts them.
    """
    named = [job for job in JOBS.values() if any(fnmatch(view, one) for one in job.views)]
    return list(dict.fromkeys([SCORES, *named]))


if __name__ == "__main__":
    logging.basicConfig()
    with open_database(os.environ["POLARWATCH_DATABASE"]) as connection:
        JOBS[sys.argv[1]].run(connection)
