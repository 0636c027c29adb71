from datetime import timedelta

import pytest

from polarwatch.alerts import spikes
from polarwatch.analysis.spikes import REACH
from polarwatch.jobs import spikes as alerting
from polarwatch.jobs.scores import SCORES
from polarwatch.jobs.spikes import SPIKES
from polarwatch.storage.jobs import cooldown_is_over

pytestmark = pytest.mark.slow

WEEK, DAY_S = range(7), 86400


def stored_ago(room, seconds):
    ago = timedelta(seconds=seconds)
    room.db.execute("UPDATE mentions SET backfilled = now() - %s WHERE backfilled < now()", [ago])


def firing(room, **lanes):
    room.run()
    room.sample(**{"backfill": (900, 300)} | lanes)
    return [alert.firing for alert in room.run()]


@pytest.mark.parametrize(
    ("ages", "keyword"), [(range(900, 905), "police"), (WEEK, "climate"), (range(40, 45), "police")]
)
def test_live_spike_is_announced_while_a_backfill_runs(newsroom, ages, keyword):
    newsroom.talk(range(7, 40))
    stored_ago(newsroom, 600)
    newsroom.sample(300), newsroom.sample(200, backfill=(900, 800))
    newsroom.talk(ages, keyword=keyword)
    newsroom.talk_live(WEEK, spiking=WEEK)
    assert firing(newsroom) == [True]


def test_old_days_wait_out_the_cooldown_of_a_backfill_but_recent_ones_do_not(newsroom):
    newsroom.sample(300), newsroom.sample(backfill=(900, 800))
    newsroom.talk([REACH + 1], a_day=1)
    ran = "INSERT INTO job_runs (job, started, finished) VALUES ('spikes', now() - %s, now() - %s)"
    newsroom.db.execute(ran, [timedelta(seconds=30), timedelta(seconds=25)])
    assert not SPIKES.is_due(newsroom.db)
    newsroom.talk([REACH], a_day=1)
    assert SPIKES.is_due(newsroom.db)


def test_live_spike_waits_for_its_baseline_and_not_for_the_rest_of_the_backfill(newsroom):
    newsroom.sample(300, backfill=(900, 800))
    newsroom.talk(range(7, 40))
    newsroom.talk_live(WEEK, spiking=WEEK)
    stored_ago(newsroom, 0)
    assert firing(newsroom) == [False]
    stored_ago(newsroom, 120)
    assert firing(newsroom) == [True]


def test_spike_that_a_backfill_brought_waits_for_its_end_however_long_ago_it_was_stored(newsroom):
    newsroom.sample(3000), newsroom.sample(2000, backfill=(900, 800))
    newsroom.talk_live(range(40), a_day=2)
    newsroom.talk(WEEK, spiking=WEEK, a_day=8)
    stored_ago(newsroom, 1000)
    assert firing(newsroom) == [False]
    assert firing(newsroom, backfill=(900, 0)) == [True]


@pytest.mark.parametrize(("began_days_ago", "announced"), [(4, True), (0, False)])
def test_spike_is_announced_if_it_was_recent_when_the_backfill_began(
    newsroom, began_days_ago, announced
):
    room = newsroom
    room.talk(range(3, 40), spiking=[3], a_day=8)
    room.sample(6 * DAY_S)  # and then no worker ran until the backfill
    room.sample(began_days_ago * DAY_S + 60, backfill=(900, 800))
    room.run()
    room.db.execute("UPDATE raised_alerts SET last_strong_day = %s", [room.today - timedelta(3)])
    assert firing(room, backfill=(900, 0)) == [announced]


def test_live_days_are_tested_before_old_years_and_between_them(newsroom, monkeypatch):
    newsroom.talk([400, 1200], keyword="climate"), newsroom.talk([0])
    order = []

    def revise(db, pair, changed, *_):
        order.append(pair.keyword)
        if pair.keyword == "climate":
            newsroom.talk([0], a_day=3 + len(order))

    monkeypatch.setattr(spikes, "revise", revise)
    monkeypatch.setattr(alerting, "HISTORY_S", 0, raising=False)
    newsroom.run()
    assert order == ["police", "climate", "police", "climate", "police"]


def test_spikes_job_keeps_its_usual_cooldown_in_a_backfill(newsroom):
    newsroom.sample(backfill=(900, 800))
    newsroom.db.execute(
        "INSERT INTO job_runs (job, started, finished) SELECT unnest('{spikes, scores}'::text[]), "
        "now() - interval '1 hour', now() - interval '31 seconds'"
    )
    ready = [
        cooldown_is_over(newsroom.db, job.name, job.interval, is_urgent=job.is_urgent)
        for job in (SPIKES, SCORES)
    ]
    assert ready == [True, False]
