"""The job that tests for spikes."""

import time
from datetime import date, timedelta
from typing import Any

from polarwatch.periods import Grain, Period, utc_today
from polarwatch.storage.alerts import NEWS, announce, unannounced_spikes
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.lag import BACKFILL, LIVE, backfill_began, day_of_news, has_caught_up
from polarwatch.storage.leads import provenance
from polarwatch.storage.outages import unfilled_outages
from polarwatch.storage.sealing import ENCODER, REGARD_MODEL
from polarwatch.storage.settings import setting, stored_study
from polarwatch.storage.spikes import (
    Pair,
    mark_changed_outages,
    media,
    pairs,
    take_untested_days,
    untested,
    untested_years,
)

# By measure: the name of its model's setting, and the lanes that feed it live and in a backfill.
MODELS = {"divergence": ENCODER, "regard": REGARD_MODEL}
LIVE_LANES = {"divergence": (LIVE, "segments"), "regard": (LIVE, "segments", "regard")}
BACKFILL_LANES = {"divergence": (BACKFILL,), "regard": (BACKFILL, "regard-backfill")}
HISTORY_S = 10  # of testing old years, before the recent days are tested again

Subject = tuple[str, str, str]  # keyword, medium and measure


def has_spike_work(db: Connection) -> bool:
    today = utc_today()
    return bool(untested(db, date.min, today) or _waiting_alerts(db, today))


def refresh_spikes(db: Connection, today: date | None = None) -> None:
    """Each keyword is tested from one snapshot. What arrives meanwhile leaves new marks.

    Older days are tested a year at a time, so that they cannot keep a live alert waiting.
    """
    from polarwatch.analysis.spikes import REACH

    first = (today or utc_today()) - timedelta(REACH)  # no earlier day is in a test since yesterday
    _refresh_recent(db, first, today or utc_today())
    refreshed = time.monotonic()
    for subject, year in untested_years(db, first):
        with snapshot(db):
            last = min(date(year, 12, 31), first - timedelta(1))
            _revise(db, subject, date(year, 1, 1), last, today or utc_today())
        if time.monotonic() - refreshed >= HISTORY_S:
            _refresh_recent(db, first, today or utc_today())
            refreshed = time.monotonic()


def _refresh_recent(db: Connection, first: date, today: date) -> None:
    from polarwatch.alerts.live import stands_without_backfill

    _note_outages(db, first, today)
    waiting = {(one.keyword, one.medium, one.kind) for one in _waiting_alerts(db, today)}
    for subject in sorted(untested(db, first, today) | waiting):
        with snapshot(db):
            by_key = {pair.key: pair for pair in _revise(db, subject, first, today, today)}
            # In the same snapshot, so that the alert has been tested on all that the samples count.
            for alert in _waiting_alerts(db, today):
                if pair := by_key.get((alert.series_a, alert.series_b, alert.kind)):
                    began = backfill_began(db, BACKFILL_LANES[alert.kind])
                    if not began or stands_without_backfill(db, pair, alert.last_strong_day, began):
                        announce(db, alert.id)


def _revise(db: Connection, subject: Subject, first: date, last: date, today: date) -> list[Pair]:
    """Test again for the changes from `first` to `last`, and return the subject's pairs."""
    from polarwatch.alerts.spikes import revise

    changed = take_untested_days(db, subject, first, last)
    study, model = stored_study(db), setting(db, MODELS[subject[2]])
    if not (study and model):
        return []
    found = pairs(db, study, *subject)
    for pair in found if changed else []:
        revise(db, pair, changed, today, {"model": model, **provenance(study)})
    return found


def _note_outages(db: Connection, first: date, today: date) -> None:
    """An outage can be recorded, shortened or filled with no new mention of a keyword."""
    days = [Period(Grain.DAY, first + timedelta(n)) for n in range((today - first).days + 1)]
    for medium in media(db):
        outages = unfilled_outages(db, medium, days[0].since)
        described = {
            day.first: ", ".join(
                f"{one.source} {max(one.since, day.since)} {min(one.until, day.until)}"
                for one in outages
                if one.since < day.until and one.until > day.since
            )
            for day in days
        }
        mark_changed_outages(db, medium, first, {d: text for d, text in described.items() if text})


def _waiting_alerts(db: Connection, today: date) -> list[Any]:
    """The new alerts that no live record still in Kafka when they were found could undo."""
    return [
        alert
        for alert in unannounced_spikes(db)
        if alert.last_strong_day >= day_of_news(db, BACKFILL_LANES[alert.kind], today) - NEWS
        and has_caught_up(db, alert.found, LIVE_LANES[alert.kind])
    ]
