"""The job that tests for spikes."""

import time
from datetime import date, timedelta
from itertools import product
from typing import Any

from polarwatch.jobs.job import Job
from polarwatch.periods import Grain, Period, utc_today
from polarwatch.storage.alerts import MAX_ALERT_AGE, announce_spike, unannounced_spikes
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.jobs import cooldown_is_over
from polarwatch.storage.lag import (
    BACKFILL,
    LIVE,
    alert_reference_day,
    backfill_began,
    has_caught_up,
)
from polarwatch.storage.outages import unfilled_outages
from polarwatch.storage.regard_upgrade import is_upgrading
from polarwatch.storage.settings import ENCODER, REGARD_MODEL, setting
from polarwatch.storage.spikes import (
    MeasuredSubject,
    changed_outages,
    days_with_mentions_of,
    keywords_by_medium,
    measured_subjects,
)
from polarwatch.storage.stale import Input, mark_for, stale_work, take_days
from polarwatch.storage.studies import provenance, stored_study

# By measure: the name of its model's setting, and the lanes that feed it live and in a backfill.
MODELS = {"divergence": ENCODER, "regard": REGARD_MODEL}
LIVE_LANES = {"divergence": (LIVE, "segments"), "regard": (LIVE, "segments", "regard")}
BACKFILL_LANES = {"divergence": (BACKFILL,), "regard": (BACKFILL, "regard-backfill")}
INTERVAL = timedelta(seconds=10)
URGENT = timedelta(120)  # earlier days affect no test of yesterday or today
HISTORY_S = 10  # time spent on old years before the recent days are tested again

INPUTS = {"divergence": Input.MENTIONS, "regard": Input.REGARD}
MEASURES = {changed: measure for measure, changed in INPUTS.items()}
JOB = "spikes"


def has_spike_work(db: Connection) -> bool:
    today = utc_today()
    return bool(stale_work(db, JOB, *_testable(db), last=today) or _waiting_alerts(db, today))


def may_test(db: Connection) -> bool:
    """Only recent days are urgent. Old ones wait out a backfill's cooldown, as in other jobs."""
    today = utc_today()
    recent = stale_work(db, JOB, *_testable(db), first=today - URGENT, last=today)
    return bool(
        recent or _waiting_alerts(db, today) or cooldown_is_over(db, JOB, INTERVAL, is_urgent=False)
    )


def refresh_spikes(db: Connection, today: date | None = None) -> None:
    """Test each keyword from one snapshot.

    Older days are tested a year at a time, so that they cannot keep a live alert waiting.
    """
    from polarwatch.analysis.spikes import REACH

    # Earlier days affect no test of yesterday or today.
    first = (today or utc_today()) - timedelta(REACH)
    _refresh_recent(db, first, today or utc_today())
    refreshed, before = time.monotonic(), first - timedelta(1)
    for old in sorted(stale_work(db, JOB, *MEASURES, last=before), key=lambda old: old.year):
        with snapshot(db):
            days = date(old.year, 1, 1), min(date(old.year, 12, 31), before)
            _revise(db, old.keyword, old.medium, MEASURES[old.input], *days, today or utc_today())
        if time.monotonic() - refreshed >= HISTORY_S:
            _refresh_recent(db, first, today or utc_today())
            refreshed = time.monotonic()


def _refresh_recent(db: Connection, first: date, today: date) -> None:
    from polarwatch.alerts.window_tests import is_strong_without_backfill, predates_regard_model

    _note_outages(db, first, today)
    stale = stale_work(db, JOB, *MEASURES, first=first, last=today)
    due = {(one.keyword, one.medium, MEASURES[one.input]) for one in stale}
    due |= {(alert.keyword, alert.medium, alert.kind) for alert in _waiting_alerts(db, today)}
    for keyword, medium, measure in sorted(due):
        with snapshot(db):
            tested = _revise(db, keyword, medium, measure, first, today, today)
            by_key = {subject.key: subject for subject in tested}
            # Use the same snapshot, so that the test has seen every record counted as stored.
            for alert in _waiting_alerts(db, today):
                if subject := by_key.get((alert.series_a, alert.series_b, alert.kind)):
                    if predates_regard_model(db, subject, alert):
                        continue
                    began, day = backfill_began(db, BACKFILL_LANES[measure]), alert.last_strong_day
                    if not began or is_strong_without_backfill(db, subject, day, began):
                        announce_spike(db, alert.id)


def _revise(
    db: Connection, keyword: str, medium: str, measure: str, first: date, last: date, today: date
) -> list[MeasuredSubject]:
    """Retest after the changes from `first` to `last`, and return the subjects."""
    from polarwatch.alerts.spikes import RESOLVE_AFTER, revise
    from polarwatch.analysis.spikes import WINDOWS

    if (read := INPUTS[measure]) not in _testable(db):
        return []
    changed = take_days(db, JOB, read, medium, keyword, first=first, last=last)[keyword]
    study, model = stored_study(db), setting(db, MODELS[measure])
    if not (study and model):
        return []
    found = measured_subjects(db, study, keyword, medium, measure)
    for subject in found if changed else []:
        revise(db, subject, changed, today, {"model": model, **provenance(study)})
        if days_with_mentions_of(
            db, subject, today - timedelta(max(WINDOWS)) - RESOLVE_AFTER, today
        ):
            # The windows move on tomorrow even if no record comes.
            mark_for(db, JOB, read, keyword, medium, [today + timedelta(1)])
    return found


def _testable(db: Connection) -> list[Input]:
    """Regard is not tested during an upgrade, as new mentions lack it. Its alerts stand still."""
    return [Input.MENTIONS] if is_upgrading(db) else list(MEASURES)


def _note_outages(db: Connection, first: date, today: date) -> None:
    """Mark the days whose outages changed as stale, which can happen with no new mention."""
    days = [Period(Grain.DAY, first + timedelta(n)) for n in range((today - first).days + 1)]
    for medium, keywords in keywords_by_medium(db).items():
        outages = unfilled_outages(db, medium, days[0].since)
        described = {
            day.first: ", ".join(
                f"{one.source} {max(one.since, day.since)} {min(one.until, day.until)}"
                for one in outages
                if one.since < day.until and one.until > day.since
            )
            for day in days
        }
        with db.transaction():
            out = {day: text for day, text in described.items() if text}
            if changed := changed_outages(db, medium, first, out):
                for keyword, read in product(keywords, MEASURES):
                    mark_for(db, JOB, read, keyword, medium, changed)


def _waiting_alerts(db: Connection, today: date) -> list[Any]:
    """Recent unannounced alerts, once the live records that were queued behind them are stored."""
    return [
        alert
        for alert in unannounced_spikes(db)
        if alert.last_strong_day
        >= alert_reference_day(db, BACKFILL_LANES[alert.kind], today) - MAX_ALERT_AGE
        and INPUTS[alert.kind] in _testable(db)
        and has_caught_up(db, alert.found, LIVE_LANES[alert.kind])
    ]


SPIKES = Job(
    JOB,
    INTERVAL,
    has_spike_work,
    refresh_spikes,
    reads=tuple(MEASURES),
    writes=("alert*", "spike*"),
    may_start=may_test,
    is_urgent=True,
)
