"""The job that brings stored scores up to date."""

from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial

from polarwatch.jobs.job import Job
from polarwatch.periods import STORED_GRAINS, Grain, Period, latest_day
from polarwatch.results import Score
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.scores import replace_scores
from polarwatch.storage.sealing import unsealed
from polarwatch.storage.stale import Input, mark_for, stale_work, take_days
from polarwatch.storage.studies import stored_study
from polarwatch.storage.sums import counted_vectors, days_with_mentions
from polarwatch.storage.unit_sums import JOB, current_series, drop_stale_months


def has_stale_scores(db: Connection) -> bool:
    return bool(stale_work(db, JOB, Input.MENTIONS, last=latest_day()))


def refresh_scores(db: Connection) -> None:
    """Score each keyword from one snapshot."""
    from polarwatch.analysis.series import periods_touching

    stale = stale_work(db, JOB, Input.MENTIONS, last=latest_day())
    for keyword, medium in sorted({(one.keyword, one.medium) for one in stale}):
        with snapshot(db):
            drop_stale_months(db, keyword, medium)
            changed = take_days(db, JOB, Input.MENTIONS, medium, keyword, last=latest_day())
            periods = unsealed(db, periods_touching(changed[keyword], STORED_GRAINS))
            days = days_with_mentions(db, keyword, medium)
            scored = _scores(db, keyword, medium, periods, days)
            replace_scores(db, keyword, medium, periods, scored)
            if days.intersection(Period.containing(Grain.ROLLING, latest_day()).days):
                # Tomorrow's rolling window needs a score even if no record comes.
                mark_for(db, JOB, Input.MENTIONS, keyword, medium, [latest_day() + timedelta(1)])


def _scores(
    db: Connection, keyword: str, medium: str, periods: list[Period], days: set[date]
) -> Iterator[tuple[Period, Score]]:
    """Years come last, when the days that the shorter periods share have been freed."""
    from polarwatch.analysis.polarization import Units, scores
    from polarwatch.analysis.series import score_periods
    from polarwatch.jobs.year_sums import units_in_year

    study = stored_study(db)
    sides = list(study.sides_in(medium)) if study else []
    shorter = [period for period in periods if period.grain is not Grain.YEAR]
    vectors_on = partial(counted_vectors, db, keyword, medium)
    yield from score_periods(keyword, medium, sides, shorter, days, vectors_on)
    ids, silent = current_series(db, keyword, medium), Units.gather([])
    for year in sorted(set(periods).difference(shorter)):
        units = ((x, units_in_year(db, ids[x], year) if x in ids else silent) for x in sides)
        yield from ((year, score) for score in scores(keyword, medium, year, list(units)))


SCORES = Job(
    JOB,
    timedelta(seconds=10),
    has_stale_scores,
    refresh_scores,
    reads=(Input.MENTIONS,),
    writes=("scores",),
)
