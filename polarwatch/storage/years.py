"""Yearly results. Each has to read its whole year, so a large year rests after it is computed."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date, timedelta

from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.stale import NOT_BEING_FILLED, Input, mark_for, take_days

REST = 20  # times as long as it took, so a year has a twentieth of its job's time at most
LONGEST_REST = timedelta(hours=1)


def put_off_years(
    db: Connection, job: str, keyword: str, medium: str, periods: Collection[Period]
) -> list[Period]:
    """Mark the years among the periods as stale, and return the other periods."""
    years = [period.first for period in periods if period.grain is Grain.YEAR]
    mark_for(db, job, Input.YEAR, keyword, medium, years)
    return [period for period in periods if period.grain is not Grain.YEAR]


def stale_years(db: Connection, job: str, *, rested: bool) -> list[tuple[str, date]]:
    """The medium and first day of each, or of just those that have rested, the latest first."""
    return db.execute(
        "SELECT DISTINCT medium, day FROM stale_work WHERE (job, input) = (%s, %s) "
        "AND NOT EXISTS (SELECT FROM year_rests r WHERE %s AND rests_until > now() "
        "                AND (r.job, r.medium) = (stale_work.job, stale_work.medium) "
        "                AND first_day = day) "
        f"AND {NOT_BEING_FILLED} ORDER BY day DESC, medium",
        [job, Input.YEAR, rested],
    ).fetchall()


def end_rests(db: Connection) -> None:
    """For when results have been withdrawn. Call it while the jobs are paused."""
    db.execute("DELETE FROM year_rests")


@contextmanager
def refreshing_year(db: Connection, job: str, medium: str, first: date) -> Iterator[list[str]]:
    """A snapshot in which to compute a year. It yields the keywords that are out of date."""
    with snapshot(db):
        yield list(take_days(db, job, Input.YEAR, medium, first=first, last=first))
        db.execute(
            "INSERT INTO year_rests VALUES "
            "(%s, %s, %s, clock_timestamp() + least((clock_timestamp() - now()) * %s, %s)) "
            "ON CONFLICT (job, medium, first_day) DO UPDATE SET rests_until = excluded.rests_until",
            [job, medium, first, REST, LONGEST_REST],
        )
