"""A study or a model that changes, and a database that has been damaged."""

import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from harness import record
from keeper import OLD_ENCODER, OLD_SCORER, analyzed, deleted, post, score, use_new_models

from polarwatch.inference.backends import Backend
from polarwatch.inference.encoder import encoder_identity, load_encoder
from polarwatch.ingest.matching import Matcher
from polarwatch.jobs import model_change as switching
from polarwatch.jobs.regard import REGARD
from polarwatch.periods import Grain
from polarwatch.records import InputError, Passage
from polarwatch.storage.database import connect
from polarwatch.storage.jobs import job_lock
from polarwatch.storage.settings import save_setting, setting
from polarwatch.storage.studies import adopt_study, stored_study
from polarwatch.study import Study

pytestmark = pytest.mark.slow

NO_RATES = {"rate_a": None, "rate_b": None}
START = datetime(2019, 6, 29, tzinfo=UTC)


def study(keywords=("police",), sides=("cnn", "foxnews"), rule="sources", **more):
    rules = {side: {rule: [side]} for side in sides}
    return Study.model_validate({"topics": {"all": keywords}, "sides": {"*": rules}} | more)


def talk(count=24):
    """Across the end of a month, with repeats."""
    return [
        record(
            f"they told us of police and taxes and cops {n % 15}",
            id=str(n),
            source=("cnn", "foxnews", "msnbc")[n % 3],
            show=f"show {n % 4}",
            time=START + timedelta(hours=3 * n),
        )
        for n in range(count)
    ]


@pytest.mark.parametrize(
    "grown", [study(["police", "taxes"]), study(sides=["cnn", "foxnews", "msnbc"])]
)
def test_added_keyword_or_side_is_filled_in_and_no_stored_row_is_touched(keeper, grown):
    keeper.study = study()
    keeper.put(talk())
    before = keeper.export()
    tables = "ledger", "mentions", "sums", "mention_regard"
    versions = [set(keeper.query(f"SELECT xmin::text, t::text FROM {t} t")) for t in tables]
    adopt_study(keeper.db, grown)
    assert len(keeper.query("SELECT FROM polarwatch.scores WHERE grain = 'month'")) == len(before)

    keeper.study = grown
    keeper.put(talk())
    assert keeper.export() == analyzed(talk(), grown)
    assert all(row | NO_RATES in [one | NO_RATES for one in keeper.export()] for row in before)
    for table, rows in zip(tables, versions, strict=True):
        assert rows < set(keeper.query(f"SELECT xmin::text, t::text FROM {table} t"))


def test_sides_cannot_change_their_order_under_stored_results(keeper):
    keeper.study = study()
    keeper.put([record("police")])
    with pytest.raises(InputError, match="in the order cnn, foxnews"):
        adopt_study(keeper.db, study(["police", "taxes"], sides=("foxnews", "cnn")))
    assert stored_study(keeper.db) == study()


@pytest.mark.parametrize(
    ("damage", "column"),
    [
        ("DELETE FROM archive WHERE record_id = '0'", "unarchived"),
        ("UPDATE sums SET total[2] = total[2] + 0.001 WHERE grain = 'month'", "wrong_sums"),
        ("DELETE FROM sums WHERE first_day = '2019-06-30'", "wrong_sums"),
        ("INSERT INTO sums SELECT id, 'day', '2019-01-01', 1, '{1}' FROM series", "wrong_sums"),
        ("UPDATE mentions SET repeat = NOT repeat WHERE record_id IN ('0', '15')", "wrong_flags"),
        ("DELETE FROM ledger WHERE record_id = '3'", "wrong_entries"),
        ("DELETE FROM mentions WHERE record_id = '3'", "wrong_entries"),
    ],
)
def test_check_finds_damage_and_rebuild_mends_it(keeper, damage, column):
    keeper.study = study()
    keeper.put(talk(), regard=False)
    keeper.run("check")
    keeper.db.execute(damage)
    keeper.export()
    assert any(row[column] for row in json.loads(keeper.run("check", "--format", "json", status=1)))
    keeper.run("check", "--rebuild")
    keeper.run("check")
    keeper.put(talk(), regard=False)
    assert keeper.export() == analyzed(talk(), keeper.study)


class Interruption(Exception):
    pass


def change_model(keeper, monkeypatch, command, *view):
    """Interrupt the command, and run it again while records come and go. Returns them all."""
    records, batches = talk(), []
    late = [record("they saw police go", id="late", time=START), *map(deleted, records[:13:12])]

    def before_each_batch():
        batches.append(None)
        if len(batches) == 3:
            raise Interruption
        if len(batches) == 4:
            keeper.put(late)

    monkeypatch.setattr(switching, "BATCH", 4)
    use_new_models(monkeypatch, before_each_batch)
    keeper.study = study()
    keeper.put(records)
    before = keeper.export(*view)
    with pytest.raises(Interruption):
        keeper.run(command, "--backend", "torch")
    assert keeper.export(*view) == before
    assert keeper.run(command, "--backend", "torch").startswith(
        "Mentions read: 9."
    )  # the other 8 of 16, and the late
    return records + late


