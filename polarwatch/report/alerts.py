"""The page's first section: the alerts with their evidence, and the monitor's own health."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from polarwatch.periods import latest_day
from polarwatch.report.quotes import Quote, alert_quotes
from polarwatch.report.sharing import shown_rows
from polarwatch.storage.alerts import read_moved_frames
from polarwatch.storage.database import Connection
from polarwatch.storage.health import Health, count_set_aside, read_health
from polarwatch.storage.page import count_recently_tested
from polarwatch.storage.stale import Input, stale_work
from polarwatch.storage.views import select
from polarwatch.subjects import Subject
from polarwatch.wording import moved_frame

EARLIER_ALERTS = 12  # shown with their evidence; `export` has the rest


@dataclass(frozen=True)
class Alert:
    row: Any  # of `polarwatch.alerts`
    subject: Subject | None  # only spikes have one
    words: dict[str, list[str]]  # by side
    quotes: dict[str, list[Quote]]  # by side
    frames: list[str]  # a sentence on each that moved


@dataclass(frozen=True)
class Status:
    open: list[Alert]
    earlier: list[Alert]
    earlier_count: int
    tested: int  # subjects whose divergence had a spike test today or yesterday
    health: Health
    feeds: list[Any]
    waiting: int  # messages in Kafka
    undelivered: int  # notifications of open alerts
    sealed_before: date | None
    set_aside: int  # mentions that the study no longer counts
    catching_up: bool  # some mentions are not in the scores yet


def read_status(db: Connection, *, quotes: bool) -> Status:
    rows = select(db, "alerts", order="-opened -id")
    firing = [row.id for row in rows if row.firing]
    earlier = [row for row in rows if row.state != "open"]
    [pulse] = select(db, "pulse")
    return Status(
        open=[_with_evidence(db, row, quotes) for row in rows if row.state == "open"],
        earlier=[_with_evidence(db, row, quotes) for row in earlier[:EARLIER_ALERTS]],
        earlier_count=len(earlier),
        tested=count_recently_tested(db),
        health=read_health(db),
        feeds=select(db, "feeds", order="feed"),
        waiting=sum(lane.waiting for lane in select(db, "consumer_lag", time=pulse.last_seen)),
        undelivered=len(select(db, "notifications", alert_id=firing, sent=None)),
        sealed_before=max((seal.before for seal in select(db, "seals")), default=None),
        set_aside=count_set_aside(db),
        catching_up=bool(stale_work(db, "scores", Input.MENTIONS, last=latest_day())),
    )


def _with_evidence(db: Connection, row: Any, quotes: bool) -> Alert:
    if not row.side_a:
        return Alert(row, None, {}, {}, [])
    subject = Subject.of(row)
    words = shown_rows(select(db, "alert_words", alert_id=row.id, order="rank"), quotes=quotes)
    return Alert(
        row,
        subject,
        {side: [one.word for one in words if one.side == side] for side in subject.sides},
        alert_quotes(db, row.id, subject) if quotes else {},
        list(map(moved_frame, shown_rows(read_moved_frames(db, row.id), quotes=quotes))),
    )
