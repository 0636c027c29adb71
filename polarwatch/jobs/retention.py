"""The jobs that drop old text: of private people's posts, and of sealed periods if asked to."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date, timedelta

from polarwatch.jobs.job import Job
from polarwatch.periods import utc_today
from polarwatch.records import InputError
from polarwatch.storage.database import Connection
from polarwatch.storage.health import count_set_aside
from polarwatch.storage.jobs import job_lock, jobs_paused
from polarwatch.storage.lag import BETWEEN_FILES, backfill_is_over
from polarwatch.storage.model_change import successor
from polarwatch.storage.private_posts import drop_private_posts, has_posts_to_drop
from polarwatch.storage.regard_results import count_unscored
from polarwatch.storage.regard_upgrade import is_upgrading
from polarwatch.storage.sealing import (
    drop_sealed,
    has_text_to_drop,
    has_unsealed_before,
    seal,
    sealed_before,
)
from polarwatch.storage.settings import ENCODER, REGARD_MODEL, setting
from polarwatch.storage.stale import being_filled

MONTHS = "months retained"  # a setting; without it everything is kept
LEAST_MONTHS = 12  # so that a year is over, and scored whole, before any day of it is dropped
ATTEMPTS = 5  # each is spoiled only by a record or deletion for the very periods being sealed

PRIVATE_DAYS, DEFAULT_PRIVATE_DAYS = "days private posts are retained", 90

log = logging.getLogger(__name__)


def first_day_kept(months: int) -> date:
    """The month in progress is kept besides."""
    today = utc_today()
    year, month = divmod(today.year * 12 + today.month - 1 - months, 12)
    return date(year, month + 1, 1)


def private_days(db: Connection) -> int:
    """How long a private person's post is kept after it arrived, if it has no mention."""
    return int(setting(db, PRIVATE_DAYS) or DEFAULT_PRIVATE_DAYS)


PRIVATE_POSTS = Job(
    "private posts",
    timedelta(hours=1),
    lambda db: has_posts_to_drop(db, timedelta(private_days(db))),
    lambda db: drop_private_posts(db, timedelta(private_days(db))),
)


def retention_job(analyses: Sequence[Job]) -> Job:
    """The `analyses` are brought up to date before their results are made final."""

    def has_work(db: Connection) -> bool:
        return bool(_due(db)) or has_text_to_drop(db)

    def work(db: Connection) -> None:
        if before := _due(db):
            hidden = count_set_aside(db, before)
            _seal(db, before, analyses)
            if hidden:
                log.warning("Retention drops %d mentions that the study had set aside", hidden)
            log.info("Sealed the periods that begin before %s", before)
        if has_text_to_drop(db):
            drop_sealed(db)

    def may_start(db: Connection) -> bool:
        return backfill_is_over(db, BETWEEN_FILES) and not (being_filled(db) or is_upgrading(db))

    return Job("retention", timedelta(hours=1), has_work, work, may_start=may_start)


def _due(db: Connection) -> date | None:
    if not (months := setting(db, MONTHS)):
        return None
    before = first_day_kept(int(months))
    return before if before > sealed_before(db) and has_unsealed_before(db, before) else None


def _seal(db: Connection, before: date, analyses: Sequence[Job]) -> None:
    from polarwatch.analysis.spikes import REACH

    tests_before = before + timedelta(REACH - 1)
    reach = max(tests_before, date((before - timedelta(1)).year + 1, 1, 1))  # of what is sealed
    with ExitStack() as locks:
        for role in (ENCODER, REGARD_MODEL):  # or the switch would set aside what is sealed now
            if not locks.enter_context(job_lock(db, successor(role), wait=False)):
                raise InputError(f"Nothing was sealed, as the {role} is being changed.")
        if is_upgrading(db):
            raise InputError("Nothing was sealed, as the regard model is being upgraded.")
        locks.enter_context(jobs_paused(db))
        if being_filled(db):
            raise InputError("Nothing was sealed, as a history is still being filled in.")
        for _ in range(ATTEMPTS):
            for job in analyses:
                job.work(db)
            # Last, as only a mention or regard that comes after this leaves a mark for `seal`.
            if setting(db, REGARD_MODEL) and (waiting := count_unscored(db, reach)):
                raise InputError(
                    f"Nothing was sealed, as {waiting:,} old mentions have no regard yet. Let the "
                    "workers catch up, or run `polarwatch rescore` with their backend."
                )
            if seal(db, before, tests_before, reach):
                return
    raise InputError("Nothing was sealed, as old records are still arriving.")
