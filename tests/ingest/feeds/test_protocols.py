import re
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from loopback import Answer, http_service

from polarwatch.ingest.feeds.backoff import Dropped, Fault, refused
from polarwatch.ingest.feeds.jetstream import Jetstream, can_take_sides
from polarwatch.ingest.feeds.third_eye import MAX_RESPONSE_BYTES, ThirdEye
from polarwatch.ingest.feeds.x import FilteredStream
from polarwatch.ingest.feeds.x_rules import rules_for
from polarwatch.records import InputError, Record
from polarwatch.services.loopback import free_port
from polarwatch.study import Study, load_study


def study(keywords, **sides):
    return Study.model_validate({"topics": {"all": keywords}, "sides": {"social": sides}})


@pytest.mark.parametrize(
    ("fault", "waits"),
    [
        (Fault.NETWORK, [0.25, 0.5, 0.75, 16]),
        (Fault.HTTP, [5, 10, 20, 320]),
        (Fault.RATE_LIMIT, [60, 120, 240, 960]),
    ],
)
def test_backoff_is_the_one_that_x_publishes(fault, waits):
    assert [Dropped("", fault).wait_s(count) for count in (1, 2, 3, 10**6)] == waits


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after": "5"}, 60),
        ({"retry-after": "9" * 400}, 3600),
        ({"retry-after": "soon"}, 60),
        ({"retry-after": "Thu, 01 Jan 1970 00:10:00 GMT"}, 500),
        ({"x-rate-limit-remaining": "0", "x-rate-limit-reset": "800"}, 700),
        ({"x-rate-limit-remaining": "7", "x-rate-limit-reset": "800"}, 60),
    ],
)
def test_service_may_ask_for_a_longer_wait(headers, wait, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 100)
    assert refused(429, headers).wait_s(1) == wait


def test_service_that_is_not_listening_is_worth_another_try():
    address = f"127.0.0.1:{free_port()}"
    for feed in (
        Jetstream(f"ws://{address}"),
        ThirdEye(f"http://{address}"),
        FilteredStream("token", load_study(), "ours", f"http://{address}"),
    ):
        with pytest.raises(Dropped, match="Connect"):
            next(feed.read(None))


@pytest.mark.slow
def test_third_eye_refuses_an_endless_answer():
    with (
        http_service(Answer([b"x" * (MAX_RESPONSE_BYTES + 1)], "silent")) as service,
        pytest.raises(Dropped, match="an answer of over"),
    ):
        next(ThirdEye(service.url).read(None))


def test_x_does_not_count_time_asleep_as_covered():
    times = (datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=h) for h in (0, 0, 8))
    with http_service(Answer([b"\r\n"])) as service, pytest.raises(Dropped, match="held up"):
        next(
            FilteredStream("token", load_study(), "ours", service.url, clock=times.__next__).read(
                None
            )
        )


@pytest.mark.parametrize(
    ("token", "url", "advice"),
    [
        ("", "https://127.0.0.1", "Set POLARWATCH_X_TOKEN"),
        ("Bearer s3cret\n", "https://127.0.0.1", "Set POLARWATCH_X_TOKEN"),
        ("s3cret", "http://example.invalid", "only over https"),  # refused before any connection
    ],
)
def test_x_token_is_checked_and_not_quoted(token, url, advice):
    with pytest.raises(InputError, match=advice) as refusal:
        FilteredStream(token, load_study(), "ours", url)
    assert "s3cret" not in str(refusal.value)


def test_rules_ask_for_the_keywords_on_each_side_and_quote_them():
    sides = {"a": {"audience_of": ["@CNN", "did:plc:cnn"]}, "b": {"accounts": ["AOC", "x) OR (y"]}}
    words = '("a  or  b" OR "health care" OR "healthcare" OR #healthcare)'
    assert rules_for(study(["Health Care", 'a" OR "b'], **sides)) == [
        f"{words} (@cnn OR to:cnn) -is:retweet lang:en",
        f"{words} (from:aoc) lang:en",
    ]
    assert rules_for(load_study(keywords=["ice"], sides=["twitter", "bluesky"])) == [
        '("ice" OR #ice) lang:en'
    ]
    with pytest.raises(InputError, match="no X post on a side"):
        rules_for(load_study(sides=["cnn", "foxnews"]))


