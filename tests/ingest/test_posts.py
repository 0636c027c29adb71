from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.ingest.chyrons import chyron_record
from polarwatch.ingest.matching import Matcher
from polarwatch.ingest.posts import bluesky_records, twitter_records
from polarwatch.records import BadRecord, Record, Rejected
from polarwatch.study import Study

TIME = datetime(2020, 6, 1, 21, tzinfo=UTC)
V1 = {"id_str": "9", "created_at": "Mon Jun 01 23:00:00 +0200 2020", "user": {"screen_name": "al"}}
V2 = {"id": "9", "created_at": "2020-06-01T21:00:00.000Z", "author_id": "1"}
USERS = [{"id": "1", "username": "al"}, {"id": "2", "username": "CNN"}]
POST = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": "k"}


def tweet(message):
    [record] = twitter_records(message, "here")
    return record


def test_every_form_of_a_long_reply_gives_the_same_record():
    short, whole = "@CNN cut…", "@CNN whole"
    v2 = V2 | {"text": short, "note_tweet": {"text": whole}, "in_reply_to_user_id": "2"}
    v1 = V1 | {"text": short, "in_reply_to_screen_name": "CNN", "in_reply_to_user_id_str": "2"}
    v1["user"] = {"screen_name": "al", "id_str": "1"}
    forms = [
        v1 | {"extended_tweet": {"full_text": whole}},
        {"statuses": [v1 | {"full_text": whole}]},
        {"data": v2, "includes": {"users": USERS}},
        {"data": [v2], "includes": {"users": USERS}},
        v2 | {"author": USERS[0], "in_reply_to_user": USERS[1]},
    ]
    fields = {"id": "9", "time": TIME, "medium": "social", "source": "twitter", "text": whole}
    fields["account_numbers"] = (("al", "1"), ("CNN", "2"))
    expected = Record(**fields, account="al", reply_to="CNN", mentions=("CNN",))
    assert [tweet(form) for form in forms] == [expected] * len(forms)


def test_retweet_carries_its_original_and_does_not_address_its_author():
    cut = {"text": "RT @CNN: the who…"}
    original = {"id": "5", "text": "the whole of it"}
    reference = {"referenced_tweets": [{"type": "retweeted", "id": "5"}]}
    for message in (
        V1 | cut | {"retweeted_status": original},
        {"data": V2 | cut | reference, "includes": {"tweets": [original]}},
    ):
        record = tweet(message)
        assert (record.id, record.text, record.mentions) == ("9", "the whole of it", ())
    assert tweet(V2 | cut | reference).mentions == ()


def test_study_may_name_an_account_by_its_number():
    sides = {"own": {"accounts": ["1"]}, "audience": {"audience_of": ["2"]}}
    study = Study.model_validate({"topics": {"all": ["police"]}, "sides": {"social": sides}})
    mention = {"entities": {"mentions": [{"username": "CNN", "id": "2"}]}}
    posts = [
        V2 | {"text": "the police"},
        V2 | {"text": "@CNN the police", "author_id": "3", "in_reply_to_user_id": "2"},
        V2 | {"text": "@CNN the police", "author_id": "3"} | mention,
    ]
    records = twitter_records({"data": posts, "includes": {"users": USERS}}, "here")
    found = [one for record in records for one in Matcher(study).mentions(record)]
    assert [one.series.side for one in found] == ["own", "audience", "audience"]
    assert {one.model_input.text for one in found} == {"the police"}
    assert [study.is_private(record) for record in records] == [False, True, True]


def test_edit_keeps_its_first_id():
    assert tweet(V2 | {"text": "a", "edit_history_tweet_ids": ["7", "9"]}).id == "7"


def test_tweet_without_a_date_has_the_time_in_its_id():
    record = tweet({"data": {"id": "1377650090978992134", "text": "a"}})
    assert record.time.replace(microsecond=0) == datetime(2021, 4, 1, 15, 52, 31, tzinfo=UTC)


@pytest.mark.parametrize(
    "message",
    [
        {"delete": {"status": {"id": 9, "id_str": "9"}}},
        {"data": {"delete": {"tweet": {"id": "9"}}}},
    ],
)
def test_deleted_tweet_gives_a_deletion(message):
    assert (tweet(message).id, tweet(message).deleted) == ("9", True)


def test_bad_tweet_costs_its_page_nothing_and_notices_give_nothing():
    bad, good = twitter_records({"data": [V2, V2 | {"text": "a"}]}, "here")
    assert (bad, good.text) == (Rejected("here", "malformed post: no 'text'"), "a")
    assert twitter_records({"limit": {"track": 3}}, "here") == []


def both_versions(commit):
    v1 = {"did": "did:plc:al", "time_us": 1591045200000000, "kind": "commit", "commit": commit}
    v2 = {"payload": {"did": "did:plc:al", "time": "2020-06-01T21:00:00Z", **commit}}
    [one], [other] = bluesky_records(v1, "here"), bluesky_records(v2, "here")
    assert one == other
    return one


def test_bluesky_post_has_the_servers_time_and_dids_and_loses_its_handles():
    mention = {"$type": "app.bsky.richtext.facet#mention", "did": "did:plc:cnn"}
    post = {
        "text": "é @cnn.com police",
        "createdAt": "2011-01-01T00:00:00Z",
        "reply": {"parent": {"uri": "at://did:plc:fox/app.bsky.feed.post/j"}},
        "facets": [{"index": {"byteStart": 3, "byteEnd": 11}, "features": [mention]}],
    }
    record = both_versions(POST | {"record": post})
    assert (record.id, record.time, record.text) == ("did:plc:al/k", TIME, "é  police")
    assert (record.reply_to, record.mentions) == ("did:plc:fox", ("did:plc:cnn",))


def test_bluesky_deletion_names_its_post():
    record = both_versions(POST | {"operation": "delete"})
    assert (record.id, record.source, record.deleted) == ("did:plc:al/k", "bluesky", True)


KEYS = [*V1, *V2, *POST, "data", "includes", "users", "text", "delete", "entities", "commit"]
JSON = st.recursive(
    st.sampled_from([None, 1, 1e400, "", "9", *V2.values(), *POST.values()]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=8,
)


@given(JSON)
def test_any_json_gives_records_or_rejections(message):
    items = twitter_records(message, "here") + bluesky_records(message, "here")
    assert all(isinstance(item, Record | Rejected) for item in items)


def test_third_eye_row_is_a_chyron_of_its_show():
    row = ["2020-06-01 21:00:00", "FOXNEWSW", "8", "FOXNEWSW_20200601_210000_The_Five/start/0", "A"]
    record = chyron_record(row)
    assert (record.medium, record.source, record.show) == ("chyron", "foxnews", "The Five")
    assert record.id == chyron_record(["2020-06-01T21:00Z", *row[1:]]).id
    assert record.id != chyron_record([*row[:4], "B"]).id
    with pytest.raises(BadRecord, match="fields"):
        chyron_record(["<html>"])


def test_long_post_is_whole_under_the_new_field_names_of_x():
    original = {"id": "7", "text": "cut…", "note_post": {"text": "all of the long post"}}
    repost = {"id": "8", "text": "RT @a: cut…", "created_at": "2024-01-01T00:00:00Z", "lang": "en"}
    repost["referenced_posts"] = [{"type": "retweeted", "id": "7"}]
    [read] = twitter_records({"data": repost, "includes": {"posts": [original]}}, "here")
    assert (read.text, read.lang) == ("all of the long post", "en")
