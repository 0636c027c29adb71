"""A mistake that is made and undone while records flow leaves the results as they would have been.

The workers are the fault suite's, with hashes in place of the models.
"""

import json
import os
import sys
import tomllib
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from unittest.mock import patch

import pytest
import tomli_w
from faults.commands import run_command
from harness import Monitor, new_database, record, wait_for

from polarwatch.services.process import Child
from polarwatch.storage.database import connect
from polarwatch.streams.kafka.topics import Broker, Lane

TESTS = Path(__file__).parents[1]
SUBJECTS = ["police", "immigration", "tariffs", "weather", "football"]
RIGHT_START, WRONG_START = "2019-06-02T21:00Z", "2019-06-01T09:00Z"


def said_on(day):
    """A day's captions and posts. A pundit's posts are on no side of the built-in study."""
    random, records = Random(day), []
    for number in range(150):
        outlet, unit = random.choice(["cnn", "foxnews"]), f"unit{random.randrange(6)}"
        post = {"medium": "social", "source": "bluesky"}
        [fields] = random.choices(
            [
                {"source": outlet, "show": unit},
                post | {"account": unit, "reply_to": outlet},
                post | {"account": "pundit"},
            ],
            weights=[4, 4, 1],
        )
        text = f"the {random.choice(SUBJECTS)} story {number} of day {day}"
        time = datetime(2019, 6, day, tzinfo=UTC) + timedelta(minutes=number)
        records.append(record(text, id=f"record-{day}-{number:06}", time=time, **fields))
    return records


# The records before a mistake, waiting in Kafka when it is made, during it, and after its undoing.
BEFORE, WAITING, DURING, AFTER = map(said_on, [1, 2, 3, 4])


class StandInMonitor(Monitor):
    def command(self, *arguments):
        return run_command(self.environment, *arguments)

    def start(self, *arguments):
        environment = self.environment | {"PYTHONPATH": f"{TESTS.parent}{os.pathsep}{TESTS}"}
        command = [sys.executable, "-m", "faults.worker", *arguments]
        child = Child("worker", command, self.folder / "worker.log", environment=environment)
        self.callback(child.stop)
        child.start()
        return child

    def ingest_captions(self, source, start):
        """Send a programme's subtitles, and return the id of the import."""
        path = self.folder / f"{source}.srt"
        cues = (
            f"{n + 1}\n00:{n:02}:00,000 --> 00:{n:02}:05,000\n"
            f">> This is the {SUBJECTS[n % 5]} item {n} on {source} tonight.\n"
            for n in range(20)
        )
        path.write_text("\n".join(cues))
        self.command("ingest", path, "--source", source, "--show", "Tonight", "--start", start)
        return json.loads(self.command("imports", "list", "--format", "json"))[-1]["id"]

    def ingest_both_programmes(self):
        for source in "cnn", "foxnews":
            self.ingest_captions(source, RIGHT_START)

    @contextmanager
    def held_up(self):
        """Keep the worker from finishing a batch in either lane, so that what is sent waits."""
        blocked = (
            "SELECT FROM pg_locks JOIN pg_database d ON d.oid = database WHERE NOT granted "
            "AND datname = current_database() AND relation = 'read_positions'::regclass"
        )
        with connect(self.database_url) as db, db.transaction():
            db.execute("LOCK TABLE read_positions IN SHARE MODE")
            for lane in Lane.LIVE, Lane.BACKFILL:
                self.send([record(source="elsewhere")], lane)
            wait_for(lambda: len(self.query(blocked)) >= 2)
            yield

    def results(self):
        """The exported rows by table and period, once all that was sent is stored and filled in."""
        self.drain()
        wait_for(lambda: not self.query("SELECT FROM stale_work WHERE job = 'fill'"))
        return {
            (table, period): self.table(table, period)
            for table in ("scores", "attention")
            for period in ("day", "month")
        }

    def table(self, name, period):
        export = "export", "--table", name, "--period", period, "--format", "json"
        return json.loads(self.command(*export))

    def watched(self):
        return set(tomllib.loads(self.command("study", "show"))["topics"])


@contextmanager
def new_monitor(kafka, server, folder):
    address, login = kafka
    with patch.dict(os.environ, login), new_database(server) as url:
        broker = Broker(address, f"test-{uuid.uuid4().hex[:12]}")
        broker.create_topics()
        with StandInMonitor(broker, url, folder) as monitor:
            yield monitor
        with broker.admin() as admin:
            admin.delete_topics([topic for lane in Lane for topic in broker.topics(lane)])


