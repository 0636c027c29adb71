import os
import subprocess
import sys
from datetime import date, timedelta
from functools import partial

import pytest
from harness import record
from two_sides import (
    leader_and_follower,
    let_history_arrive,
    let_history_settle,
    store_records,
    store_scores,
    store_talk,
    tiny_bert,
)
from typer.testing import CliRunner

from polarwatch.cli import app
from polarwatch.inference.attribution import gradients, sides
from polarwatch.inference.attribution.effort import Effort
from polarwatch.jobs.leads import LEADS
from polarwatch.jobs.runner import jobs_behind
from polarwatch.jobs.words import WORDS, differs, needs_training, refresh_words
from polarwatch.periods import Grain, Period
from polarwatch.storage.database import connect, migrate
from polarwatch.storage.studies import adopt_study
from polarwatch.storage.words import sample_passages
from polarwatch.study import load_study

pytestmark = pytest.mark.slow

STUDY = load_study(keywords=["police", "tax"], sides=["cnn", "foxnews"])
EFFORT = Effort(epochs=0)
FAVOURED = {"cnn": "saxophone", "foxnews": "violin"}


def days(count, skip=0):
    return [date(2020, 1, 1) + timedelta(n) for n in range(skip, skip + count)]


@pytest.fixture
def one_db(one_database_url, monkeypatch):
    monkeypatch.setattr(sides, "masked_word_bert", tiny_bert)
    monkeypatch.setattr(gradients, "MAX_UNITS", 3)
    with connect(one_database_url) as db:
        migrate(db)
        adopt_study(db, STUDY)
        yield db


def plant_lead(db):
    store_talk(db, STUDY, "broadcast", days(100), FAVOURED)
    store_talk(db, STUDY, "social", days(100), FAVOURED | {"foxnews": "trumpet"})
    db.execute("DELETE FROM stale_work")
    periods = [Period(Grain.DAY, day) for day in days(100)]
    for medium, values in zip(("social", "broadcast"), leader_and_follower(100, 3), strict=True):
        store_scores(db, "police", medium, periods, values)


def test_a_lead_gets_shifted_lists_with_shared_words_marked_while_it_lasts(one_db):
    plant_lead(one_db)
    LEADS.run(one_db, on_demand=True)
    refresh_words(one_db, EFFORT, partial(differs, EFFORT))
    spans = "SELECT medium, leads, first_day, last_day FROM polarwatch.word_classifiers"
    assert set(one_db.execute(spans)) == {
        ("broadcast", None, date(2020, 1, 1), date(2020, 4, 9)),
        ("social", None, date(2020, 1, 1), date(2020, 4, 9)),
        ("social", True, date(2020, 1, 1), date(2020, 4, 6)),
        ("broadcast", False, date(2020, 1, 4), date(2020, 4, 9)),
    }
    first = "SELECT cause, lag, medium, side, word, shared FROM polarwatch.lag_words WHERE rank = 1"
    for method in ("integrated_gradients", "log_odds"):
        assert set(one_db.execute(f"{first} AND method = %s", [method])) == {
            ("social", 3, "social", "cnn", "saxophone", True),
            ("social", 3, "broadcast", "cnn", "saxophone", True),
            ("social", 3, "social", "foxnews", "trumpet", False),
            ("social", 3, "broadcast", "foxnews", "violin", False),
        }
    one_db.execute("UPDATE period_scores SET divergence = 1")
    store_scores(one_db, "police", "social", [Period(Grain.MONTH, date(2020, 1, 1))], [1])
    LEADS.run(one_db, on_demand=True)
    assert not one_db.execute(first).fetchall()
    assert one_db.execute("SELECT FROM polarwatch.topic_words").rowcount
    adopt_study(one_db, load_study(keywords=["tax"], sides=["cnn", "foxnews"]))
    assert not one_db.execute("SELECT FROM polarwatch.topic_words").rowcount


