"""Stale work: the days on which a job's input has changed since the job last read it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date
from enum import StrEnum
from typing import Any, NamedTuple

from polarwatch.storage.database import Connection, writing
from polarwatch.storage.rows import columns

ALL_KEYWORDS = "*"  # no keyword can be this, as each has a letter or a digit
FILL = "fill"  # the job that derives mentions from the archive after a change of study
FRAMES_JOB = "frames"


class Input(StrEnum):
    MENTIONS = "mentions"
    REGARD = "regard"
    WORDS = "words"  # the archive's records, or their mentions with the repeats
    STUDY = "study"  # what the archive's records are to be searched for
    YEAR = "year"  # a whole year that a job has put off, marked on its first day


class Stale(NamedTuple):
    input: Input
    keyword: str
    medium: str
    year: int


_DAYS_WITH_MENTIONS = "sums JOIN series ON id = series_id WHERE grain = 'day'"
# A history that is half filled in could pass for a spike, so other jobs wait for the whole of it.
NOT_BEING_FILLED = f"""NOT EXISTS (
    SELECT FROM (SELECT DISTINCT keyword, medium FROM stale_work WHERE job = '{FILL}') fill
    WHERE fill.medium = stale_work.medium AND fill.keyword IN (stale_work.keyword, '{ALL_KEYWORDS}')
)"""


def subscribe(db: Connection, job: str, inputs: Collection[Input]) -> None:
    """Have changes to the inputs marked for a job. At first, every stored day counts as changed."""
    known = db.execute("SELECT input FROM job_inputs WHERE job = %s", [job])
    for new in set(inputs) - {row.input for row in known}:
        with writing(db):
            db.execute("INSERT INTO job_inputs VALUES (%s, %s) ON CONFLICT DO NOTHING", [job, new])
            db.execute(
                "INSERT INTO stale_work SELECT DISTINCT %s, %s, keyword, medium, first_day "
                f"FROM {_DAYS_WITH_MENTIONS}",
                [job, new],
            )


def mark_changed(
    db: Connection, changed: Input, days: Iterable[tuple[int, date]], job: str | None = None
) -> None:
    """Mark each (series id, day) for every job that reads the input, or for one of them."""
    db.execute(
        "INSERT INTO stale_work SELECT DISTINCT job, input, keyword, medium, day "
        "FROM unnest(%s::int[], %s::date[]) AS days (id, day) NATURAL JOIN series, job_inputs "
        "WHERE input = %s AND job = coalesce(%s, job)",
        [*columns(set(days), 2), changed, job],
    )


def mark_days(db: Connection, changed: Input, days: Collection[tuple[str, str, date]]) -> None:
    """Mark each (keyword, medium, day) for every job that reads the input."""
    db.execute(
        "INSERT INTO stale_work SELECT job, input, days.* "
        "FROM unnest(%s::text[], %s::text[], %s::date[]) AS days, job_inputs WHERE input = %s",
        [*columns(days, 3), changed],
    )


def request_fill(db: Connection, medium: str, keywords: Iterable[str], days: list[date]) -> None:
    """Have these days searched for the keywords. `ALL_KEYWORDS` has every side decided again."""
    db.execute(
        "INSERT INTO stale_work SELECT %s, %s, keyword, %s, day "
        "FROM unnest(%s::text[]) AS keyword, unnest(%s::date[]) AS day",
        [FILL, Input.STUDY, medium, list(keywords), days],
    )


def being_filled(db: Connection) -> list[Any]:
    """Each `medium` and `keyword` that the fill job has yet to finish, with its `days` left."""
    return db.execute(
        "SELECT medium, keyword, count(DISTINCT day) AS days FROM stale_work WHERE job = %s "
        "GROUP BY 1, 2 ORDER BY 1, 2",
        [FILL],
    ).fetchall()


def mark_series_changed(
    db: Connection, changed: Input, series_ids: Collection[int], job: str | None = None
) -> None:
    """Mark every day on which these series have mentions."""
    query = f"SELECT id, first_day FROM {_DAYS_WITH_MENTIONS} AND id = ANY (%s)"
    mark_changed(db, changed, db.execute(query, [list(series_ids)]), job)


def mark_for(
    db: Connection, job: str, changed: Input, keyword: str, medium: str, days: Iterable[date]
) -> None:
    """Mark days for one job. A day in the future becomes due when it arrives."""
    db.execute(
        "INSERT INTO stale_work SELECT %s, %s, %s, %s, unnest(%s::date[]) EXCEPT TABLE stale_work",
        [job, changed, keyword, medium, list(days)],
    )


def stale_work(
    db: Connection, job: str, *inputs: Input, first: date = date.min, last: date
) -> list[Stale]:
    """What the job has to do for the days from `first` to `last`, the latest year first."""
    rows = db.execute(
        "SELECT DISTINCT input, keyword, medium, extract(year FROM day)::int AS year "
        "FROM stale_work WHERE job = %s AND input = ANY (%s) AND day BETWEEN %s AND %s "
        f"AND {NOT_BEING_FILLED} ORDER BY year DESC, medium, keyword, input",
        [job, list(inputs), first, last],
    )
    return [Stale(Input(row.input), row.keyword, row.medium, row.year) for row in rows]


def take_days(
    db: Connection,
    job: str,
    changed: Input,
    medium: str,
    keyword: str | None = None,
    *,
    first: date = date.min,
    last: date,
) -> dict[str, set[date]]:
    """Remove the marks of one keyword or of all, and return their days by keyword.

    Call it in the snapshot that writes the results. What arrives meanwhile leaves new marks.
    """
    days = defaultdict(set)
    for row in db.execute(
        "DELETE FROM stale_work WHERE (job, input, medium) = (%s, %s, %s) "
        "AND keyword = coalesce(%s, keyword) AND day BETWEEN %s AND %s "
        f"AND {NOT_BEING_FILLED} RETURNING keyword, day",
        [job, changed, medium, keyword, first, last],
    ):
        days[row.keyword].add(row.day)
    return days


def has_stale_work(db: Connection, before: date, job: str | None = None) -> bool:
    """Whether one job, or any, has yet to read a change to a day before this one."""
    query = "SELECT FROM stale_work WHERE job = coalesce(%s, job) AND input <> %s AND day < %s"
    return bool(db.execute(f"{query} LIMIT 1", [job, Input.YEAR, before]).rowcount)
