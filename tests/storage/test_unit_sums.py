"""A year is scored from its stored months, and equals `analyze`'s whatever becomes of them."""

import random
from datetime import UTC, date, datetime, timedelta

import pytest
from keeper import analyzed, deleted, post, use_new_models

from polarwatch.analysis import unit_sums
from polarwatch.jobs import scores, year_sums
from polarwatch.periods import Grain
from polarwatch.storage.jobs import jobs_paused
from polarwatch.storage.pseudonyms import pseudonyms
from polarwatch.storage.sealing import seal
from polarwatch.study import load_study

pytestmark = pytest.mark.slow

MONTHS = [date(2019, month, 1) for month in (4, 5, 6)]


@pytest.fixture(autouse=True)
def small_sample_and_only_years(monkeypatch):
    for module in unit_sums, year_sums:
        monkeypatch.setattr(module, "SAMPLE_SIZE", 20)
    monkeypatch.setattr(scores, "STORED_GRAINS", [Grain.YEAR])


def talk(seed=0, count=150, accounts=5):
    """On the first and last days of three months, with repeats that reach across their ends."""
    chance = random.Random(seed)
    return [
        post(
            number,
            f"user{chance.randrange(accounts)}",
            f"they told us of police {chance.choice([number, number, 'again'])}",
            to=chance.choice(["CNN", "FoxNews"]),
            time=datetime(2019, chance.choice([4, 5, 6]), chance.choice([1, 30]), tzinfo=UTC)
            + timedelta(minutes=number),
        )
        for number in range(count)
    ]


def stored(keeper):
    return [day for (day,) in keeper.query("SELECT DISTINCT first_day FROM unit_sums ORDER BY 1")]


def assert_equals_analyze(keeper, records, model="old"):
    expected = analyzed(records, keeper.study, Grain.YEAR, model)
    assert keeper.export("--period", "year") == expected
    assert expected[0]["separation"] is not None


def test_new_day_reads_only_the_mentions_of_its_month(each_keeper, monkeypatch):
    keeper, read, counted_in = each_keeper, set(), year_sums.unit_sums.counted_in

    def watched(db, series_id, month):
        read.add(month.first)
        return counted_in(db, series_id, month)

    keeper.put(talk(), regard=False)
    scores.refresh_scores(keeper.db)
    assert stored(keeper) == MONTHS
    monkeypatch.setattr(year_sums.unit_sums, "counted_in", watched)
    keeper.put(new := [post(999, "newcomer", time=datetime(2019, 5, 9, tzinfo=UTC))], regard=False)
    assert_equals_analyze(keeper, talk() + new)
    assert read == {date(2019, 5, 1)}


@pytest.mark.parametrize(("seed", "in_float64"), [(0, 1000), (1, 4)])
def test_year_equals_analyze_while_posts_come_and_go(keeper, monkeypatch, seed, in_float64):
    monkeypatch.setattr(unit_sums, "MOST_IN_FLOAT64", in_float64)
    chance, records = random.Random(seed), talk(seed)
    waiting, held = records[120:], records[:120]
    keeper.put(held, regard=False)
    for _ in range(4):
        assert_equals_analyze(keeper, held)
        gone, new = held.pop(chance.randrange(len(held))), waiting.pop()
        keeper.put([deleted(gone), new], regard=False)
        held.append(new)
    assert_equals_analyze(keeper, held)
    assert (8 if in_float64 > 5 else 4,) in keeper.query("SELECT width FROM unit_sums")


def test_months_of_one_mention_a_unit_and_the_month_in_progress_are_not_stored(keeper):
    now = datetime.now(UTC)
    keeper.put([post(900 + number, "ann", time=now) for number in range(4)], regard=False)
    keeper.put(talk(count=40, accounts=10**9), regard=False)
    scores.refresh_scores(keeper.db)
    assert keeper.query("SELECT sum(n_a + n_b) FROM period_scores")[0][0] > 30
    assert stored(keeper) == []


def test_new_encoder_replaces_the_stored_months(keeper, monkeypatch):
    keeper.put(talk(), regard=False)
    scores.refresh_scores(keeper.db)
    use_new_models(monkeypatch)
    keeper.run("reembed")
    assert_equals_analyze(keeper, talk(), "new")


def test_post_deleted_while_its_keyword_was_not_watched_leaves_its_stored_month(keeper):
    first = keeper.study
    keeper.put(talk(), regard=False)
    scores.refresh_scores(keeper.db)
    keeper.study = load_study(keywords=["taxes"])
    keeper.put([deleted(one) for one in talk()[:3]], regard=False)
    keeper.study = first
    keeper.put([], regard=False)
    assert_equals_analyze(keeper, talk()[3:])


def test_forget_erases_an_account_from_the_stored_months_without_a_worker(keeper):
    keeper.put(talk(), regard=False)
    scores.refresh_scores(keeper.db)
    unit = pseudonyms(keeper.db).unit(next(one for one in talk() if one.account == "user0"))
    assert keeper.query("SELECT FROM unit_sums WHERE unit LIKE %s", f"%{unit}")
    keeper.run("forget", "--source", "twitter", "--account", "user0")
    assert unit not in keeper.everything()
    assert_equals_analyze(keeper, [one for one in talk() if one.account != "user0"])


def test_sealing_drops_the_stored_months(keeper):
    keeper.put(talk(), regard=False)
    scores.refresh_scores(keeper.db)
    with jobs_paused(keeper.db):
        assert seal(keeper.db, MONTHS[2], MONTHS[2], date.min)
    assert stored(keeper) == MONTHS[2:]
    assert keeper.query("SELECT DISTINCT first_day FROM sampled_mentions") == [(MONTHS[2],)]
