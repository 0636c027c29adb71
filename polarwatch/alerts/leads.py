"""Alerts for a medium that has come to forecast another."""

from collections.abc import Collection, Iterable
from datetime import date, timedelta

from polarwatch.storage.alerts import NEWS, Row, announce, keep_open, open_alerts
from polarwatch.storage.database import Connection
from polarwatch.storage.leads import Lead, Rivalry
from polarwatch.wording import count

CALM = timedelta(days=90)  # a p-value near the level crosses it to and fro for months


def alert_on_leads(
    db: Connection,
    leads: Iterable[Lead],
    today: date,
    origin: Row,
    half_loaded: Collection[Lead] = (),
) -> None:
    """Given every lead that is significant now, open alerts for the new and resolve the gone.

    People are told of each once, when its last period ended on the day before `today` or later.
    One that rests on a `half_loaded` backfill is neither opened nor announced. `origin` is the
    model, study and software version.
    """
    by_subject = {
        f"{lead.keyword} by {lead.grain}, {_name(lead.cause)} before {_name(lead.effect)}": lead
        for lead in sorted(leads, key=lambda lead: -lead.p_adjusted)
    }
    with db.transaction():
        known = open_alerts(db, "lead")
        rows = {
            subject: {**_row(lead), **origin}
            for subject, lead in by_subject.items()
            if subject in known or lead not in half_loaded
        }
        keep_open(db, "lead", rows, CALM)
        for subject, alert in open_alerts(db, "lead").items():
            lead = by_subject[subject]
            if not alert.announced and lead.last_day >= today - NEWS and lead not in half_loaded:
                announce(db, alert.id)


def _name(rivalry: Rivalry) -> str:
    return f"{rivalry.medium} ({rivalry.side_a} and {rivalry.side_b})"


def _row(lead: Lead) -> Row:
    lag = count(lead.lag, lead.grain)
    summary = (
        f'The divergence on "{lead.keyword}" in {_name(lead.cause)} forecasts that in '
        f"{_name(lead.effect)}, at a lag of {lag} (adjusted p = {lead.p_adjusted:.2g}, "
        f"from {lead.first_day} to {lead.last_day})."
    )
    return {"keyword": lead.keyword, "medium": lead.cause.medium, "summary": summary}
