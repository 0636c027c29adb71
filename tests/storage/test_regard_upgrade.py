"""An upgrade of the regard model, with stand-in models."""

import io
from dataclasses import replace
from datetime import UTC, datetime
from itertools import product
from types import SimpleNamespace

import psycopg
import pytest
from harness import new_database, record
from keeper import NEW_SCORER, OLD_SCORER, Keeper, deleted, score, use_new_models

from polarwatch.ingest.matching import Matcher
from polarwatch.jobs import model_change
from polarwatch.jobs.runner import RETENTION
from polarwatch.records import InputError
from polarwatch.report.findings import findings
from polarwatch.storage import filling
from polarwatch.storage.backup import read_backup, write_backup
from polarwatch.storage.database import connect
from polarwatch.storage.jobs import failing_jobs
from polarwatch.storage.model_change import adopt_regard_model
from polarwatch.storage.regard_upgrade import Upgrade, read_upgrade
from polarwatch.storage.studies import adopt_study
from polarwatch.study import load_study

pytestmark = pytest.mark.slow

STUDY = load_study(keywords=["police"], sides=["cnn", "foxnews"])
NEWEST_SCORER = "newest/int8-3/window-10"
JULY, AUGUST, SEPTEMBER = (datetime(2019, month, 15, tzinfo=UTC) for month in (7, 8, 9))


def talk(*times, shows=range(2)):
    return [
        record(
            f"{time:%B} {side} police {show} tax, they told us",
            id=f"{time:%F} {show}",
            source=side,
            show=str(show),
            time=time,
        )
        for time, side, show in product(times, ("cnn", "foxnews"), shows)
    ]


def gaps(keeper):
    return {row["period"]: row for row in keeper.export("--table", "regard_gaps")}


def assert_all_scored_by(keeper, model, records):
    """Every stored score is what the model gives for these records, and nothing is left staged."""
    mentions = [mention for one in records for mention in Matcher(keeper.study).mentions(one)]
    stored = keeper.query("SELECT record_id, oppose_advocate, model FROM mention_regard")
    assert sorted(stored) == sorted(
        (one.mention.record.id, one.keyword.oppose_advocate, model)
        for one in score(model, mentions)
    )
    assert keeper.query("SELECT model FROM record_regard") == [(model,)] * len(records)
    assert not keeper.query("SELECT FROM next_mention_regard UNION SELECT FROM next_record_regard")
    assert read_upgrade(keeper.db) is None


def seal_july(keeper):
    today = datetime.now(UTC)
    months = (today.year - 2019) * 12 + today.month - 8
    keeper.run("retain", "--months", months, "--yes", "--now")


@pytest.fixture
def keeper(keeper, monkeypatch):
    monkeypatch.setattr(model_change, "BATCH", 3)
    keeper.study = STUDY
    keeper.put(talk(JULY, AUGUST))
    return keeper


def test_what_comes_and_goes_meanwhile_is_scored_once_by_the_new_model(keeper, caplog):
    before, read = gaps(keeper), []
    first, *stored, last = talk(JULY, AUGUST)
    late = talk(SEPTEMBER)
    keeper.begin_upgrade(NEW_SCORER)
    keeper.put(late[:2])
    keeper.put(late[2:], regard=False)  # still waiting in Kafka
    assert read_upgrade(keeper.db) == Upgrade(OLD_SCORER, NEW_SCORER, 2, 12)
    assert gaps(keeper) == before
    assert f"those of {OLD_SCORER} while it is upgrading to {NEW_SCORER}: 2 of 12" in caplog.text

    def meanwhile(mentions):
        if not read:
            keeper.score_regard(late)
            keeper.put([deleted(first)])
            keeper.run("forget", "--medium", "broadcast", "--source", "foxnews", "--post", last.id)
        read.extend(one.record.time for one in mentions)

    keeper.run_upgrade(meanwhile)
    assert SEPTEMBER not in read
    assert_all_scored_by(keeper, NEW_SCORER, stored + late)
    assert [(row["n_a"], row["n_b"], row["model"]) for row in gaps(keeper).values()] == [
        (1, 2, NEW_SCORER),
        (2, 1, NEW_SCORER),
        (2, 2, NEW_SCORER),
    ]


