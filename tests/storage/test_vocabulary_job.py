import json
from dataclasses import asdict
from datetime import date, timedelta

import numpy as np
import pytest
import talk as made_up
from harness import new_database
from keeper import OLD_ENCODER, Keeper, deleted
from talk import STUDY, corpus_of, talk, use_stand_in
from two_sides import let_history_arrive, let_history_settle

from polarwatch.analysis.vocabulary import ordinary, percentile
from polarwatch.jobs.attention import refresh_attention
from polarwatch.jobs.scores import refresh_scores
from polarwatch.jobs.vocabulary import VocabularyKeeper
from polarwatch.periods import ALWAYS, chosen_dates
from polarwatch.storage.database import connect
from polarwatch.storage.forgetting import forget
from polarwatch.storage.private_posts import drop_private_posts
from polarwatch.storage.sealing import drop_sealed, seal
from polarwatch.storage.settings import ENCODER, save_setting
from polarwatch.storage.studies import adopt_study
from polarwatch.study import Study

JUNE = "--since", "2019-06", "--until", "2019-06"


class Job:
    def __init__(self, keeper, encoder=OLD_ENCODER):
        self.db, self.passes = keeper.db, 0
        self.job = VocabularyKeeper(encoder, self.embed).job

    def embed(self, groups):
        self.passes += 1
        return list(map(made_up.embed, groups))

    def catch_up(self):
        """Returns how many samples it embedded."""
        before = self.passes
        refresh_attention(self.db)
        for _ in range(5):
            self.job.run(self.db, on_demand=True)
        assert not self.job.has_work(self.db)
        return self.passes - before


@pytest.fixture
def job(keeper, monkeypatch):
    monkeypatch.setattr("polarwatch.jobs.vocabulary.MIN_WORDS", 500)
    monkeypatch.setattr("keeper.embed", made_up.embed)
    keeper.study = STUDY
    keeper.put(talk(["police"]), regard=False)
    return Job(keeper)


def periods(keeper, view="terms"):
    return {row.period for row in keeper.query(f"SELECT period FROM polarwatch.{view}")}


def test_monitor_and_files_agree_and_a_sample_is_embedded_once(keeper, job, monkeypatch):
    early = talk(["police"])[:30]
    copies = [x.model_copy(update={"id": f"a copy of {x.id}", "account": "bot"}) for x in early]
    more = [*talk(month=5), *copies, deleted(early[0])]
    keeper.put(more, regard=False)
    embedded, files = use_stand_in(monkeypatch), corpus_of(talk(["police"]) + more)
    for size in 70, 2000:
        expected = files.vocabulary("social", chosen_dates("2019-06", "2019-06"), size)
        for is_stored in False, True:
            embedded.clear()
            found = json.loads(keeper.run("discover", *JUNE, "--sample", size, "--format", "json"))
            assert found == list(map(asdict, expected)) != []
            assert bool(embedded) != is_stored
    assert job.catch_up() == 1  # May, as the last 30 days have the same sample as June
    embedded.clear()
    assert "Newly divided, compared with 2019-05-01" in keeper.run("discover", *JUNE)
    assert not embedded


def test_views_give_the_terms_quartiles_and_percentiles_newest_first(keeper, job):
    keeper.put(talk(month=4), regard=False)
    refresh_scores(keeper.db), refresh_attention(keeper.db)
    for expected in {"2019-06-28"}, {"2019-06-28", "2019-06"}, {"2019-06-28", "2019-06", "2019-04"}:
        job.job.run(keeper.db, on_demand=True)
        assert periods(keeper) == expected
    terms = corpus_of(talk(["police"])).vocabulary("social", ALWAYS)
    rows = keeper.export("--table", "terms", *JUNE, "--no-quotes")
    assert [(row["rank"], row["term"]) for row in rows] == list(
        enumerate((x.term for x in terms), 1)
    )
    [band] = keeper.export("--table", "ordinary_words", *JUNE)
    values = [one.divergence for one in ordinary(terms, "blue", "red")]
    quartiles = [band[name] for name in ("lower_quartile", "median", "upper_quartile")]
    assert quartiles == pytest.approx(np.percentile(values, [25, 50, 75]))
    rows = keeper.export("--table", "percentiles")
    assert [row["period"] for row in rows] == ["2019-04", "2019-06"]
    expected = percentile(
        [x for x in terms if x.term != "police"], "blue", "red", rows[1]["divergence"]
    )
    assert rows[1]["percentile"] == pytest.approx(expected)
    assert expected == 100
    assert "2019-06-28" in periods(keeper, "percentiles")


