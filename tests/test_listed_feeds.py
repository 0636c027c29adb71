import json
import tomllib
from pathlib import Path

import pytest
import tomli_w

from polarwatch.ingest.feeds.jetstream import can_take_sides
from polarwatch.records import InputError
from polarwatch.storage.studies import provenance
from polarwatch.study import Study, load_study

URL = "http://127.0.0.1:1/feed?key=opensesame"
RSS = {"kind": "rss", "source": "CNN", "url": URL}


@pytest.fixture
def listing(tmp_path):
    def listing(*feeds):
        (path := tmp_path / "study.toml").write_text(
            tomli_w.dumps(load_study().to_dict() | {"feeds": list(feeds)})
        )
        return load_study(path)

    return listing


def test_feeds_change_no_series_and_a_study_without_them_keeps_its_digest(listing):
    subject = "police", "broadcast", "cnn"
    assert listing(RSS).series(*subject) == load_study().series(*subject)
    assert "feeds" not in load_study().model_dump()
    assert provenance(listing(RSS)) != provenance(listing(RSS | {"url": URL + "2"}))


def test_an_address_is_kept_in_the_stored_study_and_its_file_and_shown_nowhere_else(listing):
    study = listing(RSS, {"kind": "x"})
    assert Study.model_validate_json(study.model_dump_json()) == study
    assert Study.model_validate(tomllib.loads(tomli_w.dumps(study.to_dict()))) == study
    assert study.watching("tariffs").feeds[0].url == URL
    shown = json.dumps(study.model_dump(), default=sorted) + repr(study) + study.feeds[0].name
    assert "opensesame" not in shown


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ([{"kind": "rss", "url": URL}], "feeds.0: a feed of the kind rss needs a source"),
        ([RSS | {"url": "file:///opensesame"}], "must look like https://"),
        ([RSS | {"show": "News"}], "takes no show"),
        ([{"kind": "x", "url": URL}], "takes no url"),
        ([RSS | {"kind": "atom"}], "'rss', 'stream'"),
        ([RSS, RSS], "the feed rss:cnn:[0-9a-f]{6} is listed twice"),
        ([RSS | {"source": str(n)} for n in range(41)], "at most 40"),
    ],
)
def test_a_mistake_is_named_without_the_address(listing, feeds, message):
    with pytest.raises(InputError, match=message) as raised:
        listing(*feeds)
    assert "opensesame" not in str(raised.value)


def test_every_feed_of_the_example_is_on_a_side_and_needs_no_account():
    study = load_study(Path(__file__).parents[1] / "examples/no-account.toml")
    assert {feed.kind for feed in study.feeds} == {"rss", "bluesky", "third-eye"}
    sources = {source for side in study.sides_in("web_news").values() for source in side.sources}
    assert {feed.source for feed in study.feeds if feed.kind == "rss"} == sources
    assert can_take_sides(study)
    assert study.sides_in("chyron")
