"""The job that counts each side's words, and brings the rates of the keywords up to date."""

from collections.abc import Collection, Iterator
from datetime import timedelta
from functools import partial

from polarwatch.jobs.job import job_by_period
from polarwatch.periods import STORED_GRAINS, Grain, Period, latest_day
from polarwatch.results import Attention
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.scores import replace_periods
from polarwatch.storage.sealing import unsealed
from polarwatch.storage.stale import (
    ALL_KEYWORDS,
    Input,
    being_filled,
    mark_for,
    stale_work,
    take_days,
)
from polarwatch.storage.studies import stored_study, study_versions
from polarwatch.storage.word_counts import count_words, speech_on
from polarwatch.storage.years import put_off_years, refreshing_year, stale_years
from polarwatch.study import Study

JOB = "attention"
INPUTS = Input.WORDS, Input.MENTIONS


def refresh_attention(db: Connection, *, scheduled: bool = False) -> None:
    """A `scheduled` run skips the years that are resting."""
    from polarwatch.analysis.series import periods_touching

    for medium in sorted({one.medium for one in stale_work(db, JOB, *INPUTS, last=latest_day())}):
        with snapshot(db):
            count_words(db, medium)
            marks = [take_days(db, JOB, one, medium, last=latest_day()) for one in INPUTS]
            days = {day for taken in marks for its in taken.values() for day in its}
            periods = unsealed(db, periods_touching(days, STORED_GRAINS))
            rated = _rate(db, medium, put_off_years(db, JOB, ALL_KEYWORDS, medium, periods))
            if Period.containing(Grain.ROLLING, latest_day()) in rated:
                # Tomorrow's rolling window needs its rates even if no record comes.
                tomorrow = latest_day() + timedelta(1)
                mark_for(db, JOB, Input.WORDS, ALL_KEYWORDS, medium, [tomorrow])
    for medium, first in stale_years(db, JOB, rested=scheduled):
        with refreshing_year(db, JOB, medium, first):
            count_words(db, medium)  # so that they are of the same snapshot as the mentions
            _rate(db, medium, [Period(Grain.YEAR, first)])


def _rate(db: Connection, medium: str, periods: list[Period]) -> set[Period]:
    """Returns the periods in which some keyword was used."""
    if not (study := stored_study(db)):
        return set()
    keywords = study.watched.keys() - {x.keyword for x in being_filled(db) if x.medium == medium}
    found = list(rates_of(db, study, medium, keywords, periods))
    scopes = [(keyword, period) for keyword in keywords for period in periods]
    rows = ((period, vars(row)) for period, row in found)
    replace_periods(db, "period_attention", medium, scopes, rows)
    return {period for period, _ in found}


def rates_of(
    db: Connection, study: Study, medium: str, keywords: Collection[str], periods: list[Period]
) -> Iterator[tuple[Period, Attention]]:
    from polarwatch.analysis.attention import attention_by_period

    versions, watched = study_versions(db), study.watched

    def incomplete(screened_under: list[int]) -> set[str]:
        then = [versions[number].study.watched for number in screened_under]
        return {name for name in keywords if any(x.get(name) != watched[name] for x in then)}

    days = partial(speech_on, db, medium, incomplete)
    return attention_by_period(medium, list(study.sides_in(medium)), keywords, periods, days)


ATTENTION = job_by_period(
    JOB,
    timedelta(seconds=10),
    refresh_attention,
    reads=INPUTS,
    writes=("attention", "word_counts", "scores"),
)
