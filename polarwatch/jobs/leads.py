"""The job that tests whether a keyword's scores or rates in one medium forecast another's."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from functools import cache
from itertools import combinations, groupby, product
from typing import TYPE_CHECKING

from polarwatch.jobs.job import Job
from polarwatch.periods import Grain, Period, utc_today
from polarwatch.storage.alerts import MAX_ALERT_AGE, announce, open_alerts, sync_open_alerts
from polarwatch.storage.database import Connection, now, snapshot
from polarwatch.storage.lag import BACKFILL, alert_reference_day, backfill_began, backfill_is_over
from polarwatch.storage.leads import (
    VERDICT_MEASURES,
    Lead,
    compared_inputs,
    depends_on_backfill,
    history_is_scored,
    lead_inputs,
    media_by_keyword,
    replace_comparisons,
    score_series,
    seconds_lost,
    significant_leads,
)
from polarwatch.storage.outages import MAX_SHARE_LOST
from polarwatch.storage.rates import read_rates
from polarwatch.storage.rows import Row
from polarwatch.storage.settings import ENCODER, setting
from polarwatch.storage.studies import provenance, stored_study
from polarwatch.study import Study
from polarwatch.subjects import Subject, subjects_of
from polarwatch.wording import count

if TYPE_CHECKING:
    from polarwatch.analysis.granger import LeadLag

# The p-values of a family are adjusted together. All that can raise an alert are one family, or
# each further measure would add to the false alerts.
FAMILIES = (tuple(VERDICT_MEASURES), ("sp",))
MAX_UNUSED_PERIODS = 6  # in a row
GRAINS = (Grain.MONTH, Grain.WEEK, Grain.DAY)
# A lead that returns within this time reopens its alert: a borderline p-value flaps for months.
REOPEN_WITHIN = timedelta(days=90)
INTERVAL = timedelta(minutes=5)
BATCH_PAUSE = timedelta(seconds=30)  # longer than any pause between two batches of a backfill
_IN_BACKFILL = "backfill"  # it matches no digest, so the job runs again when the backfill is over


@dataclass(frozen=True)
class _Comparison:
    grain: Grain
    a: Subject
    b: Subject


def has_new_periods(db: Connection) -> bool:
    study, compared = stored_study(db), compared_inputs(db)
    if not study or not (compared or any(_comparisons(db, study))):
        return False
    return compared != lead_inputs(db, study, utc_today())


def scores_have_settled(db: Connection) -> bool:
    """Whether scores are up to date, or a backfill has run too long to wait for its end."""
    if began := backfill_began(db, pause=BATCH_PAUSE):
        return now(db) - began > INTERVAL
    # Just after a backfill, a recent run of the other jobs may have begun before its end.
    quiet = timedelta(0) if backfill_began(db, pause=BATCH_PAUSE, ago=BATCH_PAUSE) else BATCH_PAUSE
    return backfill_is_over(db, BATCH_PAUSE) and history_is_scored(db, utc_today(), quiet)


def has_untested_history(db: Connection) -> bool:
    """Whether the last run saw only part of a backfill that is now stored and scored."""
    return compared_inputs(db) == _IN_BACKFILL and scores_have_settled(db)


def refresh_leads(db: Connection) -> None:
    """Redo every comparison from one snapshot, because their p-values are adjusted together."""
    from polarwatch.analysis.granger import adjust_over_keywords

    today = utc_today()
    with snapshot(db):
        if not (study := stored_study(db)):
            return
        origin = {"model": setting(db, ENCODER), **provenance(study)}
        rows = [
            ({"measure": measure, **_row(comparison, result), **origin}, _lags(result))
            for family in FAMILIES
            for results in [adjust_over_keywords(_test(db, study, family, today))]
            for (measure, comparison), result in results.items()
        ]
        began = backfill_began(db, pause=BATCH_PAUSE)
        replace_comparisons(db, _IN_BACKFILL if began else lead_inputs(db, study, today), rows)
        leads = significant_leads(db)
        incomplete = [lead for lead in leads if began and depends_on_backfill(db, lead, began)]
        alert_on_leads(db, leads, alert_reference_day(db, [BACKFILL], today), origin, incomplete)


def _comparisons(db: Connection, study: Study) -> Iterator[_Comparison]:
    """Compare two media on the pairs of sides that they share, or on all if they share none."""
    for keyword, media in media_by_keyword(db).items():
        for one, other in combinations(media, 2):
            pairs = list(product(*(subjects_of(study, keyword, medium) for medium in (one, other))))
            alike = [(a, b) for a, b in pairs if set(a.sides) == set(b.sides)]
            for (a, b), grain in product(alike or pairs, GRAINS):
                yield _Comparison(grain, a, b)


def _log_ratios(
    db: Connection, study: Study, subject: Subject, grain: Grain
) -> dict[Period, float | None]:
    """The logarithm of the ratio of the rates, with half a mention added to each side.

    The F-test needs noise of a steady size, which a difference of rates lacks. So does a long run
    of periods without any mention, which is left out.
    """
    from polarwatch.analysis.attention import FILTERED

    rows = sorted(read_rates(db, study, subject, grain, FILTERED).items(), key=lambda row: row[0])
    runs = groupby(rows, lambda row: bool(row[1].mentions_a or row[1].mentions_b))
    return {
        period: math.log((x.mentions_a + 0.5) / x.words_a * x.words_b / (x.mentions_b + 0.5))
        for is_used, run in ((is_used, list(run)) for is_used, run in runs)
        if is_used or len(run) <= MAX_UNUSED_PERIODS
        for period, x in run
        if not x.no_rate
    }


def _series(
    db: Connection, study: Study, measure: str, subject: Subject, grain: Grain
) -> dict[Period, float | None]:
    if measure == "attention":
        return _log_ratios(db, study, subject, grain)
    return {period: getattr(x, measure) for period, x in score_series(db, subject, grain).items()}


def _test(
    db: Connection, study: Study, measures: Iterable[str], today: date
) -> dict[tuple[str, _Comparison], "LeadLag"]:
    from polarwatch.analysis.granger import lead_lag

    @cache
    def lost_by(medium: str, sides: tuple[str, str]) -> Counter[date]:
        return seconds_lost(db, medium, (study.sides_in(medium)[name] for name in sides))

    @cache
    def values(measure: str, subject: Subject, grain: Grain) -> dict[Period, float | None]:
        lost = lost_by(subject.medium, subject.sides)
        return {
            period: value
            for period, value in _series(db, study, measure, subject, grain).items()
            if sum(lost[day] for day in period.days)
            <= MAX_SHARE_LOST * (period.until - period.since).total_seconds()
        }

    return {
        (measure, one): lead_lag(
            values(measure, one.a, one.grain),
            values(measure, one.b, one.grain),
            today=today,
            names=(one.a.medium, one.b.medium),
        )
        for measure, one in product(measures, _comparisons(db, study))
    }


def _row(comparison: _Comparison, result: "LeadLag") -> Row:
    row: dict[str, object] = {
        "keyword": comparison.a.keyword,
        "grain": comparison.grain.value,
        "verdict": result.verdict,
        "reason": result.reason,
        "periods": len(result.periods),
    }
    for letter, subject in zip("ab", (comparison.a, comparison.b), strict=True):
        row |= {f"medium_{letter}": subject.medium, f"sides_{letter}": list(subject.sides)}
    if result.tests:
        row |= {"first_day": result.periods[0].first, "last_day": result.periods[-1].last}
        for letter, check in zip("ab", result.stationarity, strict=True):
            row[f"adf_p_value_{letter}"] = check.adf_p_value
            row[f"differences_{letter}"] = check.differences
    return row


def _lags(result: "LeadLag") -> list[Row]:
    return [
        asdict(test) | {"significant": test.significant, "named": test in result.leads}
        for test in result.tests
    ]


def alert_on_leads(
    db: Connection,
    leads: Iterable[Lead],
    today: date,
    origin: Row,
    incomplete: Collection[Lead] = (),
) -> None:
    """Open alerts for the new `leads`, and resolve those of leads that are no longer listed.

    A lead is announced once, if its last period ended no earlier than the day before `today`. One
    in `incomplete` depends on an unfinished backfill, and is neither opened nor announced. `origin`
    is the model, study and software version.
    """
    by_name = {_alert_name(lead): lead for lead in sorted(leads, key=lambda lead: -lead.p_adjusted)}
    with db.transaction():
        known = open_alerts(db, "lead")
        rows = {
            name: {**_alert_row(lead), **origin}
            for name, lead in by_name.items()
            if name in known or lead not in incomplete
        }
        sync_open_alerts(db, "lead", rows, REOPEN_WITHIN)
        for name, alert in open_alerts(db, "lead").items():
            lead = by_name[name]
            if (
                not alert.announced
                and lead.last_day >= today - MAX_ALERT_AGE
                and lead not in incomplete
            ):
                announce(db, alert.id)


def _name(subject: Subject) -> str:
    return f"{subject.medium} ({subject.side_a} and {subject.side_b})"


def _alert_name(lead: Lead) -> str:
    """It identifies the alert from one run to the next."""
    what = f"attention to {lead.keyword}" if lead.measure == "attention" else lead.keyword
    return f"{what} by {lead.grain}, {_name(lead.cause)} before {_name(lead.effect)}"


def _alert_row(lead: Lead) -> Row:
    lag = count(lead.lag, lead.grain)
    what = "balance of attention" if lead.measure == "attention" else "divergence"
    summary = (
        f'The {what} on "{lead.keyword}" in {_name(lead.cause)} forecasts that in '
        f"{_name(lead.effect)}, at a lag of {lag} (adjusted p = {lead.p_adjusted:.2g}, "
        f"from {lead.first_day} to {lead.last_day})."
    )
    return {"keyword": lead.keyword, "medium": lead.cause.medium, "summary": summary}


LEADS = Job(
    "leads",
    INTERVAL,
    has_new_periods,
    refresh_leads,
    writes=("lead_lag", "lag_tests"),
    may_start=scores_have_settled,
    has_first_work=has_untested_history,
)
