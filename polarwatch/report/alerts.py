"""Alerts with their evidence, grouped into events, and the monitor's own health."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from polarwatch.periods import Period, latest_day
from polarwatch.report.quotes import Quote, alert_quotes
from polarwatch.report.sharing import shown_rows
from polarwatch.storage.alerts import EVENT_SPAN, read_moved_frames
from polarwatch.storage.database import Connection
from polarwatch.storage.health import Health, count_set_aside, read_health
from polarwatch.storage.lag import BACKFILL, LIVE
from polarwatch.storage.page import count_recently_tested, has_records_on_a_side
from polarwatch.storage.stale import Input, stale_work
from polarwatch.storage.views import select
from polarwatch.subjects import Subject

EARLIER_ALERTS = 12  # that are listed; `export` has the rest


@dataclass(frozen=True)
class Evidence:
    """Of a spike, in its strongest window."""

    window: Period
    words: dict[str, list[str]]  # by side
    quotes: dict[str, list[Quote]]  # by side
    frames: list[Any]  # rows of `polarwatch.alert_frames`


@dataclass(frozen=True)
class Status:
    events: list[list[Any]]  # the open rows of `polarwatch.alerts`, the newest event first
    earlier: list[Any]
    earlier_count: int
    tested: int  # subjects whose divergence had a spike test today or yesterday
    health: Health
    feeds: list[Any]
    waiting: int  # messages in Kafka
    read_in_vain: int  # messages that the workers have read, while no record is on a side
    undelivered: int  # notifications of open alerts
    sealed_before: date | None
    set_aside: int  # mentions that the study no longer counts
    catching_up: bool  # some mentions are not in the scores yet

    @property
    def spikes(self) -> list[Any]:
        """Those that the overview lists."""
        return [row for rows in (*self.events, self.earlier) for row in rows if row.side_a]


def read_status(db: Connection) -> Status:
    rows = select(db, "alerts", order="-opened -id")
    firing = [row.id for row in rows if row.firing]
    earlier = [row for row in rows if row.state != "open"]
    [pulse] = select(db, "pulse")
    lanes = select(db, "consumer_lag", time=pulse.last_seen)
    read = sum(lane.sent - lane.waiting for lane in lanes if lane.lane in (LIVE, BACKFILL))
    return Status(
        events=_events([row for row in rows if row.state == "open"]),
        earlier=earlier[:EARLIER_ALERTS],
        earlier_count=len(earlier),
        tested=count_recently_tested(db),
        health=read_health(db),
        feeds=select(db, "feeds", order="feed"),
        waiting=sum(lane.waiting for lane in lanes),
        read_in_vain=0 if has_records_on_a_side(db) else read,
        undelivered=len(select(db, "notifications", alert_id=firing, sent=None)),
        sealed_before=max((seal.before for seal in select(db, "seals")), default=None),
        set_aside=count_set_aside(db),
        catching_up=bool(stale_work(db, "scores", Input.MENTIONS, last=latest_day())),
    )


def _events(alerts: list[Any]) -> list[list[Any]]:
    """A spike is given its event when it is announced. Until then the same rule is applied here."""

    def belongs(row: Any, first: Any) -> bool:
        is_near = row.keyword == first.keyword and abs(row.opened - first.opened) <= EVENT_SPAN
        return bool(row.event == first.event or (row.side_a and first.side_a and is_near))

    events: list[list[Any]] = []
    for row in reversed(alerts):
        if event := next((its for its in events if belongs(row, its[0])), None):
            event.append(row)
        else:
            events.append([row])
    return [sorted(its, key=lambda row: row.kind) for its in reversed(events)]  # divergence first


def read_evidence(db: Connection, spike: Any, *, quotes: bool) -> Evidence:
    subject, last = Subject.of(spike), spike.window_last_day
    words = shown_rows(select(db, "alert_words", alert_id=spike.id, order="rank"), quotes=quotes)
    return Evidence(
        Period.between(last - timedelta(spike.window_days - 1), last),
        {side: [one.word for one in words if one.side == side] for side in subject.sides},
        alert_quotes(db, spike.id, subject) if quotes else {},
        shown_rows(read_moved_frames(db, spike.id), quotes=quotes),
    )
