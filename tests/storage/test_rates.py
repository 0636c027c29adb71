"""Which periods without a mention have a rate of 0, and which have none."""

from datetime import UTC, date, datetime, timedelta

import pytest
from harness import record
from keeper import post

from polarwatch.analysis.attention import FILTERED
from polarwatch.jobs.attention import refresh_attention
from polarwatch.periods import Grain
from polarwatch.storage.private_posts import drop_private_posts
from polarwatch.storage.rates import read_rates
from polarwatch.study import load_study
from polarwatch.subjects import Subject

SIDES = ["cnn", "foxnews"]


@pytest.fixture
def keeper(keeper):
    keeper.study = load_study(keywords=["police", "taxes"], sides=SIDES)
    return keeper


def said(day, text="it is cold today", sides=SIDES, times=1, **fields):
    time = datetime(2019, 6, day, 12, tzinfo=UTC)
    return [
        record(text, id=f"{day} {text} {number}", time=time, source=side, lang="en", **fields)
        for side in sides
        for number in range(times)
    ]


def rates(keeper, keyword="police", grain=Grain.DAY, medium="broadcast"):
    subject = Subject(keyword, medium, *keeper.study.sides_in(medium))
    found = read_rates(keeper.db, keeper.study, subject, grain, FILTERED)
    return {period.label: (row.rate_a, row.rate_b) for period, row in found.items()}


def test_unused_keyword_has_a_rate_of_zero_only_where_a_used_one_would_have_a_rate(keeper):
    keeper.put(
        [
            *said(1),
            *said(1, "police", ["cnn"]),
            *said(2),
            *said(3, sides=["cnn"]),  # the other side is silent
            *said(4, filtered=True),
            *said(5, "taxes again", times=20),  # nearly every record has a keyword
            *said(6),  # stored without word counts, below
            *said(7, "taxes again"),
        ],
        regard=False,
    )
    keeper.db.execute("UPDATE archive SET words = NULL WHERE time::date = '2019-06-06'")
    refresh_attention(keeper.db)
    assert rates(keeper) == {"2019-06-01": (2000, 0), "2019-06-02": (0, 0), "2019-06-07": (0, 0)}
    keeper.db.execute("INSERT INTO seals VALUES (%s, %s, '{}')", [date(2019, 6, 3)] * 2)
    assert rates(keeper).keys() == {"2019-06-01", "2019-06-07"}


def test_every_period_that_holds_the_words_has_the_zero(keeper):
    keeper.put(said(3), regard=False)
    refresh_attention(keeper.db)
    windows = [str(date(2019, 6, 3) + timedelta(ahead)) for ahead in range(30)]
    labels = {"week": ["2019-W23"], "month": ["2019-06"], "year": ["2019"], "rolling30": windows}
    for grain, expected in labels.items():
        assert rates(keeper, grain=Grain(grain)) == dict.fromkeys(expected, (0, 0))


def test_new_keyword_has_no_zero_for_a_day_that_has_yet_to_be_searched_and_rated(keeper):
    keeper.put([*said(1), *said(2, "the sun is out")], regard=False)
    refresh_attention(keeper.db)
    keeper.study = load_study(keywords=["police", "cold"], sides=SIDES)
    keeper.put([], fill=False, regard=False)
    assert rates(keeper, "cold") == {}
    keeper.fill(regard=False)
    assert rates(keeper, "cold") == {}
    refresh_attention(keeper.db)
    assert rates(keeper, "cold") == {"2019-06-01": (2500, 2500), "2019-06-02": (0, 0)}


def test_dropped_posts_give_a_zero_only_to_the_keywords_that_they_were_searched_for(keeper):
    keeper.study = load_study(keywords=["police"])
    keeper.put([post(1, "ann", "it is cold"), post(2, "bob", "it is cold", to="FoxNews")])
    drop_private_posts(keeper.db, timedelta(0))
    keeper.study = load_study(keywords=["police", "cold"])
    keeper.put([])
    refresh_attention(keeper.db)
    assert rates(keeper, medium="social") == {"2019-06-03": (0, 0)}
    assert rates(keeper, "cold", medium="social") == {}