def test_the_job_starts_rarely_and_keeps_what_it_finished(one_db, monkeypatch):
    store_talk(one_db, STUDY, "broadcast", days(150), FAVOURED)
    assert not WORDS.has_work(one_db)
    store_talk(one_db, STUDY, "broadcast", days(50, 150), FAVOURED)
    store_talk(one_db, STUDY, "broadcast", days(200), {"cnn": None, "foxnews": None}, "tax")
    assert WORDS.has_work(one_db)
    assert not WORDS.is_due(one_db)
    let_history_settle(one_db)
    assert WORDS.is_due(one_db)

    models = iter([tiny_bert()])
    monkeypatch.setattr(sides, "masked_word_bert", lambda: next(models, None) or sys.exit())
    with pytest.raises(SystemExit):
        refresh_words(one_db, EFFORT, needs_training)
    lists = "SELECT id, topic, reason FROM polarwatch.word_classifiers ORDER BY id"
    assert one_db.execute(lists).fetchall() == [(1, "police", None)]
    monkeypatch.setattr(sides, "masked_word_bert", tiny_bert)
    refresh_words(one_db, EFFORT, needs_training)
    assert one_db.execute(lists).fetchall() == [
        (1, "police", None),
        (2, "tax", "the classifier does not beat chance"),
    ]
    assert one_db.execute("SELECT DISTINCT id FROM polarwatch.topic_words").fetchall() == [(1,)]

    def is_due_at(age):
        one_db.execute("UPDATE classifiers SET computed = now() - %s", [timedelta(age)])
        return WORDS.has_work(one_db)

    store_talk(one_db, STUDY, "broadcast", days(30, 200), FAVOURED)
    assert not is_due_at(100)
    store_talk(one_db, STUDY, "broadcast", days(15, 230), FAVOURED)
    assert [is_due_at(6), is_due_at(8)] == [False, True]
    store_talk(one_db, STUDY, "broadcast", days(155, 245), FAVOURED)
    assert is_due_at(0)  # as the mentions have doubled


def test_a_first_list_waits_neither_for_more_files_nor_for_the_hour(one_db):
    store_talk(one_db, STUDY, "broadcast", days(200), FAVOURED)
    let_history_arrive(one_db)
    assert not WORDS.is_due(one_db)
    let_history_settle(one_db, timedelta(seconds=20))
    ran = "INSERT INTO job_runs (job, started, finished) VALUES ('words', now() - %s, now() - %s)"
    one_db.execute(ran, [timedelta(minutes=2), timedelta(minutes=1)])
    assert WORDS.is_due(one_db)
    one_db.execute("UPDATE job_runs SET finished = NULL")  # it was killed, and might be again
    assert not WORDS.is_due(one_db)


def test_reading_a_view_never_starts_the_training():
    assert WORDS not in jobs_behind("topic_words") + jobs_behind("workers")


def test_the_job_takes_the_lowest_priority(one_db, one_database_url):
    program = (
        "import os, sys; from polarwatch.storage.database import connect;"
        "from polarwatch.jobs.runner import WORDS;"
        "WORDS.work(connect(sys.argv[1])); print(os.nice(0))"
    )
    done = subprocess.check_output([sys.executable, "-c", program, one_database_url])
    assert int(done) == 19 > os.nice(0)


def test_a_sample_has_each_wording_and_each_record_once(db):
    adopt_study(db, STUDY)
    texts = ["the police came", "the police came", "police here, and police there", "police left"]
    store_records(
        db,
        STUDY,
        [record(text, id=n, time=f"2020-0{n + 1}-01T23:59Z") for n, text in enumerate(texts)],
    )
    sample = sample_passages(db, [1], date.min, date.max, 10)
    assert sorted(said.passage.text for said in sample) == sorted(set(texts))
    march = sample_passages(db, [1], date(2020, 3, 1), date(2020, 3, 1), 10)
    assert [said.passage.text for said in march] == [texts[2]]
    assert len(sample_passages(db, [1], date.min, date.max, 1)) == 1


def test_report_runs_the_jobs_and_says_what_they_found(one_db, one_database_url):
    def report(*arguments):
        return CliRunner().invoke(app, ["report", *arguments, "--database", one_database_url])

    plant_lead(one_db)
    store_talk(one_db, STUDY, "broadcast", days(3), FAVOURED, "tax")
    text = report("leads").stdout
    assert "social forecasts broadcast at a lag of 3 days" in text
    assert "Words" not in text
    text = report("--epochs", "0").stdout
    assert '"tax" in broadcast, cnn and foxnews had a divergence of 0.0000 in 2020-01' in text
    assert "3 and 3 show-days): no clear gap, with an adjusted p of 1.000." in text
    assert '"police" in social, 3 days before broadcast, 2020-01-01 to 2020-04-06' in text
    assert "cnn, by Integrated Gradients: saxophone*" in text
    assert "No words are listed: a side has only 3 of the 50 units that it needs." in text
    newest = "SELECT max(id) FROM classifiers"
    before = one_db.execute(newest).fetchone()
    assert report("words", "--epochs", "0").exit_code == 0
    assert one_db.execute(newest).fetchone() == before
    assert "no job 'granger'" in str(report("granger").exception)
    assert "minutes" in str(report("--minutes", "0").exception)


def test_no_list_holds_a_handle_that_the_tokenizer_would_part_from_its_sign(one_db):
    store_talk(one_db, STUDY, "social", days(60), {"cnn": "@saxophone_fan", "foxnews": "violin"})
    refresh_words(one_db, EFFORT, partial(differs, EFFORT))
    listed = one_db.execute("SELECT method, word FROM polarwatch.topic_words").fetchall()
    assert ("integrated_gradients", "violin") in listed
    assert not {"saxophone", "fan"} & {row.word for row in listed}
