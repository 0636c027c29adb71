from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from harness import record
from keeper import Keeper, deleted
from statsmodels.tsa.stattools import grangercausalitytests
from storing import store
from two_sides import (
    leader_and_follower,
    let_history_arrive,
    let_history_settle,
    store_records,
    store_scores,
    store_talk,
)

from polarwatch.jobs.attention import ATTENTION
from polarwatch.jobs.leads import LEADS
from polarwatch.jobs.scores import SCORES
from polarwatch.jobs.words import has_due_words
from polarwatch.periods import Grain, Period
from polarwatch.report.findings import findings
from polarwatch.storage.database import connect, migrate, scalar
from polarwatch.storage.lag import save_sample
from polarwatch.storage.leads import significant_leads
from polarwatch.storage.studies import adopt_study
from polarwatch.study import Study, load_study

pytestmark = pytest.mark.slow

STUDY = load_study(keywords=["police", "tax"], sides=["cnn", "foxnews"])
MONTHS = [Period(Grain.MONTH, date(2010 + n // 12, n % 12 + 1, 1)) for n in range(100)]
LEADER, FOLLOWER = leader_and_follower(100, lag=3)
SOURCES = {"cnn": None, "foxnews": None}


def use(db, keyword, *media, study=STUDY, sources=SOURCES):
    adopt_study(db, study)
    for medium in media:
        store_talk(db, study, medium, [date(2001, 1, 1)], sources, keyword)


def plant(db, keyword="police", periods=MONTHS):
    use(db, keyword, "broadcast", "social")
    store_scores(db, keyword, "broadcast", periods, LEADER)
    store_scores(db, keyword, "social", periods, FOLLOWER)


def verdicts(db):
    LEADS.run(db, on_demand=True)
    rows = db.execute("SELECT * FROM polarwatch.lead_lag")
    return {(row.keyword, row.measure, row.grain): row for row in rows}


@pytest.fixture
def one_db(one_database_url):
    with connect(one_database_url) as db:
        migrate(db)
        yield db


def test_a_planted_lead_is_stored_with_the_papers_table_and_raises_one_alert(db):
    plant(db)
    found = verdicts(db)
    row = found["police", "divergence", "month"]
    assert row.verdict.startswith("broadcast forecasts social at a lag of 3 months")
    assert (row.periods, row.first_day, row.last_day) == (100, date(2010, 1, 1), date(2018, 4, 30))
    assert (row.significant, row.model, row.differences_a) == (True, "made-up", 0)
    assert found["police", "sp", "month"].verdict.startswith("social forecasts broadcast")
    assert found["police", "sp", "day"].reason == "no finished period has both values"
    table = "SELECT * FROM polarwatch.lag_tests WHERE id = %s AND cause = 'broadcast' ORDER BY lag"
    expected = grangercausalitytests(np.column_stack([FOLLOWER, LEADER]), 12)
    for lag, test in enumerate(db.execute(table, [row.id]), 1):
        assert (test.f, test.p_value) == pytest.approx(expected[lag][0]["ssr_ftest"][:2])
        assert test.named == (lag == 3)
    assert lag == 12
    assert not LEADS.has_work(db)
    db.execute("UPDATE period_scores SET divergence = 0 WHERE first_day = '2012-01-01'")
    assert verdicts(db)["police", "divergence", "month"].id != row.id
    alerts = db.execute("SELECT kind, keyword, medium FROM polarwatch.alerts").fetchall()
    assert alerts == [("lead", "police", "broadcast")]


def talk_more_and_less(db, periods):
    """CNN's mentions follow the planted lead, and are sometimes 0. Fox never uses the keyword."""
    counts = {"broadcast": LEADER, "social": FOLLOWER}
    counts = {
        medium: np.maximum(0, np.round(2 * x + 2)).astype(int) for medium, x in counts.items()
    }
    for its in counts.values():
        its[[0, -1]] = 1
    Keeper(db, db.url, STUDY).put(
        [
            record(text, id=f"on {at.label}", time=at.since, medium=medium, source=side, lang="en")
            for medium, its in counts.items()
            for at, count in zip(periods, its, strict=True)
            for side, used in (("cnn", count), ("foxnews", 0))
            for text in [" ".join(["police"] * used + ["rain"] * (200 - used))]
        ],
        regard=False,
    )
    return counts


def test_a_lead_in_attention_alone_is_found_across_days_without_mentions(one_db):
    db, counts = one_db, talk_more_and_less(one_db, days_up_to(1))
    assert min(map(min, counts.values())) == 0
    assert verdicts(db)["police", "attention", "day"].reason
    assert not LEADS.has_work(db)
    ATTENTION.run(db, on_demand=True)
    assert LEADS.has_work(db)
    let_history_settle(db)
    row = verdicts(db)["police", "attention", "day"]
    assert row.verdict.startswith("broadcast forecasts social at a lag of 3 days")
    assert row.periods == 100
    ratios = np.log(2 * np.column_stack([counts["social"], counts["broadcast"]]) + 1)
    expected = grangercausalitytests(ratios, [3])
    f = scalar(db, "SELECT f FROM polarwatch.lag_tests WHERE named")
    assert f == pytest.approx(expected[3][0]["ssr_ftest"][0])
    [alert] = db.execute("SELECT * FROM polarwatch.alerts")
    assert alert.firing
    assert alert.subject.startswith("attention to police by day, broadcast")
    assert alert.summary.startswith('The balance of attention on "police" in broadcast')
    assert any("On share of attention by day" in line for line in findings(db, "leads"))
    assert not has_due_words(db, lambda task, _: task.lead is not None)

    (alone,) = significant_leads(db)
    for medium, noise in zip(counts, np.random.default_rng(1).normal(size=(2, 100)), strict=True):
        store_scores(db, "police", medium, days_up_to(1), noise)
    verdicts(db)
    (together,) = significant_leads(db)
    assert together.p_adjusted / alone.p_adjusted == pytest.approx(2)  # divergence counts, not sp

    quiet = days_up_to(1)[np.flatnonzero(counts["social"] == 0)[0]].first
    db.execute("UPDATE day_counts SET filtered = 1 WHERE day = %s", [quiet])
    assert verdicts(db)["police", "attention", "day"].last_day == row.last_day
    assert verdicts(db)["police", "attention", "day"].first_day == quiet + timedelta(1)


def test_long_run_of_days_without_a_mention_is_not_tested(one_db):
    days = days_up_to(1)[:22]
    records = [
        record(text, id=f"on {day.label}", time=day.since, medium=medium, source=side, lang="en")
        for number, day in enumerate(days)
        for text in ["police" if number in (8, 12) else "rain"]
        for medium in ("broadcast", "social")
        for side in SOURCES
    ]
    Keeper(one_db, one_db.url, STUDY).put(records, regard=False)
    ATTENTION.run(one_db, on_demand=True)
    assert "(has 5 of 48)" in verdicts(one_db)["police", "attention", "day"].reason


def test_an_idle_keyword_raises_the_p_value_of_the_other(one_db):
    plant(one_db)
    verdicts(one_db)
    (alone,) = significant_leads(one_db)
    use(one_db, "tax", "broadcast", "social")
    for medium, noise in zip(("broadcast", "social"), (LEADER, LEADER[::-1]), strict=True):
        store_scores(one_db, "tax", medium, MONTHS, noise + np.sin(np.arange(100) ** 2) * noise)
    verdicts(one_db)
    (together,) = significant_leads(one_db)
    assert together.p_adjusted / alone.p_adjusted == pytest.approx(2)


@pytest.mark.parametrize(
    ("medium", "source", "hours", "periods"),
    [
        ("social", None, [(0, 1)], 100),
        ("social", None, [(0, 2), (0, 2)], 100),  # two feeds out at once lose two hours, not four
        ("social", "cnn", [(0, 2), (5, 7)], 79),
        ("social", None, [(-10, 10)], 79),
        ("social", "msnbc", [(0, 24)], 100),
        ("chyron", None, [(0, 24)], 100),
    ],
)
def test_a_period_that_loses_a_tenth_to_outages_is_missing(one_db, medium, source, hours, periods):
    days = [Period(Grain.DAY, date(2020, 1, 1) + timedelta(n)) for n in range(100)]
    plant(one_db, periods=days)
    for feed, span in enumerate(hours):
        times = [days[20].since + timedelta(hours=hour) for hour in span]
        outage = [str(feed), medium, source, *times]
        one_db.execute("INSERT INTO past_outages VALUES (%s, %s, %s, %s, %s)", outage)
    assert verdicts(one_db)["police", "divergence", "day"].periods == periods


@pytest.mark.parametrize(
    ("source", "filled", "periods"),
    [
        ("cnn", {"cnn": range(72)}, 100),
        ("cnn", {"cnn": range(48)}, 77),  # the files lack the last day
        ("cnn", {"cnn": [36], "foxnews": range(72)}, 77),  # one stray record fills nothing
        (None, {"cnn": range(72), "foxnews": range(72)}, 100),
        (None, {"cnn": range(72)}, 77),
    ],
)
def test_an_outage_loses_no_period_once_files_have_filled_it(one_db, source, filled, periods):
    days = [Period(Grain.DAY, date(2020, 1, 1) + timedelta(n)) for n in range(100)]
    plant(one_db, periods=days)
    outage = [source, days[20].since, days[22].until]
    one_db.execute("INSERT INTO past_outages VALUES ('feed', 'social', %s, %s, %s)", outage)
    records = [
        record("tax", id=f"{hour}", medium="social", source=name, time=time)
        for name in SOURCES
        for hour in [*range(-72, 0), *filled.get(name, [])]
        for time in [days[20].since + timedelta(hours=hour, minutes=30)]
        if 6 <= time.hour < 22  # off the air at night
    ]
    store_records(one_db, STUDY, records)
    assert verdicts(one_db)["police", "divergence", "day"].periods == periods


def sample_backfill(db, ago, sent, waiting):
    save_sample(db, scalar(db, "SELECT now()") - ago, {"backfill": (sent, waiting)})


def days_up_to(age):
    last = datetime.now(UTC).date() - timedelta(age)
    return [Period(Grain.DAY, last - timedelta(back)) for back in reversed(range(100))]


def firing(db):
    return [row.firing for row in db.execute("SELECT firing FROM polarwatch.alerts")]


def test_new_lead_is_announced_while_a_backfill_of_other_years_runs(one_db):
    plant(one_db, periods=days_up_to(1))
    sample_backfill(one_db, timedelta(0), 900, 600)
    LEADS.run(one_db)
    assert firing(one_db) == [True]


def test_lead_waits_for_a_backfill_of_its_own_span_and_is_announced_days_later(one_db):
    days = days_up_to(3)
    plant(one_db, periods=days)
    sample_backfill(one_db, timedelta(days=3), 900, 600)
    store_talk(one_db, STUDY, "social", [days[50].first], SOURCES)
    assert verdicts(one_db)["police", "divergence", "day"].significant
    assert firing(one_db) == []
    sample_backfill(one_db, timedelta(0), 900, 0)
    verdicts(one_db)
    assert firing(one_db) == [True]


def test_lead_that_was_found_in_history_is_announced_when_it_holds_up_to_yesterday(one_db):
    for age, expected in ((30, False), (1, True)):
        one_db.execute("DELETE FROM period_scores")
        plant(one_db, periods=days_up_to(age))
        verdicts(one_db)
        assert firing(one_db) == [expected]


def test_like_sides_are_paired_and_unlike_ones_only_if_nothing_else_can_be(one_db):
    def sides(*names):
        return {name: {"sources": [name]} for name in names}

    media = {"tv": sides("a", "b", "c"), "web": sides("b", "a"), "x": sides("left", "right")}
    study = Study.model_validate({"topics": {"police": ["police"]}, "sides": media})
    use(one_db, "police", *media, study=study, sources={"a": None, "left": None})
    verdicts(one_db)
    rows = one_db.execute(
        "SELECT medium_a, side_a || side_b, medium_b FROM polarwatch.lead_lag "
        "WHERE (measure, grain) = ('sp', 'month')"
    )
    assert sorted(map(" ".join, rows)) == ["tv ab web", "tv ab x", "tv ac x", "tv bc x", "web ba x"]


def test_the_job_waits_for_two_media_and_for_a_backfill_to_end_and_be_scored(one_db):
    use(one_db, "police", "broadcast")
    assert not LEADS.has_work(one_db)
    use(one_db, "police", "social")
    assert not LEADS.is_due(one_db)
    let_history_settle(one_db)
    assert not LEADS.is_due(one_db)
    SCORES.run(one_db, on_demand=True)
    assert not LEADS.is_due(one_db)
    ATTENTION.run(one_db, on_demand=True)
    assert LEADS.is_due(one_db)
    late = store_talk(one_db, STUDY, "social", [date(2001, 1, 2)], SOURCES)
    let_history_arrive(one_db)
    SCORES.run(one_db, on_demand=True)
    assert not LEADS.is_due(one_db)
    let_history_settle(one_db)
    store(one_db, STUDY, "made-up", [], list(map(deleted, late)))
    store_talk(one_db, STUDY, "social", [datetime.now(UTC).date() - timedelta(1)], SOURCES)
    assert LEADS.is_due(one_db)  # neither deletions nor live records hold it up


def test_after_a_backfill_the_job_waits_for_its_scores_and_not_for_the_interval(one_db):
    use(one_db, "police", "broadcast", "social")
    sample_backfill(one_db, timedelta(minutes=2), 900, 600)
    for job in SCORES, ATTENTION, LEADS:
        job.run(one_db, on_demand=True)
    one_db.execute("UPDATE job_runs SET finished = started WHERE job = 'leads'")
    store_talk(one_db, STUDY, "social", [date(2001, 1, 2)], SOURCES)
    sample_backfill(one_db, timedelta(0), 900, 0)
    assert not LEADS.is_due(one_db)
    for job in SCORES, ATTENTION:
        job.run(one_db, on_demand=True)
    assert LEADS.is_due(one_db)
