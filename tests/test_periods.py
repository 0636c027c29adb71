from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.periods import Grain, Period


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


@given(st.dates(date(1900, 1, 1), date(2100, 1, 1)), st.sampled_from(list(Grain)[:4]))
def test_calendar_periods_tile_time(day, grain):
    period = Period.containing(grain, day)
    assert day in period.days
    assert Period.containing(grain, period.last + timedelta(1)).since == period.until
