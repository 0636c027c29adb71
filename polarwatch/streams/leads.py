"""The job that tests, for every keyword, whether one medium's scores forecast another's."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from functools import cache
from itertools import combinations, product
from typing import TYPE_CHECKING

from polarwatch.alerts.leads import alert_on_leads
from polarwatch.periods import Grain, Period, utc_today
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.lag import BACKFILL, backfill_began, day_of_news
from polarwatch.storage.leads import (
    Rivalry,
    Row,
    compared_inputs,
    history_is_scored,
    history_quiet_for,
    lead_inputs,
    media_by_keyword,
    provenance,
    replace_comparisons,
    rests_on_backfill,
    score_series,
    seconds_lost,
    significant_leads,
)
from polarwatch.storage.outages import MOST_LOST
from polarwatch.storage.sealing import ENCODER
from polarwatch.storage.settings import setting, stored_study
from polarwatch.study import Study

if TYPE_CHECKING:
    from polarwatch.analysis.granger import LeadLag

MEASURES = ("divergence", "sp")
GRAINS = (Grain.MONTH, Grain.WEEK, Grain.DAY)
QUIET = timedelta(seconds=30)  # longer than any pause between two batches of a backfill


@dataclass(frozen=True)
class _Comparison:
    keyword: str
    grain: Grain
    a: Rivalry
    b: Rivalry


def rivalries(study: Study, medium: str) -> list[Rivalry]:
    return [Rivalry(medium, *sides) for sides in combinations(study.sides_in(medium), 2)]


def has_new_periods(db: Connection) -> bool:
    study, compared = stored_study(db), compared_inputs(db)
    if not study or not (compared or any(_comparisons(db, study))):
        return False
    return compared != lead_inputs(db, study, utc_today())


def scores_have_settled(db: Connection) -> bool:
    """Or may not for days, in a backfill: `refresh_leads` then holds back the leads it touches."""
    quiet = history_quiet_for(db)
    return (quiet >= QUIET and history_is_scored(db, quiet)) or bool(backfill_began(db, [BACKFILL]))


def refresh_leads(db: Connection) -> None:
    """All verdicts are made anew, from one snapshot, because each one's p depends on the rest."""
    from polarwatch.analysis.granger import adjust_over_keywords

    today = utc_today()
    with snapshot(db):
        if not (study := stored_study(db)):
            return
        origin = {"model": setting(db, ENCODER), **provenance(study)}
        rows = [
            ({"measure": measure, **_row(comparison, result), **origin}, _lags(result))
            for measure in MEASURES
            for comparison, result in adjust_over_keywords(_test(db, study, measure, today)).items()
        ]
        # With inputs that match no digest, the job runs again when the backfill is over.
        began = backfill_began(db, [BACKFILL])
        replace_comparisons(db, "backfill" if began else lead_inputs(db, study, today), rows)
        leads = significant_leads(db)
        half_loaded = [lead for lead in leads if began and rests_on_backfill(db, lead, began)]
        alert_on_leads(db, leads, day_of_news(db, [BACKFILL], today), origin, half_loaded)


def _comparisons(db: Connection, study: Study) -> Iterator[_Comparison]:
    """Like sides with like; but if two media have no pair of sides in common, each with each."""
    for keyword, media in media_by_keyword(db).items():
        for one, other in combinations(media, 2):
            pairs = list(product(rivalries(study, one), rivalries(study, other)))
            alike = [(a, b) for a, b in pairs if set(a.sides) == set(b.sides)]
            for (a, b), grain in product(alike or pairs, GRAINS):
                yield _Comparison(keyword, grain, a, b)


def _test(db: Connection, study: Study, measure: str, today: date) -> dict[_Comparison, "LeadLag"]:
    from polarwatch.analysis.granger import lead_lag

    @cache
    def lost_by(rivalry: Rivalry) -> Counter[date]:
        sides = study.sides_in(rivalry.medium)
        return seconds_lost(db, rivalry.medium, (sides[name] for name in rivalry.sides))

    @cache
    def values(keyword: str, rivalry: Rivalry, grain: Grain) -> dict[Period, float | None]:
        lost = lost_by(rivalry)
        return {
            period: getattr(score, measure)
            for period, score in score_series(db, keyword, rivalry, grain).items()
            if sum(lost[day] for day in period.days)
            <= MOST_LOST * (period.until - period.since).total_seconds()
        }

    return {
        one: lead_lag(
            values(one.keyword, one.a, one.grain),
            values(one.keyword, one.b, one.grain),
            today=today,
            names=(one.a.medium, one.b.medium),
        )
        for one in _comparisons(db, study)
    }


def _row(comparison: _Comparison, result: "LeadLag") -> Row:
    row: dict[str, object] = {
        "keyword": comparison.keyword,
        "grain": comparison.grain.value,
        "verdict": result.verdict,
        "reason": result.reason,
        "periods": len(result.periods),
    }
    for letter, rivalry in zip("ab", (comparison.a, comparison.b), strict=True):
        row |= {f"medium_{letter}": rivalry.medium, f"sides_{letter}": rivalry.sides}
    if result.tests:
        row |= {"first_day": result.periods[0].first, "last_day": result.periods[-1].last}
        for letter, check in zip("ab", result.stationarity, strict=True):
            row[f"adf_p_value_{letter}"] = check.adf_p_value
            row[f"differences_{letter}"] = check.differences
    return row


def _lags(result: "LeadLag") -> list[Row]:
    named = result.leads
    return [
        asdict(test) | {"significant": test.significant, "named": test in named}
        for test in result.tests
    ]
