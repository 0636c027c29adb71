import json
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import product

import pytest
from harness import record
from keeper import OLD_ENCODER, analyzed, deleted, use_new_models

from polarwatch.jobs import retention
from polarwatch.jobs.regard import REGARD
from polarwatch.jobs.runner import RETENTION
from polarwatch.jobs.scores import SCORES
from polarwatch.jobs.spikes import SPIKES
from polarwatch.periods import STORED_GRAINS
from polarwatch.records import InputError
from polarwatch.storage.database import connect
from polarwatch.storage.jobs import job_lock
from polarwatch.storage.sealing import seal
from polarwatch.storage.settings import ENCODER, REGARD_MODEL
from polarwatch.storage.studies import adopt_study
from polarwatch.storage.words import sample_passages
from polarwatch.study import load_study

pytestmark = pytest.mark.slow

STUDY = load_study(keywords=["police"], sides=["cnn", "foxnews"])
CUT = date(2019, 8, 1)  # a Thursday, so a week straddles it, as do a year and 29 rolling windows
VIEWS = "scores", *(f"regard_{x}" for x in ("gaps", "rates", "patterns", "targets", "pairs"))


def months_back_to(day):
    today = datetime.now(UTC).date()
    return (today.year - day.year) * 12 + today.month - day.month


def said(day, side="cnn", show=0, words="", hours=0):
    """So many days after the cut."""
    time = datetime(2019, 8, 1, hours, show, tzinfo=UTC) + timedelta(day)
    text = f"police {words or f'{day} {show} {side}'}: they told us so".replace(":", ",")
    return record(text, id=f"{day} {show}", source=side, show=str(show), time=time)


def talk(days=(-40, -9, -3, -1, 1, 10, 35), shows=3):
    """Fox says "heroes" from twelve to six days before the cut."""
    return [
        said(day, side, show, f"heroes {day} {show}" * (side == "foxnews" and -12 <= day <= -6))
        for day, side, show in product(days, ("cnn", "foxnews"), range(shows))
    ]


def retain(keeper, cut=CUT):
    return keeper.run("retain", "--months", months_back_to(cut), "--yes", "--now")


def sealed_rows(keeper, cut=CUT):
    query = "SELECT t::text FROM polarwatch.{} t WHERE first_day < %s"
    return {view: set(keeper.query(query.format(view), cut)) for view in VIEWS}


@pytest.fixture
def keeper(keeper):
    keeper.study = STUDY
    return keeper


def test_retention_is_off_until_it_is_asked_for_and_confirmed(keeper):
    keeper.put(talk([-40], shows=1))
    keeper.run("retain", "--months", 12, status=1, answer="n\n")
    with pytest.raises(InputError, match="12 or more"):
        keeper.run("retain", "--months", 11, "--yes")
    assert keeper.run("retain", "--now") == (
        "Text and vectors are kept for ever.\n"
        "A private person's post with no mention is kept for 90 days.\n"
    )
    keeper.run("retain", "--months", 12, answer="y\n")
    assert RETENTION.has_work(keeper.db)
    assert not RETENTION.is_due(keeper.db)  # history has only just arrived
    keeper.run("report", "scores")
    keeper.export("--table", "seals")
    keeper.run("retain", "--forever", "--now")
    assert len(keeper.query("SELECT FROM mentions")) == 2


def test_sealed_periods_keep_their_final_results_whatever_comes(each_keeper):
    keeper, records = each_keeper, talk()
    keeper.study = STUDY
    keeper.put(records)
    assert "before 2019-08-01 are sealed" in retain(keeper)  # the jobs have not yet run
    for grain in STORED_GRAINS:
        assert keeper.export("--period", grain) == analyzed(records, STUDY, grain)
    held = keeper.everything()
    assert ("police -3 0 cnn" in held, "police 1 0 cnn" in held) == (False, True)
    for table in ("mentions", "mention_regard", "archive WHERE text IS NOT NULL", "record_regard"):
        assert len(keeper.query(f"SELECT FROM {table}")) == 4 * 6  # from the day before the cut
    final = sealed_rows(keeper)
    assert all(final[view] for view in ("scores", "regard_gaps", "regard_rates", "regard_pairs"))

    late = said(1, show=7)
    changes = [late, deleted(said(10)), deleted(said(-1))]  # day 1 repeats the last of these
    keeper.put([*records, said(-9, show=7), deleted(said(-9)), *changes])
    keeper.run("forget", "--medium", "broadcast", "--source", "cnn", "--post", "-3 1")
    keeper.run("check")
    keeper.db.execute("UPDATE sums SET n = n + 1")
    keeper.run("check", "--rebuild")
    adopt_study(keeper.db, load_study(keywords=["police", "tax"], sides=["cnn", "foxnews", "bbc"]))
    keeper.run_jobs()
    assert sealed_rows(keeper) == final
    assert [row["mentions"] for row in keeper.export("--table", "refused")] == [1]
    adopt_study(keeper.db, STUDY)
    keeper.fill()
    assert keeper.export()[2:] == analyzed(records + changes, STUDY)[2:]
    assert min(one.day for one in sample_passages(keeper.db, [1, 2], date.min, date.max, 99)) >= CUT

    keeper.run_jobs()
    more = sealed_rows(keeper, date(2019, 9, 1))
    retain(keeper, date(2019, 9, 1))
    adopt_study(keeper.db, load_study(keywords=["tax"]))
    assert not any(sealed_rows(keeper).values())
    assert [row["stands"] for row in keeper.export("--table", "sealed_scores")] == [False] * 3
    adopt_study(keeper.db, STUDY)
    assert sealed_rows(keeper) == final
    assert len(sealed_rows(keeper, date(2019, 9, 1))["scores"]) == len(more["scores"])


