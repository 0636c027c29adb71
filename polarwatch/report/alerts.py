"""Is anything wrong now: the alerts with their evidence, and the monitor's own health."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from polarwatch.periods import latest_day
from polarwatch.report.quotes import Quote, alert_quotes
from polarwatch.report.sharing import shown_rows
from polarwatch.report.subjects import Subject
from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.health import Health, read_health
from polarwatch.storage.stale import Input, stale_work

EARLIER_ALERTS = 12  # shown with their evidence; `export` has the rest


@dataclass(frozen=True)
class Alert:
    row: Any  # of `polarwatch.alerts`
    subject: Subject | None  # spikes have one
    words: dict[str, list[str]]  # by side, as are the quotes
    quotes: dict[str, list[Quote]]


@dataclass(frozen=True)
class Situation:
    open: list[Alert]
    earlier: list[Alert]
    earlier_in_all: int
    tested: int  # subjects whose divergence had a spike test today or yesterday
    health: Health
    feeds: list[Any]
    waiting: int  # messages in Kafka
    undelivered: int  # notifications of open alerts
    sealed_before: date | None
    catching_up: bool  # some mentions are not in the scores yet


def read_situation(db: Connection, *, quotes: bool) -> Situation:
    rows = db.execute("SELECT * FROM polarwatch.alerts ORDER BY opened DESC, id DESC").fetchall()
    earlier = [row for row in rows if row.state != "open"]
    return Situation(
        open=[_with_evidence(db, row, quotes) for row in rows if row.state == "open"],
        earlier=[_with_evidence(db, row, quotes) for row in earlier[:EARLIER_ALERTS]],
        earlier_in_all=len(earlier),
        tested=scalar(
            db,
            "SELECT count(DISTINCT (keyword, medium, side_a, side_b)) FROM polarwatch.spike_tests "
            "WHERE measure = 'divergence' AND day >= current_date - 1",
        ),
        health=read_health(db),
        feeds=db.execute("SELECT * FROM polarwatch.feeds ORDER BY feed").fetchall(),
        waiting=scalar(
            db,
            "SELECT coalesce(sum(waiting), 0)::bigint FROM polarwatch.consumer_lag "
            "WHERE time = (SELECT last_seen FROM polarwatch.pulse)",
        ),
        undelivered=scalar(
            db,
            "SELECT count(*) FROM polarwatch.notifications "
            "JOIN polarwatch.alerts ON id = alert_id WHERE firing AND sent IS NULL",
        ),
        sealed_before=scalar(db, "SELECT max(before) FROM polarwatch.seals"),
        catching_up=bool(stale_work(db, "scores", Input.MENTIONS, last=latest_day())),
    )


def _with_evidence(db: Connection, row: Any, quotes: bool) -> Alert:
    if not row.side_a:
        return Alert(row, None, {}, {})
    subject = Subject.of(row)
    query = "SELECT side, word FROM polarwatch.alert_words WHERE alert_id = %s ORDER BY rank"
    words = shown_rows(db.execute(query, [row.id]).fetchall(), quotes=quotes)
    return Alert(
        row,
        subject,
        {side: [one.word for one in words if one.side == side] for side in subject.sides},
        alert_quotes(db, row.id, subject) if quotes else {},
    )
