from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.ingest.series import MAX_ROWS, SeriesOptions, read_series
from polarwatch.periods import Grain, Period
from polarwatch.records import InputError


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("series") / "tv.csv"

    def read(text, **options):
        path.write_text(text, "utf-8")
        return {p.label: value for p, value in read_series(path, SeriesOptions(**options)).items()}

    return read


def with_periods(periods):
    return "period;value\n" + "".join(f"{period};1\n" for period in periods.split("|"))


def with_values(values):
    rows = (f"{year};{value}\n" for year, value in enumerate(values.split("|"), 2000))
    return "period;value\n" + "".join(rows)


@pytest.mark.parametrize(
    "text",
    [
        "period,value\n2019-06,0.25\n2019-07,-1.5\n",
        "\ufeffPeriod;VALUE\r\n2019-06;0,25\r\n;\r\n2019-07;-1,5\r\n",
        "period,value\n,points\n2019-06,0.25\n2019-07,(1.5)\nTotal,-1.25\n",
        "Monthly scores\n\nn\tvalue\tperiod\n7\t25%\t2019-06\n8\t−1.5\t2019-07",
        '"period", "value"\n"2019-07", "-1,5"\n"2019-06", "2,5E-1"\n"2019-06", "0,25"\n',
    ],
)
def test_table_reads_the_same_however_it_was_saved(read, text):
    assert read(text) == {"2019-06": 0.25, "2019-07": -1.5}


@pytest.mark.parametrize(
    "periods",
    [
        "2019-12|2020-01|2020-02",
        "2019/12|2020/1|2020/2",
        "201912|202001|202002",
        "2019M12|2020M01|2020M02",
        "12.2019|01.2020|02.2020",
        "Dec-19|Jan-20|Feb-20",
        "December 2019|JANUARY 2020|Feb 2020",
        "2019-12-01|2020-01-01|2020-02-01",
        "2019-12-31|2020-01-31|2020-02-29",
        "01/12/2019|01/01/2020|01/02/2020",
        "12/1/2019 0:00|1/1/2020 0:00|2/1/2020 0:00",
        "2019-12-01T00:00:00+02:00|2020-01-01T00:00:00+02:00|2020-02-01T00:00:00+02:00",
    ],
)
def test_months_are_known_in_any_spelling(read, periods):
    assert list(read(with_periods(periods))) == ["2019-12", "2020-01", "2020-02"]


@pytest.mark.parametrize(
    ("periods", "labels"),
    [
        ("2019-W52|2020w1", ["2019-W52", "2020-W01"]),
        ("2019-06-03|2019-06-17", ["2019-W23", "2019-W25"]),
        ("2019-06-09|2019-06-16", ["2019-W23", "2019-W24"]),
        ("12/06/2019|13/06/2019", ["2019-06-12", "2019-06-13"]),
        ("06/12/2019|06/13/2019", ["2019-06-12", "2019-06-13"]),
        ("2018-01-01|2019-01-01", ["2018", "2019"]),
    ],
)
def test_days_weeks_and_years_are_told_apart(read, periods, labels):
    assert list(read(with_periods(periods))) == labels


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        ("1,234|5.5", [1234, 5.5]),
        ("1.234|5,5", [1234, 5.5]),
        ("1.234|0.512", [1.234, 0.512]),
        ("1.234|2.345", [1.234, 2.345]),
        ("1\u202f234,5|1.234.567", [1234.5, 1234567]),
        ("0||NA|#N/A|nan", [0, None, None, None, None]),
    ],
)
def test_column_shows_its_decimal_mark_and_an_empty_value_is_no_zero(read, values, numbers):
    assert list(read(with_values(values)).values()) == numbers


def test_options_settle_what_a_file_does_not_show(read):
    text = "date;sp\n03/04/2020;1,234\n04/04/2020;987\n"
    options = {"period_column": "date", "value_column": "sp"}
    assert read(text, day_first=True, decimal_comma=False, **options) == {
        "2020-04-03": 1234,
        "2020-04-04": 987,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no rows"),
        ("month,value\n2019-06,1\n", "no column 'period' among month, value. Pass --period-column"),
        ("period,sp\n2019-06,1\n", "no column 'value' among period, sp. Pass --value-column"),
        ("period,value\n2019-06,0,25\n", "line 2: wrong number of fields"),
        ("period,value\n2019-06,1\n2019-06,2\n", "line 3: a second value for 2019-06"),
        (with_periods("2019-06|2019-07-03"), "line 3: '2019-07-03' is a day, but the first"),
        (with_periods("03/04/2020|04/04/2020"), "line 2: .* could be 3 April or 4 March"),
        (with_periods("Jun-10|Jun-11"), "line 2: 'Jun-10' could be a day or a month"),
        (with_periods("2019-12|2019-13"), "line 3: '2019-13' is not a period"),
        (with_periods("2019-W53"), "is not a period"),
        (with_periods("9999-12"), "is not a period"),
        (with_periods("|2019"), "line 2: '' is not a period"),
        (with_periods("1|2"), "is not a period"),
        (with_values("987|1,234"), "line 3: '1,234' could be 1234 or 1.234"),
        (with_values("0.5|0,5"), "line 3: '0,5' is not a number"),
        (with_values("1|high"), "line 3: 'high' is not a number"),
        (with_values("1e999"), "is not a number"),
        (with_values("1" * 1000), "too long"),
        pytest.param(with_periods("2019|" * MAX_ROWS + "2019"), "over 20,000 rows", id="huge"),
    ],
)
def test_bad_or_ambiguous_table_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@given(
    st.sampled_from([Grain.DAY, Grain.WEEK, Grain.MONTH, Grain.YEAR]),
    st.dates(date(1900, 1, 1), date(2100, 1, 1)),
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8),
)
def test_labels_and_floats_read_back_as_written(read, grain, day, values):
    written = {}
    for value in values:
        period = Period.containing(grain, day)
        written[period.label], day = value, period.last + timedelta(1)
    assert read("period,value\n" + "".join(f"{p},{v}\n" for p, v in written.items())) == written