def test_large_study_is_split_into_rules_that_miss_no_pair():
    keywords, accounts = [f"word{n}" for n in range(60)], [f"user{n}" for n in range(200)]
    rules = rules_for(study(keywords, a={"accounts": accounts[:99]}, b={"accounts": accounts[99:]}))
    assert max(map(len, rules)) <= 1024
    assert {
        (word, user)
        for rule in rules
        for word in re.findall(r'"(\w+)"', rule)
        for user in re.findall(r"from:(\w+)", rule)
    } == {(word, user) for word in keywords for user in accounts}


def test_bluesky_sides_need_dids():
    assert not can_take_sides(load_study())
    assert can_take_sides(study(["a"], a={"audience_of": ["did:plc:x"]}, b={"accounts": ["y"]}))


def test_rules_ask_for_the_hashtag_of_a_keyword_with_a_hyphen():
    [rule] = rules_for(study(["covid-19"], a={"accounts": ["a"]}, b={"accounts": ["b"]}))
    assert rule == '("covid-19" OR "covid19" OR #covid19) (from:a OR from:b) lang:en'


def test_x_rules_follow_the_study_on_one_connection_even_past_a_failure(monkeypatch, caplog):
    for name in ("STUDY_CHECK_S", "RENEWAL_RETRY_S"):
        monkeypatch.setattr(f"polarwatch.ingest.feeds.x.{name}", 0)
    sides = {"a": {"accounts": ["aoc"]}, "b": {"accounts": ["gop"]}}
    first, wider = study(["ice"], **sides), study(["ice", "tax"], **sides)
    stored = iter([first, load_study(sides=["cnn", "foxnews"]), wider, wider])
    post = b'{"data": {"id": "%d", "text": "ice", "created_at": "2020-01-01T00:00:00Z"}}\r\n'
    with http_service(Answer([post % number for number in (1, 2, 3, 4)], "silent")) as service:
        feed = FilteredStream("token", first, "ours", service.url, stored_study=stored.__next__)
        records = (event for event in feed.read(None) if isinstance(event, Record))
        seen = [
            (one.id, one.filtered, [rule["value"] for rule in service.rules])
            for one in islice(records, 4)
        ]
    old, new = (
        [f"({words}) (from:aoc OR from:gop) lang:en"]
        for words in ('"ice" OR #ice', '"ice" OR "tax" OR #ice OR #tax')
    )
    assert seen == [("1", True, old), ("2", True, old), ("3", True, old), ("4", True, new)]
    assert len(service.queries) == 1
    assert "do not fit the changed study yet: The study puts no X post" in caplog.text


def test_x_is_asked_for_the_mentions_of_a_numbered_account_by_its_username(caplog):
    numbered = study(["ice"], a={"audience_of": ["759251", "404"]}, b={"accounts": ["12"]})
    with http_service(Answer([b"\r\n"])) as service:
        service.usernames = {"759251": "CNN"}
        next(FilteredStream("token", numbered, "ours", service.url).read(None))
    assert [rule["value"] for rule in service.rules] == [
        '("ice" OR #ice) (@cnn OR to:404 OR to:759251) -is:retweet lang:en',
        '("ice" OR #ice) (from:12) lang:en',
    ]
    assert "no account with the number 404" in caplog.text


@pytest.mark.slow
def test_x_is_asked_by_the_new_field_names_if_it_refuses_the_old_and_still_replays():
    cursor = datetime.now(UTC).isoformat()
    with http_service(*[Answer(status=400)] * 2, Answer([b"\r\n"])) as service:
        feed = FilteredStream("token", load_study(), "ours", service.url)
        for _ in range(2):
            with pytest.raises(Dropped):
                next(feed.read(cursor))
        next(feed.read(cursor))

        service.script = [Answer([b"no such plan"], status=400)]
        with pytest.raises(InputError, match="no such plan"):
            next(feed.read(None))
    old, _, new, _ = service.queries
    assert {"note_tweet", "lang"} <= set(old["tweet.fields"].split(","))
    assert {"note_post", "lang"} <= set(new["post.fields"].split(","))
    assert "referenced_posts" in new["expansions"].split(",")
    assert "tweet" not in str(new)
    assert "backfill_minutes" in new
