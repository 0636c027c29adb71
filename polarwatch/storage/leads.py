"""What the lead-lag job reads and writes, and whether history is still arriving."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from importlib.metadata import version
from typing import Any

from psycopg import sql

from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.outages import lost_spans, touching, unfilled_outages
from polarwatch.storage.sealing import ENCODER
from polarwatch.storage.settings import keep_setting, setting
from polarwatch.study import Side, Study

Row = Mapping[str, object]

# A change to any day changes its month, so days and weeks are read for the open month only.
_SCORES_DIGEST = """
SELECT sum(hashtextextended(s::text, 0)) FROM period_scores s
WHERE last_day < %s AND (grain = 'month' OR grain IN ('day', 'week') AND first_day >= %s)
"""
_OUTAGES_DIGEST = "SELECT sum(hashtextextended(o::text, 0)) FROM polarwatch.outages o"

_HISTORY = """
SELECT coalesce(sum(CASE grain WHEN 'month' THEN n ELSE -n END), 0) FROM sums
WHERE grain = 'month' OR first_day >= current_date - 1
"""


@dataclass(frozen=True, order=True)
class Rivalry:
    """Two sides in one medium. Their scores for a keyword, period by period, make a series."""

    medium: str
    side_a: str
    side_b: str

    @property
    def sides(self) -> list[str]:
        return [self.side_a, self.side_b]


@dataclass(frozen=True, order=True)
class Lead:
    """A significant lead in divergence, and the span on which it was found."""

    keyword: str
    grain: Grain
    lag: int
    cause: Rivalry
    effect: Rivalry
    first_day: date
    last_day: date
    p_adjusted: float


def provenance(study: Study) -> dict[str, str]:
    """The `study` and `software` columns of a result."""
    definition = json.dumps(study.model_dump(), default=sorted, sort_keys=True)
    digest = hashlib.sha256(definition.encode()).hexdigest()[:12]
    return {"study": digest, "software": version("polarwatch")}


def history_quiet_for(db: Connection) -> timedelta:
    """How long since a caller first saw this study, this encoder and all mentions before yesterday.

    Deletions, which a social feed sends all day, do not disturb it.
    """
    now: datetime = scalar(db, "SELECT now()")
    mentions = int(scalar(db, _HISTORY))
    study = scalar(
        db,
        "SELECT md5(concat(%s::text, value)) FROM settings WHERE name = 'study'",
        setting(db, ENCODER),
    )
    seen = json.loads(setting(db, "history") or "{}")
    disturbed = not seen or mentions > seen["mentions"] or study != seen["study"]
    state = {
        "mentions": mentions,
        "study": study,
        "since": str(now) if disturbed else seen["since"],
    }
    if state != seen:
        keep_setting(db, "history", json.dumps(state))
    return now - datetime.fromisoformat(state["since"])


def history_is_scored(db: Connection, quiet: timedelta) -> bool:
    """Whether the scores job has seen all that arrived before the last `quiet`."""
    return bool(
        scalar(
            db,
            "SELECT NOT EXISTS (SELECT FROM stale_days WHERE day < current_date - 1) OR EXISTS ("
            "  SELECT FROM job_runs WHERE job = 'scores' AND started > now() - %s"
            "  AND finished IS NOT NULL AND error IS NULL)",
            quiet,
        )
    )


def media_by_keyword(db: Connection) -> dict[str, list[str]]:
    """The media in which each keyword has been used."""
    query = "SELECT keyword, array_agg(DISTINCT medium) FROM series WHERE current GROUP BY 1"
    return {keyword: sorted(media) for keyword, media in sorted(db.execute(query))}


def lead_inputs(db: Connection, study: Study, today: date) -> str:
    """A digest of all that the comparisons depend on."""
    open_week = Period.containing(Grain.WEEK, today.replace(day=1))
    scores = scalar(db, _SCORES_DIGEST, today, open_week.first)
    return f"{scores} {scalar(db, _OUTAGES_DIGEST)} {media_by_keyword(db)} {provenance(study)}"


def compared_inputs(db: Connection) -> str | None:
    return setting(db, "compared")


def score_series(db: Connection, keyword: str, rivalry: Rivalry, grain: Grain) -> dict[Period, Any]:
    """Each period's `sp` and `divergence`."""
    rows = db.execute(
        "SELECT first_day, sp, divergence FROM period_scores "
        "WHERE (grain, keyword, medium, side_a, side_b) = (%s, %s, %s, %s, %s)",
        [grain.value, keyword, rivalry.medium, *rivalry.sides],
    )
    return {Period(grain, row.first_day): row for row in rows}


def seconds_lost(db: Connection, medium: str, sides: Iterable[Side]) -> Counter[date]:
    """For each day, how long any feed that could carry one of the sides was out, and not filled."""
    outages = touching(unfilled_outages(db, medium), list(sides))
    lost: Counter[date] = Counter()
    for since, until in lost_spans(outages, until=scalar(db, "SELECT now()")):
        while since < until:
            day = Period(Grain.DAY, since.astimezone(UTC).date())
            lost[day.first] += round((min(until, day.until) - since).total_seconds())
            since = day.until
    return lost


def rests_on_backfill(db: Connection, lead: Lead, began: datetime) -> bool:
    """Whether its span has mentions from the backfill that `began`, or ones not yet scored."""
    return bool(
        scalar(
            db,
            "SELECT 1 FROM mentions JOIN series ON id = series_id "
            "WHERE current AND keyword = %s AND medium IN (%s, %s) AND time >= %s AND time < %s "
            "AND backfilled > least(%s, (SELECT max(started) FROM job_runs WHERE job = 'scores' "
            "                            AND finished IS NOT NULL AND error IS NULL)) LIMIT 1",
            *(lead.keyword, lead.cause.medium, lead.effect.medium),
            *(lead.first_day, lead.last_day + timedelta(1), began),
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
            for lag in lags:
                insert(db, "comparison_lags", {"comparison_id": number, **lag})
        keep_setting(db, "compared", inputs)


def insert(db: Connection, table: str, row: Row) -> Any:
    statement = sql.SQL("INSERT INTO {} ({}) VALUES ({}) RETURNING *").format(
        sql.Identifier(table),
        sql.SQL(", ").join(map(sql.Identifier, row)),
        sql.SQL(", ").join(sql.Placeholder() * len(row)),
    )
    return db.execute(statement, list(row.values())).fetchone()


def significant_leads(db: Connection) -> list[Lead]:
    rows = db.execute(
        "SELECT * FROM comparisons JOIN comparison_lags ON comparison_id = id "
        "WHERE named AND measure = 'divergence'"
    )
    leads = []
    for row in rows:
        a, b = Rivalry(row.medium_a, *row.sides_a), Rivalry(row.medium_b, *row.sides_b)
        cause, effect = (a, b) if row.cause == a.medium else (b, a)
        span = row.first_day, row.last_day
        leads.append(
            Lead(row.keyword, Grain(row.grain), row.lag, cause, effect, *span, row.p_adjusted)
        )
    return sorted(leads)


def read_comparisons(db: Connection) -> list[Any]:
    return db.execute("SELECT * FROM polarwatch.lead_lag ORDER BY id").fetchall()