@pytest.fixture
def monitor(kafka, postgresql, tmp_path):
    with new_monitor(kafka, postgresql, tmp_path) as monitor:
        yield monitor


@pytest.fixture(scope="module")
def undisturbed(kafka, postgresql, tmp_path_factory):
    with new_monitor(kafka, postgresql, tmp_path_factory.mktemp("undisturbed")) as monitor:
        monitor.send([*BEFORE, *WAITING, *DURING, *AFTER])
        monitor.start_worker()
        monitor.ingest_both_programmes()
        results = monitor.results()
    for table in "scores", "attention":
        assert len(results[table, "day"]) == 4 * 2 * 2  # days, keywords and media
        assert all(row["rate_a"] and row["rate_b"] for row in results[table, "month"])
    return results


def test_start_with_another_keyword_is_refused_or_can_be_undone(monitor, undisturbed):
    monitor.send(BEFORE)
    worker = monitor.start_worker()
    monitor.ingest_both_programmes()
    monitor.drain()
    worker.stop()
    monitor.send(WAITING)
    study = monitor.command("study", "show")

    assert monitor.start("worker", "--keyword", "tariffs").process.wait() == 1
    refusal = (monitor.folder / "worker.log").read_text()
    assert 'mentions of "police" in broadcast' in refusal
    assert "pass --yes" in refusal
    assert monitor.command("study", "show") == study

    monitor.start_worker("--keyword", "tariffs", "--yes")
    monitor.send(DURING)
    shown = monitor.results()["scores", "day"]
    assert {row["keyword"] for row in shown} == {"tariffs"}
    assert len({row["period"] for row in shown}) == 3

    monitor.send(AFTER[:50])
    monitor.command("study", "undo", "--yes")
    monitor.send(AFTER[50:])
    assert monitor.results() == undisturbed


def test_account_added_to_a_side_leaves_its_history_shown_and_can_be_undone(monitor, undisturbed):
    monitor.send(BEFORE)
    monitor.start_worker()
    monitor.ingest_both_programmes()
    before = monitor.results()
    study = tomllib.loads(monitor.command("study", "show"))
    study["sides"]["social"]["cnn"]["accounts"] = ["pundit"]
    (path := monitor.folder / "study.toml").write_text(tomli_w.dumps(study))

    with monitor.held_up():
        monitor.send(WAITING)
        monitor.command("study", "apply", path)  # it hides nothing, so it does not ask
        assert monitor.table("scores", "day") == before["scores", "day"]
    monitor.send(DURING)
    mistaken = monitor.results()
    for table in "scores", "attention":
        history = [row for row in before[table, "day"] if row["medium"] == "social"]
        assert history
        assert all(row in mistaken[table, "day"] for row in history)
    added = cnn_words(mistaken, "2019-06-02") - cnn_words(undisturbed, "2019-06-02")
    assert added == sum(len(one.text.split()) for one in WAITING if one.account == "pundit")

    monitor.send(AFTER[:50])
    monitor.command("study", "undo", "--yes")
    monitor.send(AFTER[50:])
    assert monitor.results() == undisturbed


def test_captions_with_the_wrong_start_can_be_taken_back_and_corrected(monitor, undisturbed):
    monitor.send(BEFORE)
    monitor.start_worker()
    before = monitor.results()

    with monitor.held_up():
        monitor.send(WAITING)
        stored = monitor.ingest_captions("cnn", WRONG_START)
    monitor.send(DURING)
    mistaken = monitor.results()
    assert cnn_words(mistaken, "2019-06-01", "broadcast") > cnn_words(
        before, "2019-06-01", "broadcast"
    )

    with monitor.held_up():
        monitor.send(AFTER)
        still_in_kafka = monitor.ingest_captions("foxnews", WRONG_START)
        for import_id in stored, still_in_kafka:
            monitor.command("imports", "remove", import_id, "--yes")
        monitor.ingest_both_programmes()
    assert monitor.results() == undisturbed


def test_restart_with_the_same_options_does_not_undo_a_watch(monitor):
    worker = monitor.start_worker("--keyword", "police", "--yes")
    monitor.command("watch", "tariffs")
    worker.stop()
    monitor.send(BEFORE)
    monitor.start_worker("--keyword", "police", "--yes")
    assert monitor.watched() == {"police", "tariffs"}
    assert {row["keyword"] for row in monitor.results()["scores", "day"]} == {"police", "tariffs"}


def cnn_words(results, day, medium="social"):
    rows = results["attention", "day"]
    return next(x["words_a"] for x in rows if (x["period"], x["medium"]) == (day, medium))