def test_a_trickle_or_a_forgotten_account_waits_a_day_and_a_flood_does_not(keeper, job):
    assert job.catch_up() == 1  # the last 30 days have the same sample as June
    keeper.put(talk(seed=4, posts=1), regard=False)
    forget(keeper.db, "social", "red", ["red0"], [])
    assert job.catch_up() == 0
    keeper.db.execute("UPDATE vocabulary_periods SET sampled = now() - interval '25 hours'")
    assert job.catch_up() == 1
    keeper.db.execute("UPDATE vocabulary_periods SET sampled = now() - interval '25 hours'")
    assert not job.job.has_work(keeper.db)
    keeper.put(talk(seed=5, posts=7), regard=False)
    assert job.catch_up() == 1
    assert keeper.query("SELECT count(*) FROM vocabularies") == [(1,)]


def test_a_period_whose_records_are_gone_leaves_no_terms(keeper, job):
    job.catch_up()
    keeper.put(list(map(deleted, talk(["police"]))), regard=False)
    job.catch_up()
    assert "harbor" not in keeper.everything()


def test_other_sides_or_another_encoder_hide_the_terms_until_they_are_renewed(keeper, job):
    job.catch_up()
    fields = STUDY.to_dict()
    fields["sides"]["*"]["red"]["sources"].append("pink")
    for study, is_shown in (
        (STUDY.watching("border"), True),
        (Study(**fields), False),
        (STUDY, True),
    ):
        adopt_study(keeper.db, study)
        assert bool(periods(keeper)) == is_shown
    keeper.fill(made_up.embed, regard=False)
    save_setting(keeper.db, ENCODER, "new")
    assert (periods(keeper), job.catch_up()) == (set(), 0)
    assert Job(keeper, "new").catch_up() == 1
    assert {row["model"] for row in keeper.export("--table", "terms")} == {"new"}


@pytest.mark.parametrize("dropping", ["private posts", "sealing"])
def test_terms_outlast_the_text(keeper, job, dropping):
    job.catch_up()
    before = keeper.export("--table", "terms")
    if dropping == "sealing":
        keeper.db.execute("DELETE FROM stale_work")
        assert seal(keeper.db, *[date(2019, 8, 1)] * 3)
        drop_sealed(keeper.db)
    else:
        drop_private_posts(keeper.db, timedelta(0))
    keeper.db.execute("UPDATE vocabularies SET method = 0")  # or else it would be renewed
    assert job.catch_up() == 0
    assert keeper.export("--table", "terms") == before != []


def test_it_waits_for_a_backfill_and_for_a_fill(keeper, job):
    refresh_attention(keeper.db)
    let_history_arrive(keeper.db)
    assert not job.job.is_due(keeper.db)
    let_history_settle(keeper.db)
    assert job.job.is_due(keeper.db)
    adopt_study(keeper.db, STUDY.watching("border"))
    assert not job.job.is_due(keeper.db)


def test_only_a_period_that_was_never_measured_starts_right_after_a_backfill(keeper, job):
    refresh_attention(keeper.db)
    let_history_settle(keeper.db, timedelta(seconds=20))
    assert job.job.is_due(keeper.db)
    job.catch_up()
    keeper.db.execute("DELETE FROM job_runs")
    keeper.db.execute("UPDATE vocabularies SET method = 0")
    assert job.job.has_work(keeper.db)
    assert not job.job.is_due(keeper.db)
    let_history_settle(keeper.db)
    assert job.job.is_due(keeper.db)


def test_a_restored_backup_has_the_terms(keeper, job, postgresql, tmp_path):
    job.catch_up()
    keeper.run("backup", tmp_path / "all.zip")
    with new_database(postgresql) as url, connect(url) as db:
        restored = Keeper(db, url)
        restored.run("restore", tmp_path / "all.zip")
        assert restored.export("--table", "terms") == keeper.export("--table", "terms") != []
