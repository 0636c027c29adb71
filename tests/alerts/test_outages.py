"""One side has two sources, which talk differently but on average as the other side does."""

from datetime import UTC, datetime, time, timedelta
from itertools import product

import first_release
import numpy as np
import pytest
from harness import new_database, record
from storing import store

from polarwatch.jobs.spikes import refresh_spikes
from polarwatch.records import Mention, Passage
from polarwatch.storage.database import connect, migrate
from polarwatch.storage.stale import Input, mark_changed
from polarwatch.storage.studies import adopt_study
from polarwatch.study import Study

pytestmark = pytest.mark.slow

SIDES = {"left": {"sources": ["cnn", "msnbc"]}, "right": {"sources": ["foxnews"]}}
STUDY = Study.model_validate({"topics": {"police": ["police"]}, "sides": {"*": SIDES}})
LEANINGS = {"cnn": 0.4, "msnbc": -0.4, "foxnews": 0}
TODAY = datetime(2020, 6, 30, tzinfo=UTC)


@pytest.fixture
def db(one_database_url):
    with connect(one_database_url) as db:
        migrate(db)
        adopt_study(db, STUDY)
        yield db


def talk(db, ages, sources=LEANINGS, fox_shift=0):
    """Returns what it stored."""
    embedded = []
    for age, hour, source in product(ages, (3, 9, 15, 21), sources):
        vector = np.random.default_rng([age, hour, len(source)]).normal(0, 0.03, 8)
        vector[:2] += LEANINGS[source], fox_shift * (source == "foxnews")
        when = datetime.combine(TODAY - timedelta(age), time(hour), UTC)
        one = record("police", id=str(when), source=source, show=f"At {hour}", time=when)
        series = STUDY.series("police", "broadcast", *STUDY.sides_of(one))
        embedded.append((Mention(one, series, 0, Passage("police", 0, 6), hash(one.key)), vector))
    store(db, STUDY, "made-up", embedded)
    return embedded


def outage(db, ages):
    span = TODAY - timedelta(max(ages)), TODAY - timedelta(min(ages) - 1)
    db.execute("INSERT INTO past_outages VALUES ('msnbc', 'broadcast', 'msnbc', %s, %s)", span)


def alerts(db):
    refresh_spikes(db, TODAY.date())
    return db.execute("SELECT * FROM polarwatch.alerts").fetchall()


def stored_tests(db):
    return db.execute("SELECT * FROM polarwatch.spike_tests ORDER BY day, window_days").fetchall()


def test_recorded_outage_of_one_source_raises_no_spike_and_files_restore_its_tests(db):
    talk(db, range(7, 40)), talk(db, range(7), ["cnn", "foxnews"])
    assert alerts(db)  # as nothing says that msnbc was missed
    outage(db, range(7))
    assert alerts(db) == []
    talk(db, range(7), ["msnbc"])
    assert alerts(db) == []
    filled = stored_tests(db)
    assert [test.units_a for test in filled if test.day == TODAY.date()] == [7 * 8, 30 * 8]
    db.execute("DELETE FROM past_outages; DELETE FROM window_tests")
    mark_changed(db, Input.MENTIONS, db.execute("SELECT series_id, time::date FROM mentions"))
    alerts(db)
    assert stored_tests(db) == filled


@pytest.mark.parametrize("ages", [range(7, 37), range(7, 67)])
def test_source_that_comes_back_from_an_outage_raises_no_spike(db, ages, monkeypatch):
    monkeypatch.setitem(LEANINGS, "cnn", 0)
    monkeypatch.setitem(LEANINGS, "msnbc", 0.8)
    talk(db, [*range(7), *range(ages.stop, ages.stop + 10)]), talk(db, ages, ["cnn", "foxnews"])
    outage(db, ages)
    assert alerts(db) == []
    assert stored_tests(db)[-1].day == TODAY.date()


def test_real_spike_is_found_during_an_outage(db):
    talk(db, range(7, 40)), talk(db, range(7), ["cnn", "foxnews"], fox_shift=0.5)
    outage(db, range(7))
    (alert,) = alerts(db)
    assert alert.rise == pytest.approx(0.5**2 / 2, abs=0.02)
    assert alert.summary.endswith("mostly right that moved. Left out for an outage: msnbc.")


def test_upgrade_makes_stored_tests_again_and_announces_no_old_alert(db, postgresql):
    embedded = talk(db, range(7, 40)) + talk(db, range(7), ["cnn", "foxnews"], fox_shift=0.5)
    alerts(db)
    right = stored_tests(db)
    with new_database(postgresql) as url, connect(url) as old:
        first_release.set_up(old, STUDY, "made-up")
        for table in ("series", "window_tests", "raised_alerts"):
            for row in db.execute(f"TABLE {table}"):
                first_release.insert(old, table, **row._asdict())
        for one, vector in embedded:
            first_release.insert_mention(
                old, one.record, one.series, one.passage, vector, one.fingerprint
            )
        old.execute("UPDATE window_tests SET baseline = 9, strength = 0; TRUNCATE untested_days")
        migrate(old)
        refresh_spikes(old)
        assert stored_tests(old)[: len(right)] == right
        assert old.execute("SELECT announced FROM polarwatch.alerts").fetchall() == [(None,)]