def test_finished_period_that_the_old_model_scored_in_part_has_no_row_meanwhile(keeper):
    now = datetime.now(UTC)
    keeper.put(talk(now) + talk(JULY, shows=range(2, 100)))
    before = gaps(keeper)
    keeper.begin_upgrade(NEW_SCORER)
    keeper.put(talk(JULY, AUGUST, now, shows=[100]))  # a third of August, and under 1% of July
    assert gaps(keeper) == {month: before[month] for month in ("2019-07", f"{now:%Y-%m}")}
    for view in ("rates", "patterns", "targets", "pairs"):
        assert not keeper.query(f"SELECT FROM polarwatch.regard_{view} WHERE period = '2019-08'")
    rates = "SELECT DISTINCT keyword FROM polarwatch.regard_rates WHERE period = '2019-07'"
    assert sorted(keeper.query(rates)) == [("*",), ("police",)]


def test_interrupted_upgrade_resumes_from_a_backup(keeper, monkeypatch, postgresql):
    keeper.begin_upgrade(NEW_SCORER)
    with monkeypatch.context() as patch:
        patch.setattr(model_change, "UPGRADE_RUN_S", 0)
        keeper.run_upgrade()
    write_backup(keeper.db, file := io.BytesIO())
    with new_database(postgresql) as url, connect(url) as db:
        read_backup(db, file)
        restored, read = Keeper(db, url, STUDY), []
        restored.begin_upgrade(NEW_SCORER)
        assert read_upgrade(db) == Upgrade(OLD_SCORER, NEW_SCORER, 3, 8)
        restored.run_upgrade(read.extend)
        assert len(read) == 5
        assert_all_scored_by(restored, NEW_SCORER, talk(JULY, AUGUST))


def test_restart_is_no_failure_of_the_upgrade(keeper):
    def stop(_):
        raise KeyboardInterrupt

    keeper.begin_upgrade(NEW_SCORER)
    with pytest.raises(KeyboardInterrupt):
        keeper.run_upgrade(stop)
    keeper.begin_upgrade(NEW_SCORER)
    failing = []
    keeper.run_upgrade(lambda _: failing.extend(failing_jobs(keeper.db)))
    assert failing == []


def test_death_in_the_switch_leaves_the_old_results_and_the_work_done(keeper, monkeypatch):
    def die(db):
        db.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    before, read = gaps(keeper), []
    keeper.begin_upgrade(NEW_SCORER)
    with monkeypatch.context() as patch, connect(keeper.url) as doomed:
        patch.setattr("polarwatch.storage.model_change.review_sealed", die)  # the last step
        with pytest.raises(psycopg.OperationalError):
            replace(keeper, db=doomed).run_upgrade()
    assert read_upgrade(keeper.db) == Upgrade(OLD_SCORER, NEW_SCORER, 8, 8)
    assert gaps(keeper) == before
    keeper.run_upgrade(read.extend)
    assert read == []
    assert_all_scored_by(keeper, NEW_SCORER, talk(JULY, AUGUST))


def test_model_whose_mentions_are_all_deleted_is_upgraded(keeper):
    keeper.put(list(map(deleted, talk(JULY, AUGUST))))
    keeper.begin_upgrade(NEW_SCORER)
    keeper.run_upgrade()
    keeper.put(talk(SEPTEMBER))
    assert_all_scored_by(keeper, NEW_SCORER, talk(SEPTEMBER))


def test_commands_that_read_regard_say_that_it_is_being_replaced(keeper, caplog):
    keeper.begin_upgrade(NEW_SCORER)
    said = f"those of {OLD_SCORER} while it is upgrading to {NEW_SCORER}: 0 of 8"
    assert said in " ".join(findings(keeper.db, "regard"))
    keeper.run("passages", "police")  # it opens the monitor as `explain` and `audit` do
    assert said in caplog.text


def test_only_a_newer_model_in_the_same_precision_moves_a_database(keeper):
    def assert_refused(*models):
        state = keeper.query("SELECT * FROM polarwatch.regard_models")
        for model in models:
            with pytest.raises(InputError, match="cannot be compared"):
                adopt_regard_model(keeper.db, model)
        assert keeper.query("SELECT * FROM polarwatch.regard_models") == state

    assert_refused("new/fp32/window-2", "other/int8-3/window-1", "older/int8-3/window-0")
    keeper.begin_upgrade(NEW_SCORER)
    keeper.put(talk(SEPTEMBER))
    assert_refused(OLD_SCORER, "new/fp32/window-2")
    keeper.run_upgrade()
    assert_refused(OLD_SCORER, "new/fp32/window-2")


