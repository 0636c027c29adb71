from datetime import date

import pytest
from talk import MARK, about, corpus_of, talk

from polarwatch.analysis.discovery import discoveries, favoured_terms, period_before
from polarwatch.analysis.terms import find_terms
from polarwatch.periods import ALWAYS, Period, chosen_dates

JUNE = chosen_dates("2019-06", "2019-06")


def favoured(records):
    return favoured_terms(find_terms(corpus_of(records).sample("social", ALWAYS)), ("blue", "red"))


def test_a_subject_of_many_accounts_is_favoured_and_one_accounts_obsession_is_not():
    obsession = about("comet", "blue", 1, posts=60) + about("comet", "blue", 9)[1:]
    [found] = favoured(talk() + about("tariff", "red", 20) + obsession)
    assert (found.term, found.side, found.units, found.other_rate) == ("tariff", "red", 20, 0)
    assert found.rate == pytest.approx(10_000 * 20 / (120 * 9), rel=0.02)


def test_a_side_that_says_far_more_of_everything_favours_nothing():
    records = [one for one in talk(posts=20, accounts=40) if one.source == "blue"]
    records += [one for one in talk(posts=2) if one.source == "red"]
    assert favoured(records + about("tariff", "blue", 12)) == []


def test_newly_divided_are_those_that_were_not_divided_or_were_hardly_used():
    new = about(f"{MARK} tariff", "red", 20) + about("tariff", "blue", 20)
    records = talk(["border"], month=5) + talk(["border", "police"]) + new
    [found] = discoveries(corpus_of(records), JUNE, None)
    assert {"border", "police", "tariff"} == {one.term for one in found.terms[:3]}
    assert {x.now.term: x.before is None for x in found.newly_divided} == {
        "police": False,
        "tariff": True,
    }
    assert found.earlier == Period.between(date(2019, 5, 1), date(2019, 5, 28))


def test_nothing_is_new_against_a_period_with_too_little_data():
    [found] = discoveries(corpus_of(talk(["police"]) + talk(month=5, accounts=4)), JUNE, None)
    assert (found.earlier, found.newly_divided) == (None, [])


def test_the_period_before_open_dates():
    assert period_before(chosen_dates(None, "2019")) is None
    assert period_before(chosen_dates("2019-06", None)) == chosen_dates(None, "2019-05")
    assert period_before(JUNE) == chosen_dates("2019-05", "2019-05")