def test_repeat_rule_reaches_across_the_seal(keeper):
    keeper.put([said(-5), said(-2, words="again", hours=12)])
    retain(keeper)
    keeper.put([said(0, words="again"), said(0, show=1)])
    assert [(row["period"], row["n_a"]) for row in keeper.export()] == [
        ("2019-07", 2),
        ("2019-08", 1),
    ]
    keeper.run("check")


def test_sealed_spike_keeps_its_tests_and_alert_but_not_its_quotes(keeper):
    keeper.put(talk([*range(-30, 0, 2), 1, 3, 5, 7], shows=4), regard=False)
    (alert,) = keeper.export("--table", "alerts")
    tests, words = (keeper.export("--table", view) for view in ("spike_tests", "alert_words"))
    assert keeper.export("--table", "alert_quotes")
    retain(keeper)
    keeper.put([said(1, show=9), deleted(said(3))], regard=False)
    assert keeper.export("--table", "alerts") == [alert]
    assert keeper.export("--table", "spike_tests") == tests
    assert keeper.export("--table", "alert_words") == words
    assert not keeper.export("--table", "alert_quotes")
    (row,) = json.loads(keeper.run("backtest", "--format", "json"))
    assert (row["rise"], row["moved"]) == (alert["rise"], None)


@pytest.mark.parametrize(("command", "view"), [("reembed", "scores"), ("rescore", "regard_gaps")])
def test_results_sealed_under_an_old_model_are_set_aside(keeper, monkeypatch, command, view):
    use_new_models(monkeypatch)
    keeper.put(talk([-9, 10]))
    retain(keeper)
    final, july = sealed_rows(keeper), keeper.export()[0]
    with pytest.raises(InputError, match="--set-aside-sealed"):
        keeper.run(command, "--backend", "torch")
    keeper.run(command, "--backend", "torch", "--set-aside-sealed")
    assert [row["period"] for row in keeper.export("--table", view)] == ["2019-08"]
    assert not keeper.export("--table", view, "--period", "year")
    assert [row["period"] for row in keeper.export("--table", "attention")] == [
        "2019-07",
        "2019-08",
    ]
    (other,) = {"scores", "regard_gaps"} - {view}
    assert sealed_rows(keeper)[other] == final[other]
    assert keeper.export("--table", "sealed_scores") == [
        {name: value for name, value in july.items() if name not in ("rate_a", "rate_b")}
        | {"grain": "month", "first_day": "2019-07-01", "last_day": "2019-07-31"}
        | {"model": OLD_ENCODER, "seal": str(CUT), "stands": view != "scores"}
    ]


def test_nothing_is_sealed_before_its_results_are_complete(keeper):
    keeper.put([said(-9)])
    assert not seal(keeper.db, CUT, CUT, CUT)
    keeper.put([said(100)], regard=False)  # in the same year
    with pytest.raises(InputError, match="1 old mentions have no regard yet"):
        retain(keeper)
    assert not keeper.export("--table", "seals")


def test_nothing_is_sealed_without_the_regard_of_a_record_that_comes_meanwhile(keeper, monkeypatch):
    def after_a_late_record(db):
        keeper.put([said(-9, show=1)], regard=False)
        SCORES.work(db)

    keeper.put([said(-9)])
    analyses = [replace(SCORES, work=after_a_late_record), REGARD, SPIKES]
    monkeypatch.setattr("polarwatch.jobs.runner.RETENTION", retention.retention_job(analyses))
    with pytest.raises(InputError, match="1 old mentions have no regard yet"):
        retain(keeper)
    assert not keeper.export("--table", "seals")


@pytest.mark.parametrize("role", [ENCODER, REGARD_MODEL])
def test_nothing_is_sealed_while_a_model_is_being_changed(keeper, role):
    keeper.put([said(-9)])
    with connect(keeper.url) as other, job_lock(other, f"next {role}", wait=False):  # noqa: SIM117
        with pytest.raises(InputError, match="is being changed"):
            retain(keeper)
    assert keeper.query("SELECT FROM mentions")


def test_dropping_goes_on_after_an_interruption(keeper, monkeypatch):
    keeper.put([said(-9)])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr(retention, "drop_sealed", lambda _: 1 / 0)
        retain(keeper)
    keeper.run("retain", "--forever", "--now")
    assert not keeper.query("SELECT FROM mentions")
    assert keeper.export() == analyzed([said(-9)], STUDY)
