"""What `export` and `report` say about their own figures, and what they must leave alone."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from harness import record
from keeper import Keeper
from two_sides import leader_and_follower, let_history_settle, store_scores, store_talk
from webhook import webhook

from polarwatch.jobs.leads import LEADS
from polarwatch.jobs.notify import has_notifications
from polarwatch.periods import Grain, Period, utc_today
from polarwatch.records import InputError
from polarwatch.storage.alerts import announce, sync_open_alerts
from polarwatch.storage.database import connect, migrate
from polarwatch.storage.health import save_heartbeat
from polarwatch.storage.lag import save_sample
from polarwatch.storage.studies import adopt_study
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Lane
from polarwatch.study import load_study

HALF_LOADED = "periods may be half loaded"


@pytest.fixture
def keeper(one_database_url):
    with connect(one_database_url) as db:
        migrate(db)
        yield Keeper(db, one_database_url)


def outputs(keeper, caplog, folder):
    """What `export` warns of, what `report` prints, and the page that it writes."""
    caplog.clear()
    keeper.export()
    printed = keeper.run("report", "scores", "--html", folder / "page.html")
    return caplog.text, printed, (folder / "page.html").read_text()


@pytest.mark.slow
def test_records_that_wait_in_kafka_are_counted_though_no_worker_runs(
    keeper, broker, caplog, tmp_path, monkeypatch
):
    monkeypatch.setenv("POLARWATCH_BROKER", broker.servers)
    monkeypatch.setenv("POLARWATCH_NAMESPACE", broker.namespace)
    keeper.put([record()])
    assert not any(HALF_LOADED in text for text in outputs(keeper, caplog, tmp_path))
    for lane, number in ((Lane.BACKFILL, 3), (Lane.LIVE, 1), (Lane.REGARD, 2)):
        with Producer(broker, lane) as producer:
            for _ in range(number):
                producer.send(record())
    for text in outputs(keeper, caplog, tmp_path):
        assert f"4 records still waiting to be stored, so {HALF_LOADED}" in text


@pytest.mark.parametrize(("age_s", "has_worker"), [(None, False), (5, False), (600, True)])
def test_an_old_or_missing_lag_sample_never_passes_for_an_empty_kafka(
    keeper, caplog, tmp_path, age_s, has_worker
):
    keeper.put([record()])
    if has_worker:
        save_heartbeat(keeper.db, "a worker", "torch")
    if age_s:
        save_sample(keeper.db, datetime.now(UTC) - timedelta(seconds=age_s), {"backfill": (9, 0)})
    for text in outputs(keeper, caplog, tmp_path):
        assert "No worker has checked Kafka" in text
        assert HALF_LOADED in text


def test_without_a_broker_export_waits_for_the_workers_next_sample(keeper, caplog):
    keeper.put([record()])
    save_heartbeat(keeper.db, "a worker", "torch")
    save_sample(keeper.db, datetime.now(UTC), {"backfill": (0, 0)})
    with ThreadPoolExecutor() as pool:
        export = pool.submit(keeper.export)
        while not export.done():
            save_sample(keeper.db, datetime.now(UTC), {"backfill": (900, 829), "regard": (9, 9)})
    export.result()
    assert "829 records still waiting" in caplog.text


def test_report_counts_the_mentions_that_wait_for_regard(keeper):
    keeper.put([record()])
    assert "Up to date." in keeper.run("report", "regard")
    keeper.put([record(f"police {word}", id=word) for word in ("came", "left")], regard=False)
    printed = keeper.run("report", "regard")
    assert "2 mentions still waiting for regard" in printed
    assert "Up to date." not in printed


def plant_a_lead(db):
    """By day, and up to yesterday, so that it is news."""
    study = load_study(keywords=["police"], sides=["cnn", "foxnews"])
    adopt_study(db, study)
    days = [Period(Grain.DAY, utc_today() - timedelta(age)) for age in range(100, 0, -1)]
    for medium, values in zip(("broadcast", "social"), leader_and_follower(100, 3), strict=True):
        store_talk(db, study, medium, [utc_today() - timedelta(900)], {"cnn": "a", "foxnews": "b"})
        store_scores(db, "police", medium, days, values)


@pytest.mark.slow
def test_the_default_period_hides_no_test_and_no_word_list(keeper):
    plant_a_lead(keeper.db)
    LEADS.may_start(keeper.db)
    keeper.export()
    let_history_settle(keeper.db)
    keeper.run("report", "leads", "words")
    for view in ("lead_lag", "lag_tests", "word_classifiers"):
        stored = keeper.query(f"SELECT grain FROM polarwatch.{view}")
        assert len(keeper.export("--table", view)) == len(stored) > 0
        by_day = keeper.export("--table", view, "--period", "day")
        assert len(by_day) == stored.count(("day",)) > 0
    assert {row["grain"] for row in keeper.export("--table", "live_sp")} == {"month"}


def test_export_sends_no_notification(keeper, monkeypatch):
    row = {"summary": "A feed fell silent.", "software": "test"}
    [alert] = sync_open_alerts(keeper.db, "silent_feed", {"a feed": row}, timedelta(0)).values()
    announce(keeper.db, alert)
    with webhook() as server:
        monkeypatch.setenv("POLARWATCH_NOTIFY", server.url)
        for view in ("notifications", "alerts"):
            keeper.export("--table", view)
        assert not server.accepted
        assert has_notifications(keeper.db)


def test_export_announces_a_lead_no_sooner_than_a_worker_would(keeper, caplog):
    plant_a_lead(keeper.db)
    keeper.export("--table", "lead_lag")
    assert not keeper.query("SELECT FROM polarwatch.alerts WHERE announced IS NOT NULL")
    assert "lead tests are not up to date" in caplog.text
    let_history_settle(keeper.db)
    assert any(row["significant"] for row in keeper.export("--table", "lead_lag"))
    assert keeper.query("SELECT FROM polarwatch.alerts WHERE firing")


@pytest.mark.parametrize("command", [("report", "scores", "--html"), ("export", "--provenance")])
def test_a_file_is_replaced_only_if_the_same_option_wrote_it(keeper, tmp_path, command):
    keeper.put([record()])
    file, link = tmp_path / "file", tmp_path / "link"
    link.symlink_to(file)
    for content in (record().encode(), b"<!doctype html><h1>polarwatch</h1> notes", b"\xff\x00"):
        file.write_bytes(content)
        for name in (file, link):
            with pytest.raises(InputError, match="it exists, and is not a"):
                keeper.run(*command, name)
        assert file.read_bytes() == content
    file.write_text("")  # as mktemp leaves it
    keeper.run(*command, file)
    first = file.read_text()
    keeper.run(*command, file, "--no-quotes")
    assert file.read_text() not in ("", first)
