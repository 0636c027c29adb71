"""What the lead-lag job reads and writes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection, now, scalar
from polarwatch.storage.outages import affecting, lost_spans, unfilled_outages
from polarwatch.storage.rows import Row, insert, insert_many
from polarwatch.storage.settings import save_setting, setting
from polarwatch.storage.stale import being_filled, has_stale_work
from polarwatch.storage.studies import provenance
from polarwatch.study import Side, Study
from polarwatch.subjects import Subject

MEASURE_NAMES = {"divergence": "divergence", "attention": "share of attention", "sp": "sp"}
# The measures whose leads raise alerts, each with the job that computes it. `sp` is not among
# them, because it also moves with how varied each side's talk is.
VERDICT_MEASURES = {"divergence": "scores", "attention": "attention"}

# A change to any day changes its month, so days and weeks are read for the open month only.
_PERIODS_DIGEST = """
SELECT sum(hashtextextended(s::text, 0)) FROM {table} s
WHERE last_day < %s AND (grain = 'month' OR grain IN ('day', 'week') AND first_day >= %s)
"""
# These decide whether a period without mentions has a rate of 0, or none.
_WORDS_DIGEST = """
SELECT sum(hashtextextended(
    (medium, day, side, words > 0, filtered > 0, uncounted > 0, screened_under)::text, 0
)) FROM day_counts WHERE day < %s
"""
_OUTAGES_DIGEST = "SELECT sum(hashtextextended(o::text, 0)) FROM polarwatch.outages o"


@dataclass(frozen=True, order=True)
class Lead:
    """A significant lead in one of the `VERDICT_MEASURES`, and the span on which it was found."""

    grain: Grain
    lag: int
    cause: Subject
    effect: Subject
    first_day: date
    last_day: date
    p_adjusted: float
    measure: str = "divergence"

    @property
    def keyword(self) -> str:
        return self.cause.keyword


def history_is_scored(db: Connection, today: date, quiet: timedelta) -> bool:
    """Whether the scores and the rates hold all that arrived before the last `quiet`."""
    ran_lately = (
        "SELECT 1 FROM job_runs WHERE job = %s AND started > now() - %s "
        "AND finished IS NOT NULL AND error IS NULL"
    )
    return all(
        not has_stale_work(db, today - timedelta(1), job) or scalar(db, ran_lately, job, quiet)
        for job in VERDICT_MEASURES.values()
    )


def media_by_keyword(db: Connection) -> dict[str, list[str]]:
    """The media in which each keyword has been used."""
    query = "SELECT keyword, array_agg(DISTINCT medium) FROM series WHERE current GROUP BY 1"
    return {keyword: sorted(media) for keyword, media in sorted(db.execute(query))}


def lead_inputs(db: Connection, study: Study, today: date) -> str:
    """A digest of all that the comparisons depend on."""
    open_week = Period.containing(Grain.WEEK, today.replace(day=1))
    digests = [
        scalar(db, _PERIODS_DIGEST.format(table=table), today, open_week.first)
        for table in ("period_scores", "period_attention")
    ]
    digests += scalar(db, _WORDS_DIGEST, today), scalar(db, _OUTAGES_DIGEST)
    filling = [(one.medium, one.keyword) for one in being_filled(db)]
    return " ".join(map(str, [*digests, filling, media_by_keyword(db), provenance(study)]))


def compared_inputs(db: Connection) -> str | None:
    return setting(db, "compared")


def score_series(db: Connection, subject: Subject, grain: Grain) -> dict[Period, Any]:
    """Each period's `sp` and `divergence`."""
    rows = db.execute(
        "SELECT first_day, sp, divergence FROM period_scores "
        "WHERE (grain, keyword, medium, side_a, side_b) = (%s, %s, %s, %s, %s)",
        [grain.value, subject.keyword, subject.medium, *subject.sides],
    )
    return {Period(grain, row.first_day): row for row in rows}


def seconds_lost(db: Connection, medium: str, sides: Iterable[Side]) -> Counter[date]:
    """For each day, how long any feed that could carry one of the sides was out, and not filled."""
    outages = affecting(unfilled_outages(db, medium), list(sides))
    lost: Counter[date] = Counter()
    for since, until in lost_spans(outages, until=now(db)):
        while since < until:
            day = Period(Grain.DAY, since.astimezone(UTC).date())
            lost[day.first] += round((min(until, day.until) - since).total_seconds())
            since = day.until
    return lost


def depends_on_backfill(db: Connection, lead: Lead, began: datetime) -> bool:
    """Whether its span has backfilled mentions that came after `began` or are not yet scored."""
    return bool(
        scalar(
            db,
            "SELECT 1 FROM mentions JOIN series ON id = series_id "
            "WHERE current AND keyword = %s AND medium IN (%s, %s) AND time >= %s AND time < %s "
            "AND backfilled > least(%s, (SELECT max(started) FROM job_runs WHERE job = %s "
            "                            AND finished IS NOT NULL AND error IS NULL)) LIMIT 1",
            *(lead.keyword, lead.cause.medium, lead.effect.medium),
            *(lead.first_day, lead.last_day + timedelta(1), began, VERDICT_MEASURES[lead.measure]),
        )
    )


def replace_comparisons(
    db: Connection, inputs: str, comparisons: Iterable[tuple[Row, Iterable[Row]]]
) -> None:
    """Replace all results by these rows of `comparisons`, each with its `comparison_lags`."""
    with db.transaction():
        db.execute("DELETE FROM comparisons")
        for comparison, lags in comparisons:
            number = insert(db, "comparisons", comparison).id
            insert_many(db, "comparison_lags", ({"comparison_id": number, **lag} for lag in lags))
        save_setting(db, "compared", inputs)


def significant_leads(db: Connection) -> list[Lead]:
    rows = db.execute(
        "SELECT * FROM comparisons JOIN comparison_lags ON comparison_id = id "
        "WHERE named AND measure = ANY (%s)",
        [list(VERDICT_MEASURES)],
    )
    leads = []
    for row in rows:
        a, b = (
            Subject(row.keyword, row.medium_a, *row.sides_a),
            Subject(row.keyword, row.medium_b, *row.sides_b),
        )
        cause, effect = (a, b) if row.cause == a.medium else (b, a)
        found = row.first_day, row.last_day, row.p_adjusted, row.measure
        leads.append(Lead(Grain(row.grain), row.lag, cause, effect, *found))
    return sorted(leads, key=lambda lead: (lead.keyword, lead))


def read_comparisons(db: Connection) -> list[Any]:
    return db.execute("SELECT * FROM polarwatch.lead_lag ORDER BY id").fetchall()