def test_reembedding_resumes_follows_the_stream_and_switches_at_once(each_keeper, monkeypatch):
    keeper = each_keeper
    records = change_model(keeper, monkeypatch, "reembed")
    assert not keeper.query("SELECT FROM polarwatch.scores")  # none by the old encoder
    for grain in (Grain.MONTH, Grain.YEAR):
        assert keeper.export("--period", grain) == analyzed(records, keeper.study, grain, "new")
    keeper.run("check")
    with pytest.raises(InputError, match=f"this worker has '{OLD_ENCODER}'"):
        keeper.put([record(id="too late")])
    assert "is still" in keeper.run("reembed")


def test_rescoring_resumes_follows_the_stream_and_switches_at_once(each_keeper, monkeypatch):
    keeper = each_keeper
    records = change_model(keeper, monkeypatch, "rescore", "--table", "regard_gaps")
    assert not keeper.query("SELECT FROM polarwatch.regard_gaps")
    alive = [one for one in records if one.id not in ("0", "12")]
    mentions = [mention for one in alive for mention in Matcher(keeper.study).mentions(one)]
    assert set(keeper.query("SELECT record_id, oppose_advocate, model FROM mention_regard")) == {
        (one.mention.record.id, one.keyword.oppose_advocate, "new")
        for one in score("new", mentions)
    }
    assert len(keeper.query("SELECT FROM record_regard WHERE model = 'new'")) == len(mentions)
    assert {row["model"] for row in keeper.export("--table", "regard_rates")} == {"new"}
    with pytest.raises(InputError, match=f"this worker has '{OLD_SCORER}'"):
        keeper.put([record(id="too late")])


def test_rescoring_fills_in_missing_regard_from_the_whole_record(keeper, monkeypatch):
    use_new_models(monkeypatch)
    keeper.put([post(1, "a")], regard=False)
    keeper.run("rescore")
    keeper.put([post(2, "b", "they " + "la " * 400 + "police and us")], regard=False)
    assert keeper.run("rescore").startswith("Mentions read: 1. The regard model is still")
    rates = keeper.export("--table", "regard_rates")
    assert {row["spans"] for row in rates if row["side"] == "cnn"} == {4}


@pytest.mark.parametrize("machines_backend", ["auto", "torch"])
def test_plain_rescore_keeps_the_databases_model(keeper, monkeypatch, machines_backend):
    def load(backend, weights=None, stored=None):
        recipe = "int8-3" if backend == "auto" and stored == own else "fp32"
        return SimpleNamespace(identity=f"{version}/{recipe}/window")

    use_new_models(monkeypatch)
    monkeypatch.setattr("polarwatch.inference.regard.scorer.load_scorer", load)
    monkeypatch.setenv("POLARWATCH_BACKEND", machines_backend)
    own = "first/int8-3/window"
    keeper.put([post(1, "a")], regard=False)
    save_setting(keeper.db, "regard model", own)

    version = "second"
    with pytest.raises(InputError, match=r"Nothing was changed.*--backend"):
        keeper.run("rescore")
    version = "first"
    assert keeper.run("rescore").startswith("Mentions read: 1. The regard model is still")
    assert keeper.query("SELECT model FROM polarwatch.regard_quotes") == [(own,)]
    keeper.run("rescore", "--backend", "torch")
    assert setting(keeper.db, "regard model") == "first/fp32/window"


def test_reembedding_refuses_a_rival(keeper, monkeypatch):
    use_new_models(monkeypatch)
    keeper.put([record()])
    with connect(keeper.url) as rival, job_lock(rival, "next encoder", wait=False):  # noqa: SIM117
        with pytest.raises(InputError, match="Another process"):
            keeper.run("reembed")


def test_real_encoder_takes_over_from_stored_text(keeper):
    keeper.put([record("the police arrived")], regard=False)
    keeper.run("reembed", "--backend", "torch")
    assert setting(keeper.db, "encoder") == encoder_identity(Backend.TORCH)
    (expected,) = load_encoder(Backend.TORCH).embed([Passage("the police arrived", 4, 10)])
    for (total,) in keeper.query("SELECT total FROM sums"):
        assert np.allclose(total, expected, atol=1e-6)


def test_scheduled_regard_job_defers_a_year_but_export_does_not(keeper):
    job, view = REGARD, "regard_gaps"

    def counts(number):
        keeper.put([post(number, "a")])
        keeper.db.execute("DELETE FROM job_runs")
        job.run(keeper.db)
        rows = f"SELECT n_a FROM polarwatch.{view} WHERE grain IN ('month', 'year') ORDER BY grain"
        return [n for (n,) in keeper.query(rows)]

    assert counts(1) == [1, 1]
    keeper.db.execute("UPDATE year_rests SET rests_until = now() + '1 hour'")
    assert counts(2) == [2, 1]
    keeper.db.execute("DELETE FROM job_runs")
    assert not job.is_due(keeper.db)
    assert keeper.export("--table", view, "--period", "year")[0]["n_a"] == 2
    keeper.db.execute("UPDATE year_rests SET rests_until = now() + '1 hour'")
    assert counts(3) == [3, 2]
    keeper.db.execute("UPDATE year_rests SET rests_until = now(); DELETE FROM job_runs")
    job.run(keeper.db)
    assert keeper.query(f"SELECT n_a FROM polarwatch.{view} WHERE grain = 'year'") == [(3,)]
