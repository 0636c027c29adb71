"""Paging through passages, compared with the records that were sent."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from keeper import Keeper, deleted, post

from polarwatch.periods import ALWAYS, Period
from polarwatch.report import passages
from polarwatch.report.passages import END, Wanted, read_column
from polarwatch.storage.database import snapshot
from polarwatch.study import load_study
from polarwatch.subjects import Subject

START = datetime(2019, 6, 3, tzinfo=UTC)
POLICE = Subject("police", "social", "cnn", "foxnews")


def one_post(number):
    """Many share their time, as in a corpus that has only dates."""
    random = Random(number)
    words = [*random.sample(["rain", "mayor", "they", "us", "school"], 3), "police", "taxes"]
    text = f"and {' '.join(random.sample(words, 4))} for {number} of the people"
    return post(number, f"p{number}", text, time=START + timedelta(number // 20), lang="en")


POSTS = [one_post(number) for number in range(70)]


@pytest.fixture
def keeper(studio):
    keeper = Keeper(studio.db, studio.url, load_study(keywords=["police", "taxes"]))
    keeper.put(POSTS)
    return keeper


def pages(keeper, wanted):
    position = ""
    while position != END:
        with snapshot(keeper.db):
            column = read_column(keeper.db, keeper.study, wanted, "cnn", position)
        position = column.next
        yield column


def having(*words, posts=POSTS):
    return sorted(one.text for one in posts if set(words) <= set(one.text.split()))


def test_pages_hold_every_wanted_passage_once_however_little_is_read_at_a_time(keeper, monkeypatch):
    second_day = Period.between(*[START.date() + timedelta(1)] * 2)
    with_either = sorted({*having("police", "they"), *having("taxes", "they")})
    for wanted, expected in [
        (Wanted(POLICE, ALWAYS), having("police")),
        (Wanted(POLICE, second_day), having("police", posts=POSTS[20:40])),
        (Wanted(POLICE, ALWAYS, search="Mayor"), having("police", "mayor")),
        (Wanted(POLICE, ALWAYS, target="us"), having("police", "us")),
        (Wanted(POLICE, ALWAYS, pair=("they", "harm", "us")), having("police", "they", "us")),
        (Wanted(POLICE, ALWAYS, pair=("they", "help", "us")), []),
        (Wanted(POLICE, ALWAYS, all_keywords=True, target="they"), with_either),
        (Wanted(POLICE, ALWAYS, account="a private account"), []),
        (Wanted(Subject("rain", "social", "cnn", "foxnews"), ALWAYS), having("rain")),
    ]:
        for most in 10_000, 7:
            monkeypatch.setattr(passages, "MOST_READ", most)
            columns = list(pages(keeper, wanted))
            quotes = [quote for column in columns for quote in column.quotes]
            assert sorted("".join(x.text for x in one.pieces) for one in quotes) == expected, wanted
            assert quotes == sorted(quotes, key=lambda quote: quote.time, reverse=True)
            assert all(bool(column.gave_up_at) == (most == 7) for column in columns[:-1])
            assert columns[0].total in (None, len(expected))


def test_a_deleted_post_is_gone_at_once_and_no_position_names_a_record(keeper):
    keeper.put(list(map(deleted, POSTS[30:])))
    columns = list(pages(keeper, Wanted(POLICE, ALWAYS)))
    assert sum(len(column.quotes) for column in columns) == len(having("police", posts=POSTS[:30]))
    assert "anon-" not in str(columns)
