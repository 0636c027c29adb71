"""The job that brings stored scores up to date."""

from dataclasses import astuple
from datetime import date
from functools import partial

from polarwatch.periods import Grain, Period, latest_day
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.scores import mark_tomorrow, replace_scores, stale_keywords, take_stale_days
from polarwatch.storage.sealing import unsealed
from polarwatch.storage.settings import stored_study
from polarwatch.storage.sums import counted_vectors, days_with_mentions
from polarwatch.storage.years import put_off_years, turn_of, waiting_years

JOB = "scores"


def has_stale_scores(db: Connection, *, thrifty: bool = False) -> bool:
    return bool(stale_keywords(db) or waiting_years(db, JOB, rested=thrifty))


def refresh_scores(db: Connection, *, thrifty: bool = False) -> None:
    """Each keyword is scored from one snapshot. What arrives meanwhile leaves new marks.

    If `thrifty`, a year that has not rested waits for a later call.
    """
    from polarwatch.analysis.series import periods_touching

    for keyword, medium in stale_keywords(db):
        with snapshot(db):
            periods = unsealed(db, periods_touching(take_stale_days(db, keyword, medium), Grain))
            days = _score(db, keyword, medium, put_off_years(db, JOB, keyword, medium, periods))
            if days.intersection(Period.containing(Grain.ROLLING, latest_day()).days):
                mark_tomorrow(db, keyword, medium)
    for waiting in waiting_years(db, JOB, rested=thrifty):
        with turn_of(db, waiting) as year:
            for keyword in waiting.keywords:
                _score(db, keyword, waiting.medium, [year])


def _score(db: Connection, keyword: str, medium: str, periods: list[Period]) -> set[date]:
    """Returns all the days on which the keyword was used."""
    from polarwatch.analysis.series import score_periods

    study = stored_study(db)
    sides = list(study.sides_in(medium)) if study else []
    days = days_with_mentions(db, keyword, medium)
    vectors_on = partial(counted_vectors, db, keyword, medium)
    scored = score_periods(keyword, medium, sides, periods, days, vectors_on)
    replace_scores(db, keyword, medium, periods, [(at, astuple(score)) for at, score in scored])
    return days
