from datetime import UTC, datetime, timedelta

import pytest
from harness import record

from polarwatch.alerts.operations import check_operations
from polarwatch.records import Rejected
from polarwatch.storage.database import connect
from polarwatch.storage.rejects import insert_rejects
from polarwatch.storage.settings import REGARD_MODEL, fix_identity
from polarwatch.streams.health_check import HealthCheck
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Lane

pytestmark = pytest.mark.slow


def firing(room, **due_since):
    check_operations(room.db, due_since, {"software": "1"})
    return {(alert.kind, alert.subject) for alert in room.alerts() if alert.firing}


def test_silent_feed_alerts_once_however_it_flaps(newsroom):
    newsroom.db.execute(
        "INSERT INTO feed_states (feed, medium, patience, longest_quiet) "
        "VALUES ('bluesky', 'social', '5 minutes', '1 hour')"
    )
    for minutes, expected in [(0, 0), (10, 1), (20, 1), (0, 0), (10, 1)]:
        heard = datetime.now(UTC) - timedelta(minutes=minutes)
        newsroom.db.execute("UPDATE feed_states SET covered_until = %s", [heard])
        assert firing(newsroom) == ({("silent_feed", "bluesky")} if expected else set())
    assert len(newsroom.alerts()) == 1


def test_lag_alerts_when_it_grows_or_stalls_but_not_for_a_backfill_at_work(newsroom):
    def lagging(**lanes):
        newsroom.db.execute("DELETE FROM lag_samples")
        for step, seconds in enumerate((601, 301, 1)):
            newsroom.sample(seconds, **{lane: counts[step] for lane, counts in lanes.items()})
        return {subject for _, subject in firing(newsroom)}

    growing = [(5000, 2000), (9000, 3000), (13000, 4000)]
    assert lagging(live=growing) == {"live"}
    assert lagging(live=[(5000, 4000), (9000, 3000), (13000, 2000)]) == set()
    assert lagging(live=[(5000, 20), (9000, 30), (13000, 40)]) == set()
    assert lagging(regard=growing) == set()  # no worker scores regard
    fix_identity(newsroom.db, REGARD_MODEL, "a scorer")
    assert lagging(regard=growing) == {"regard"}
    assert lagging(regard=growing, backfill=growing) == set()
    assert lagging(backfill=[(900, 5)] * 3) == {"backfill"}
    newsroom.db.execute("UPDATE lag_samples SET time = time - interval '11 minutes'")
    assert firing(newsroom) == {("consumer_lag", "kafka")}


def test_rejects_alert_when_they_are_many_and_a_real_share(newsroom):
    insert_rejects(newsroom.db, [Rejected(str(n), "not JSON") for n in range(49)])
    assert firing(newsroom) == set()
    insert_rejects(newsroom.db, [Rejected("another", "not JSON")])
    assert firing(newsroom) == {("rejects", "messages")}
    newsroom.sample(600), newsroom.sample(live=(100_000, 0))
    assert firing(newsroom) == set()


def test_jobs_alert_when_overdue_stuck_or_failing(newsroom):
    now = datetime.now(UTC)
    runs = {  # (minutes ago, whether it finished, its error)
        "sound": [(30, True, "OSError: x"), (20, True, None), (1, False, None)],
        "unlucky": [(1, True, "OSError: x")],
        "failing": [(2, True, "OSError: postgresql://hunter2")] * 3,
        "killed": [(2, False, None)] * 4,
        "restarted": [(30, False, None), (20, False, None)],
        "failed long ago": [(60, True, "OSError: x")],
        "stuck": [(400, False, None)],
    }
    for job, history in runs.items():
        for minutes, finished, error in history:
            started = now - timedelta(minutes=minutes)
            newsroom.db.execute(
                "INSERT INTO job_runs (job, started, finished, error) VALUES (%s, %s, %s, %s)",
                [job, started, started if finished else None, error],
            )
    found = firing(newsroom, overdue=now - timedelta(minutes=11), due=now)
    assert {job for _, job in found} == {"overdue", "failing", "killed", "failed long ago", "stuck"}
    assert "hunter2" not in str(newsroom.alerts())


def test_one_watch_of_two_samples_the_real_lag(newsroom, broker, one_database_url):
    assert newsroom.query("SELECT silence_s > 1e6 FROM polarwatch.pulse") == [(True,)]
    with Producer(broker, Lane.BACKFILL) as producer:
        for number in range(7):
            producer.send(record(id=str(number)))
    with connect(one_database_url) as other:
        for db in (newsroom.db, other):
            HealthCheck(broker, one_database_url, []).look(db)
    samples = newsroom.query("SELECT lane, sent, waiting FROM polarwatch.consumer_lag")
    assert sorted(samples) == sorted((lane, *[7 * (lane is Lane.BACKFILL)] * 2) for lane in Lane)
    assert newsroom.query("SELECT silence_s < 1e3 FROM polarwatch.pulse") == [(True,)]
