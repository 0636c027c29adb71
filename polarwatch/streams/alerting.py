"""The job that tests for spikes."""

from datetime import date

from polarwatch.periods import utc_today
from polarwatch.storage.alerts import announce, unannounced_spikes
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.lag import REGARD_LANES, has_caught_up
from polarwatch.storage.leads import provenance
from polarwatch.storage.sealing import ENCODER, REGARD_MODEL
from polarwatch.storage.settings import setting, stored_study
from polarwatch.storage.spikes import pairs, take_untested_days, untested

MODELS = {"divergence": ENCODER, "regard": REGARD_MODEL}  # by measure, the names of settings


def has_spike_work(db: Connection) -> bool:
    today = utc_today()
    return bool(untested(db, today) or _ready_to_announce(db, today))


def refresh_spikes(db: Connection, today: date | None = None) -> None:
    """Each keyword is tested from one snapshot. What arrives meanwhile leaves new marks."""
    from polarwatch.alerts.spikes import revise

    today = today or utc_today()
    for subject in sorted(untested(db, today).union(_ready_to_announce(db, today).values())):
        with snapshot(db):
            changed = take_untested_days(db, subject, today)
            study, model = stored_study(db), setting(db, MODELS[subject[2]])
            if changed and study and model:
                for pair in pairs(db, study, *subject):
                    revise(db, pair, changed, today, {"model": model, **provenance(study)})
            # In the same snapshot, so that the alert has been tested on all that the samples count.
            for alert, its_subject in _ready_to_announce(db, today).items():
                if its_subject == subject:
                    announce(db, alert)


def _ready_to_announce(db: Connection, today: date) -> dict[int, tuple[str, str, str]]:
    """The new alerts that nothing still in Kafka when they were found could undo."""
    return {
        alert.id: (alert.keyword, alert.medium, alert.kind)
        for alert in unannounced_spikes(db, today)
        if has_caught_up(db, alert.found, () if alert.kind == "regard" else REGARD_LANES)
    }
