"""The job that brings stored scores up to date."""

from datetime import date, timedelta
from functools import partial

from polarwatch.jobs.job import job_by_period
from polarwatch.periods import STORED_GRAINS, Grain, Period, latest_day
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.scores import replace_scores
from polarwatch.storage.sealing import unsealed
from polarwatch.storage.stale import Input, mark_for, stale_work, take_days
from polarwatch.storage.studies import stored_study
from polarwatch.storage.sums import counted_vectors, days_with_mentions
from polarwatch.storage.years import put_off_years, refreshing_year, stale_years

JOB = "scores"


def refresh_scores(db: Connection, *, scheduled: bool = False) -> None:
    """Score each keyword from one snapshot. A `scheduled` run skips the years that are resting."""
    from polarwatch.analysis.series import periods_touching

    stale = stale_work(db, JOB, Input.MENTIONS, last=latest_day())
    for keyword, medium in sorted({(one.keyword, one.medium) for one in stale}):
        with snapshot(db):
            changed = take_days(db, JOB, Input.MENTIONS, medium, keyword, last=latest_day())
            periods = unsealed(db, periods_touching(changed[keyword], STORED_GRAINS))
            days = _score(db, keyword, medium, put_off_years(db, JOB, keyword, medium, periods))
            if days.intersection(Period.containing(Grain.ROLLING, latest_day()).days):
                # Tomorrow's rolling window needs a score even if no record comes.
                mark_for(db, JOB, Input.MENTIONS, keyword, medium, [latest_day() + timedelta(1)])
    for medium, first in stale_years(db, JOB, rested=scheduled):
        with refreshing_year(db, JOB, medium, first) as keywords:
            for keyword in keywords:
                _score(db, keyword, medium, [Period(Grain.YEAR, first)])


def _score(db: Connection, keyword: str, medium: str, periods: list[Period]) -> set[date]:
    """Returns all the days on which the keyword was used."""
    from polarwatch.analysis.series import score_periods

    study = stored_study(db)
    sides = list(study.sides_in(medium)) if study else []
    days = days_with_mentions(db, keyword, medium)
    vectors_on = partial(counted_vectors, db, keyword, medium)
    scored = score_periods(keyword, medium, sides, periods, days, vectors_on)
    replace_scores(db, keyword, medium, periods, scored)
    return days


SCORES = job_by_period(
    JOB,
    timedelta(seconds=10),
    refresh_scores,
    reads=(Input.MENTIONS,),
    writes=("scores",),
)
