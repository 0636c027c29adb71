"""Years whose results are out of date. Each is read whole, so a large one rests between turns."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection, snapshot

REST = 20  # times as long as it took, so a year has a twentieth of its job's time at most
LONGEST_REST = timedelta(hours=1)


def put_off_years(
    db: Connection, job: str, keyword: str, medium: str, periods: Iterable[Period]
) -> list[Period]:
    """Mark the years among the periods, and return the others."""
    others = []
    for period in periods:
        if period.grain is not Grain.YEAR:
            others.append(period)
            continue
        db.execute(
            "INSERT INTO waiting_years AS old VALUES (%s, %s, %s, %s) "
            "ON CONFLICT (job, medium, first_day) DO UPDATE "
            "SET keywords = ARRAY(SELECT DISTINCT unnest(old.keywords || excluded.keywords))",
            [job, medium, period.first, [keyword]],
        )
    return others


def waiting_years(db: Connection, job: str, *, rested: bool) -> list[Any]:
    """The `medium`, `first_day` and `keywords` of each, or of just those that have rested."""
    return db.execute(
        "SELECT job, medium, first_day, keywords FROM waiting_years "
        "WHERE job = %s AND keywords <> '{}' AND (rests_until <= now() OR NOT %s) "
        "ORDER BY first_day DESC, medium",
        [job, rested],
    ).fetchall()


def end_rests(db: Connection) -> None:
    """For when results have been withdrawn. Call it while the jobs are paused."""
    db.execute("UPDATE waiting_years SET rests_until = DEFAULT")


@contextmanager
def turn_of(db: Connection, year: Any) -> Iterator[Period]:
    """A transaction with one snapshot, in which to bring a waiting year up to date."""
    with snapshot(db):
        yield Period(Grain.YEAR, year.first_day)
        db.execute(
            "UPDATE waiting_years SET keywords = '{}', "
            "rests_until = clock_timestamp() + least((clock_timestamp() - now()) * %s, %s) "
            "WHERE (job, medium, first_day) = (%s, %s, %s)",
            [REST, LONGEST_REST, year.job, year.medium, year.first_day],
        )
