from datetime import timedelta

import pytest

from polarwatch.storage.database import scalar
from polarwatch.storage.feeds import feed_statuses, register_feed, retire_feed, save_progress

pytestmark = pytest.mark.slow

MINUTE = timedelta(minutes=1)


def register(db):
    return register_feed(db, "captions:cnn", "broadcast", "cnn", 10 * MINUTE, 60 * MINUTE)


def age(db, minutes):
    """Let time pass, and return the time at which the feed's coverage ends."""
    for column in ("first_followed", "covered_until", "last_message", "last_contact"):
        db.execute(f"UPDATE feed_states SET {column} = {column} - %s", [minutes * MINUTE])
    return scalar(db, "SELECT covered_until FROM feed_states")


def hear(db, messages=True):
    now = scalar(db, "SELECT now()")
    assert save_progress(db, "captions:cnn", "here", (now, now), messages)
    return now


def outages(db):
    return db.execute("SELECT * FROM polarwatch.outages ORDER BY since").fetchall()


def test_dead_follow_process_is_an_outage_from_the_end_of_what_it_covered(db):
    assert register(db) is None
    hear(db)
    assert outages(db) == []
    assert str(feed_statuses(db)[0]).startswith("captions:cnn: live; last message 2")
    died = age(db, 3)
    assert outages(db) == [("captions:cnn", "broadcast", "cnn", died, None)]
    assert [(feed.silent, feed.down_since) for feed in feed_statuses(db)] == [(True, died)]

    assert register(db) == "here"
    assert [row.until for row in outages(db)] == [None]
    back = hear(db)
    assert save_progress(db, "captions:cnn", "here", (back, back), True)  # as after a lost reply
    assert outages(db) == [("captions:cnn", "broadcast", "cnn", died, back)]
    assert scalar(db, "SELECT silent FROM polarwatch.feeds") is False

    since = age(db, 3)
    assert retire_feed(db, "captions:cnn")
    assert [(row.since, bool(row.until)) for row in outages(db) if row.since == since] == [
        (since, True)
    ]
    assert feed_statuses(db) == []
    assert not save_progress(db, "captions:cnn", None, None, False)


def test_feed_in_contact_with_no_messages_is_silent_and_not_down(db):
    register(db)
    since = age(db, 61)
    assert [row.since for row in outages(db)] == [since]  # it never connected
    save_progress(db, "captions:cnn", None, (since, scalar(db, "SELECT now()")), False)
    assert outages(db) == []
    assert str(feed_statuses(db)[0]) == "captions:cnn: silent; no message"
