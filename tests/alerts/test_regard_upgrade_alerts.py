"""Regard alerts while the regard model is upgraded, and after."""

from datetime import timedelta

import pytest
from keeper import NEW_SCORER, OLD_SCORER

from polarwatch.jobs.spikes import has_spike_work
from polarwatch.storage.model_change import adopt_regard_model, switch_regard
from polarwatch.storage.regard import mark_regard_stale
from polarwatch.storage.settings import REGARD_MODEL, fix_identity

pytestmark = pytest.mark.slow


def give_regard(room, model, hostile=(), stage=""):
    """To each mention that has none. CNN turns hostile on the days of these ages."""
    room.db.execute(
        f"INSERT INTO {stage}mention_regard SELECT series_id, time, source, record_id, ordinal, "
        "sin(hashtext(source || record_id)) / 20 "
        "- 0.9 * (source = 'cnn' AND time::date = ANY (%s::date[]))::int, "
        "0, 0, %s, '{}' FROM mentions ON CONFLICT DO NOTHING",
        [[room.today - timedelta(age) for age in hostile], model],
    )
    if not stage:
        mark_regard_stale(room.db, room.query("SELECT series_id, time FROM mentions"))


def begin(room, ages, hostile=()):
    """The old model scores and tests these days, and then a worker brings the new one."""
    room.talk_live(ages, a_day=8)
    fix_identity(room.db, REGARD_MODEL, OLD_SCORER)
    give_regard(room, OLD_SCORER, hostile)
    alerts = room.run_until_announced()
    adopt_regard_model(room.db, NEW_SCORER)
    return alerts


def switch(room, hostile):
    give_regard(room, NEW_SCORER, hostile, "next_")
    switch_regard(room.db, NEW_SCORER, keeps_sealed=True)
    return room.run_until_announced()


@pytest.mark.parametrize("hostile", [range(4), [0]], ids=["for days", "only today"])
def test_spike_that_only_the_new_model_sees_is_not_announced(newsroom, hostile):
    assert begin(newsroom, range(25)) == []
    [alert] = switch(newsroom, hostile)
    assert (alert.model, alert.state, alert.firing) == (NEW_SCORER, "open", False)


def test_spike_that_began_during_the_upgrade_is_announced_after_the_switch(newsroom):
    assert begin(newsroom, range(3, 25)) == []
    newsroom.talk_live(range(3), a_day=8)
    assert newsroom.run_until_announced() == []
    assert not has_spike_work(newsroom.db)
    [alert] = switch(newsroom, range(3))
    assert (alert.model, alert.firing) == (NEW_SCORER, True)


def test_open_alert_waits_for_the_new_model_and_is_not_announced_again(newsroom):
    [alert] = begin(newsroom, range(25), hostile=range(4))
    assert alert.firing
    assert newsroom.run(days_later=20) == [alert]  # by then, the old model's days look quiet
    [after] = switch(newsroom, range(5))
    assert (after.id, after.announced, after.model) == (alert.id, alert.announced, NEW_SCORER)


def test_new_model_does_not_make_a_resolved_alert_fire_again(newsroom):
    begin(newsroom, range(40), hostile=range(14, 17))
    newsroom.db.execute("UPDATE raised_alerts SET announced = now()")
    [alert] = newsroom.alerts()
    assert alert.state == "resolved"
    assert switch(newsroom, range(17)) == [alert]
