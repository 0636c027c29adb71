"""Alerts about the monitor itself. Each check returns a summary for each faulty subject."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from polarwatch.storage import database
from polarwatch.storage.alerts import announce, sync_open_alerts
from polarwatch.storage.database import Connection
from polarwatch.storage.feeds import silent_feeds
from polarwatch.storage.jobs import failing_jobs, last_runs
from polarwatch.storage.lag import BACKFILL, LIVE, REGARD_LANES, count_read_since, sample_at
from polarwatch.storage.offsets import missed_by_lane
from polarwatch.storage.rejects import count_rejects_since
from polarwatch.storage.rows import Row
from polarwatch.storage.settings import REGARD_MODEL, setting

REOPEN_WITHIN = timedelta(hours=1)  # a fault that returns within this time reopens its alert
LAG_SPAN = timedelta(minutes=10)  # outlasts a burst of news, a rebalance or a restart
MIN_LAG = 1000  # messages: two full batches
MISSED_SPAN = timedelta(days=1)  # how long an alert on missed messages stays open
REJECT_SPAN = timedelta(hours=1)
MIN_REJECTS = 50
MIN_REJECT_SHARE = 0.01  # a firehose always holds a few bad records
MIN_FAILURES = 3  # in a row; or one, with no successful run within START_TIMEOUT
START_TIMEOUT = timedelta(minutes=10)  # for a job that is due
RUN_TIMEOUT = timedelta(hours=6)  # training a classifier for every topic takes hours


def check_operations(db: Connection, due_since: Mapping[str, datetime], origin: Row) -> None:
    """Open and resolve alerts. `due_since` holds the jobs that should be running but are not."""
    now = database.now(db)
    faults = {
        "silent_feed": _silent_feeds(db),
        "consumer_lag": _lagging_lanes(db, now),
        "gap": _missed_messages(db, now),
        "rejects": _rejects(db, now),
        "job": _overdue_jobs(db, due_since, now) | _failing_jobs(db, now),
    }
    with db.transaction():
        for kind, summaries in faults.items():
            rows = {subject: {"summary": text, **origin} for subject, text in summaries.items()}
            for alert in sync_open_alerts(db, kind, rows, REOPEN_WITHIN).values():
                announce(db, alert)


def _silent_feeds(db: Connection) -> dict[str, str]:
    return {
        feed.feed: f"The feed {feed.feed} is silent. Its last message: {_when(feed.last_message)}. "
        f"Its last contact: {_when(feed.last_contact)}."
        for feed in silent_feeds(db)
    }


def _lagging_lanes(db: Connection, now: datetime) -> dict[str, str]:
    start, middle, end = (sample_at(db, now - LAG_SPAN * share) for share in (1, 0.5, 0))
    if stale := next((row for row in end.values() if now - row.time > LAG_SPAN), None):
        return {"kafka": f"Kafka has not answered since {_when(stale.time)}."}
    faults = {}
    backfilling = any(sample[BACKFILL].waiting for sample in (start, middle, end) if sample)
    for lane in (start.keys() & middle.keys() & end.keys()).difference(_unused_lanes(db)):
        first, second, last = start[lane], middle[lane], end[lane]
        if now - first.time > 1.5 * LAG_SPAN:  # no worker ran then
            continue
        if first.waiting and first.stored == last.stored:
            faults[lane] = (
                f"The {lane} lane has stored nothing since {_when(first.time)}, "
                f"and {last.waiting:,} messages are waiting."
            )
        # A backfill is meant to pile up, in its own lane and in those that it passes work to.
        elif MIN_LAG <= first.waiting < second.waiting < last.waiting and (
            lane == LIVE or not backfilling
        ):
            faults[lane] = (
                f"The {lane} lane is falling behind: {last.waiting:,} messages are waiting, "
                f"against {first.waiting:,} at {_when(first.time)}. Add workers."
            )
    return faults


def _missed_messages(db: Connection, now: datetime) -> dict[str, str]:
    return {
        lane: f"The {lane} lane has missed {missed:,} messages, which Kafka will not "
        "deliver. The view polarwatch.gaps says when they were sent."
        for lane, missed in missed_by_lane(db, now - MISSED_SPAN).items()
        if lane not in _unused_lanes(db)
    }


def _unused_lanes(db: Connection) -> list[str]:
    """The regard lanes, if there is no regard model (as under --no-regard)."""
    return [] if setting(db, REGARD_MODEL) else list(REGARD_LANES)


def _rejects(db: Connection, now: datetime) -> dict[str, str]:
    since = now - REJECT_SPAN
    count, read = count_rejects_since(db, since), count_read_since(db, since)
    if count < max(MIN_REJECTS, MIN_REJECT_SHARE * read):
        return {}
    text = f"{count:,} messages were rejected in the last hour. `polarwatch rejects list` says why."
    return {"messages": text}


def _overdue_jobs(
    db: Connection, due_since: Mapping[str, datetime], now: datetime
) -> dict[str, str]:
    return {
        run.job: f"The {run.job} job began at {_when(run.started)} and has not finished."
        for run in last_runs(db)
        if not run.finished and now - run.started > RUN_TIMEOUT
    } | {
        job: f"The {job} job has been due since {_when(since)} and has not started."
        for job, since in due_since.items()
        if now - since > START_TIMEOUT
    }


def _failing_jobs(db: Connection, now: datetime) -> dict[str, str]:
    """Only the type of an error is named: its message can quote a record or a URL.

    One run that ended without an error is no failure, as every restart leaves one.
    """
    return {
        row.job: f"The {row.job} job has been failing since {_when(row.since)} "
        f"({row.error or 'killed'}). The worker's log has more."
        for row in failing_jobs(db)
        if row.count >= MIN_FAILURES
        or (now - row.since > START_TIMEOUT and (row.error or row.count > 1))
    }


def _when(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC" if time else "never"
