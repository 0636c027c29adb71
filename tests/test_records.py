import json
from datetime import UTC, datetime

import pytest
from harness import record
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.records import BadRecord, Record

GOOD = {"id": 7, "time": "2019-06-03T12:00:00Z", "medium": "Social", "source": " CNN", "text": "a"}


def decode(**fields):
    return Record.decode(json.dumps(GOOD | fields).encode())


@pytest.mark.parametrize(
    "time", ["2019-06-03T08:00:00-04:00", "2019-06-03 12:00", "2019-06-03t12:00:00.000z"]
)
def test_spellings_of_a_record_give_the_same_record(time):
    found = decode(time=time, show="", url=None, unknown=[1])
    assert found == record("a", id="7", medium="social")
    assert found.time.tzinfo is UTC


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"time": 1559563200}, "time: 1559563200 is not ISO 8601"),
        ({"time": "0001-01-01T00:00:00+05:00"}, "is before 1900"),
        ({"time": "9999-12-31T23:00:00-05:00"}, "is in the future"),
        ({"id": 1.2e18}, "id: Input should be a valid string"),
        ({"id": "x" * 300}, "id: .* at most"),
        ({"text": None, "source": ""}, "no source; no text"),
    ],
)
def test_bad_record_names_its_fault(fields, reason):
    with pytest.raises(BadRecord, match=reason):
        decode(**fields)


def test_deletion_needs_only_to_name_its_record():
    found = Record.decode(b'{"id": "7", "medium": "social", "source": "cnn", "deleted": true}')
    assert (found.key, found.deleted) == (("social", "cnn", "7"), True)


def test_unit_is_the_shows_day_or_the_account_or_the_url_or_the_hour():
    def same_unit(hours, **fields):
        later = datetime(2019, 6, 3 + hours // 24, 12 + hours % 24, 30, tzinfo=UTC)
        return record(**fields).unit == record(time=later, **fields).unit

    assert [same_unit(hours, show="Wolf") for hours in (5, 24)] == [True, False]
    assert same_unit(24, account="bob")
    assert same_unit(24, url="https://example.org/a")
    assert [same_unit(hours) for hours in (0, 1)] == [True, False]


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()), st.lists
)


@given(st.dictionaries(st.sampled_from(list(Record.model_fields)), values, max_size=2))
def test_any_object_is_rejected_or_survives_a_round_trip(fields):
    try:
        found = decode(**fields)
    except BadRecord:
        return
    assert Record.decode(found.encode()) == found
    assert b"\\u0000" not in found.encode()
