"""A channel's other names, wherever a source is compared with a study."""

from datetime import UTC, datetime

import pytest
from harness import record
from pydantic import ValidationError

from polarwatch.storage.outages import Outage, affecting
from polarwatch.study import Study, load_study


def test_common_name_is_on_the_side_of_its_channel():
    study = load_study()
    assert study.sides_of(record(medium="broadcast", source="fox news")) == ["foxnews"]
    assert study.has_source("speech", "fox news")
    assert not study.has_source("speech", "fox business")


def test_two_names_of_a_channel_can_be_compared():
    study = load_study(sides="fox,foxnews")
    for source in ("fox", "foxnews"):
        assert study.sides_of(record(source=source)) == [source]
    assert study.sides_of(record(source="fnc")) == ["fox", "foxnews"]


def test_outage_counts_for_a_side_that_names_the_channel_otherwise():
    since, until = (datetime(2020, 1, day, tzinfo=UTC) for day in (1, 2))
    outages = [Outage(source, since, until) for source in ("foxnews", "msnbc", "npr", None)]
    sides = load_study(sides="Fox News,npr").sides_in("broadcast").values()
    assert [one.source for one in affecting(outages, sides)] == ["foxnews", "npr", None]


def test_stream_cannot_be_listed_under_both_its_code_and_its_source():
    feeds = [
        {"kind": "stream", "url": "https://example.com/a.m3u8", "source": source}
        for source in ("CNNW", "cnn")
    ]
    with pytest.raises(ValidationError, match="the feed stream:cnn is listed twice"):
        Study.model_validate(load_study().to_dict() | {"feeds": feeds})