def test_still_newer_model_takes_an_upgrade_over(keeper):
    keeper.begin_upgrade(NEW_SCORER)
    keeper.put(talk(SEPTEMBER))
    with pytest.raises(InputError, match=f"now moving to the regard model '{NEWEST_SCORER}'"):
        keeper.run_upgrade(lambda _: adopt_regard_model(keeper.db, NEWEST_SCORER))
    with pytest.raises(InputError, match=f"this worker has '{NEW_SCORER}'"):
        keeper.put(late := talk(SEPTEMBER, shows=[2]))
    keeper.begin_upgrade(NEWEST_SCORER)
    keeper.run_upgrade()
    assert_all_scored_by(keeper, NEWEST_SCORER, talk(JULY, AUGUST, SEPTEMBER) + late)


def test_study_may_change_meanwhile(keeper):
    keeper.begin_upgrade(NEW_SCORER)
    keeper.study = load_study(keywords=["police", "tax"], sides=["cnn", "foxnews"])
    keeper.put([])
    rows = keeper.export("--table", "regard_gaps")
    assert [(row["keyword"], row["model"]) for row in rows] == [("police", OLD_SCORER)] * 2
    keeper.run_upgrade()
    assert_all_scored_by(keeper, NEW_SCORER, talk(JULY, AUGUST))


def test_fill_carries_no_old_regard_across_the_switch(keeper, monkeypatch):
    def after_the_switch(*arguments):
        with connect(keeper.url) as other:
            replace(keeper, db=other).run_upgrade()
        revise(*arguments)

    revise, sides = filling.revise, STUDY.sides_in("broadcast")
    swapped = {"cnn": sides["foxnews"], "foxnews": sides["cnn"]}
    keeper.begin_upgrade(NEW_SCORER)
    keeper.study = STUDY.model_copy(update={"sides": {"*": swapped}})
    monkeypatch.setattr(filling, "revise", after_the_switch)
    keeper.put([])
    assert_all_scored_by(keeper, NEW_SCORER, talk(JULY, AUGUST))


def test_sealed_results_stay_under_their_model_through_two_upgrades(keeper, caplog):
    def sealed():
        query = "SELECT t::text FROM polarwatch.regard_{} t WHERE first_day < '2019-08-01'"
        views = "gaps", "rates", "patterns", "targets", "pairs"
        return [sorted(keeper.query(query.format(view))) for view in views]

    seal_july(keeper)
    final = sealed()
    assert all(final[:3])
    for model in NEW_SCORER, NEWEST_SCORER:
        keeper.begin_upgrade(model)
        keeper.run_upgrade()
        assert [row["model"] for row in gaps(keeper).values()] == [OLD_SCORER, model]
        assert sealed() == final
    assert f"Sealed periods keep their results from {OLD_SCORER}." in caplog.text
    adopt_study(keeper.db, load_study(keywords=["tax"], sides=["cnn", "foxnews"]))
    assert not any(sealed())
    adopt_study(keeper.db, STUDY)
    assert sealed() == final


def test_nothing_is_sealed_until_the_switch(keeper, monkeypatch):
    monkeypatch.setattr("polarwatch.jobs.retention.backfill_is_over", lambda *_: True)
    keeper.begin_upgrade(NEW_SCORER)
    with pytest.raises(InputError, match="is being upgraded"):
        seal_july(keeper)
    assert not RETENTION.may_start(keeper.db)
    keeper.run_upgrade()
    assert RETENTION.may_start(keeper.db)
    seal_july(keeper)
    assert gaps(keeper)["2019-07"]["model"] == NEW_SCORER


def test_plain_rescore_upgrades_without_a_worker(keeper, monkeypatch):
    use_new_models(monkeypatch)
    scorer = SimpleNamespace(identity=NEW_SCORER)
    monkeypatch.setattr("polarwatch.inference.regard.scorer.load_scorer", lambda *_: scorer)
    seal_july(keeper)
    assert f"The regard model is now '{NEW_SCORER}'" in keeper.run("rescore")
    assert [row["model"] for row in gaps(keeper).values()] == [OLD_SCORER, NEW_SCORER]
