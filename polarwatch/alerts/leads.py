"""Alerts for a medium that has come to forecast another."""

from collections.abc import Iterable
from datetime import date, timedelta

from polarwatch.storage.alerts import NEWS, Row, announce, keep_open
from polarwatch.storage.database import Connection
from polarwatch.storage.leads import Lead, Rivalry
from polarwatch.wording import count

CALM = timedelta(days=90)  # a p-value near the level crosses it to and fro for months


def alert_on_leads(db: Connection, leads: Iterable[Lead], today: date, origin: Row) -> None:
    """Given every lead that is significant now, open alerts for the new and resolve the gone.

    A new one notifies people only if its last period ended within the last day. Call it when no
    backfill is under way. `origin` is the model, study and software version.
    """
    by_subject = {
        f"{lead.keyword} by {lead.grain}, {_name(lead.cause)} before {_name(lead.effect)}": lead
        for lead in sorted(leads, key=lambda lead: -lead.p_adjusted)
    }
    rows = {subject: {**_row(lead), **origin} for subject, lead in by_subject.items()}
    with db.transaction():
        for subject, alert in keep_open(db, "lead", rows, CALM).items():
            if by_subject[subject].last_day >= today - NEWS:
                announce(db, alert)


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
