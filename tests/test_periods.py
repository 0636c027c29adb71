from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.periods import Grain, Period, chosen_dates
from polarwatch.records import InputError


@pytest.mark.parametrize(
    ("grain", "label", "days"),
    [
        ("day", "2019-12-30", 1),
        ("week", "2020-W01", 7),
        ("month", "2019-12", 31),
        ("year", "2019", 365),
        ("rolling30", "2019-12-30", 30),
    ],
)
def test_period_has_its_label_and_length(grain, label, days):
    period = Period.containing(Grain(grain), date(2019, 12, 30))
    assert (period.label, len(period.days)) == (label, days)


@given(st.dates(date(1900, 1, 1), date(2100, 1, 1)), st.sampled_from(list(Grain)[:5]))
def test_calendar_periods_tile_time(day, grain):
    period = Period.containing(grain, day)
    assert day in period.days
    assert Period.containing(grain, period.last + timedelta(1)).since == period.until


@given(st.dates(date(1901, 1, 1), date(2100, 1, 1)), st.sampled_from(list(Grain)[:5]))
def test_previous_period_is_the_one_that_holds_the_day_before(day, grain):
    period = Period.containing(grain, day)
    expected = Period.containing(grain, period.first - timedelta(1))
    assert period.previous == expected
    free = Period.between(period.first, period.last).previous
    assert (free.first, free.last) == (expected.first, expected.last)


def test_since_and_until_take_in_the_whole_of_a_month_or_year():
    assert chosen_dates("2019", "2020-2") == Period.between(date(2019, 1, 1), date(2020, 2, 29))
    assert chosen_dates(date(2020, 6, 3), "2020/06/03").days == [date(2020, 6, 3)]
    assert Period.containing(Grain.QUARTER, date(2020, 6, 30)).label == "2020-Q2"


@pytest.mark.parametrize("since", ["03/04/2020", "2020-13", "June", "0001", "2021"])
def test_unclear_or_reversed_dates_are_refused(since):
    with pytest.raises(InputError, match="--since"):
        chosen_dates(since, "2020")
