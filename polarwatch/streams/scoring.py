"""The job that brings stored scores up to date."""

from dataclasses import astuple
from functools import partial

from polarwatch.periods import Grain, Period, latest_day
from polarwatch.storage.database import Connection
from polarwatch.storage.scores import mark_tomorrow, replace_scores, stale_keywords, take_stale_days
from polarwatch.storage.sealing import unsealed
from polarwatch.storage.settings import stored_study
from polarwatch.storage.sums import counted_vectors, days_with_mentions


def has_stale_scores(db: Connection) -> bool:
    return bool(stale_keywords(db))


def refresh_scores(db: Connection) -> None:
    """Each keyword is scored from one snapshot. What arrives meanwhile leaves new marks."""
    from polarwatch.analysis.series import periods_touching, score_periods

    for keyword, medium in stale_keywords(db):
        with db.transaction():
            db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            study = stored_study(db)
            sides = list(study.sides_in(medium)) if study else []
            periods = unsealed(db, periods_touching(take_stale_days(db, keyword, medium), Grain))
            days = days_with_mentions(db, keyword, medium)
            vectors_on = partial(counted_vectors, db, keyword, medium)
            scored = score_periods(keyword, medium, sides, periods, days, vectors_on)
            rows = [(period, astuple(score)) for period, score in scored]
            replace_scores(db, keyword, medium, periods, rows)
            if days.intersection(Period.containing(Grain.ROLLING, latest_day()).days):
                mark_tomorrow(db, keyword, medium)
