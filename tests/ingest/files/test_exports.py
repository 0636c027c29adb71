"""Tables and JSON from other tools. The files in tests/cases stand for kinds once misread."""

import csv
import io
import json
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.ingest.cleaning import without_html
from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.ingest.files.times import zone_option
from polarwatch.ingest.matching import Matcher
from polarwatch.records import InputError
from polarwatch.study import load_study

CASES = Path(__file__).parents[2] / "cases"
MATCHER = Matcher(load_study())
TIME = datetime(2020, 3, 25, 21, 5, tzinfo=UTC)
NOON = datetime(2021, 9, 20, 12, tzinfo=UTC)
TWEET = "1440000000000000008"


def case(name, **options):
    return list(read_files([CASES / name], ReadOptions(**options)))


def sides(records):
    return [MATCHER.study.sides_of(record) for record in records]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read(name, content, **options):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_files([folder / name], ReadOptions(**options)))

    return read


def table(*rows):
    writer = csv.DictWriter(file := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


@pytest.mark.parametrize("source", ["twitter", None])
def test_twarc_table_has_its_line_breaks_and_no_app_for_a_source(source):
    escaped = case("escaped-newlines.csv", source=source)
    assert [len(MATCHER.mentions(one)) for one in escaped] == [2, 1]
    posts = case("client-as-source.csv", source=source)
    assert [(one.medium, one.source) for one in posts] == [("social", "twitter")] * 2
    assert sides(posts) == [["cnn"], ["foxnews"]]


def test_retweet_in_a_table_does_not_address_its_author():
    assert sides(case("retweet-in-table.csv", source="twitter")) == [[], ["foxnews"]]


def test_twint_table_has_its_addressees_and_zone():
    posts = case("twint-addressees.csv", source="twitter")
    assert sides(posts) == [["cnn"], [], ["foxnews"]]
    assert {one.time for one in posts} == {datetime(2021, 3, 31, 21, tzinfo=UTC)}


@given(
    st.lists(st.sampled_from(["@CNN", "@FoxNews", "police", "\n", "é", '"a,b"']), max_size=6),
    st.sampled_from(["", "RT @CNN: "]),
    st.sampled_from([None, "CNN"]),
    st.sampled_from([[TWEET], ["1440000000000000001", TWEET]]),
    st.sampled_from(["Twitter for iPhone", "SocialFlow"]),
)
def test_tweet_in_a_twarc_table_is_the_tweet_in_json(read, words, mark, parent, versions, app):
    text = mark + " ".join(["so", *words, "on"])
    named = [word for word in f"{mark[:-2]} {text[len(mark) :]}".split() if word[0] == "@"]
    tweet = {"id": TWEET, "created_at": "2021-09-20T12:00:00.000Z", "author_id": "11"}
    tweet |= {"source": app, "lang": "en", "in_reply_to_user_id": parent and "759251"}
    nested = {
        "text": text,
        "author": {"username": "al"},
        "in_reply_to_user": {"username": parent},
        "entities": {"mentions": [{"username": name[1:]} for name in named]},
        "edit_history_tweet_ids": versions,
    }
    flat = {
        "text": text.replace("\n", "\\n"),
        "author.username": "al",
        "in_reply_to_username": parent,
        "entities.mentions": json.dumps(named) if named else "",
        "edit_history_tweet_ids": json.dumps(versions),
    }
    [expected] = read("a.json", tweet | nested)
    assert (expected.id, expected.source) == (versions[0], "twitter")
    assert read("a.csv", table(tweet | flat)) == [expected]


def test_4cat_and_snscrape_give_the_same_tweet(read):
    text = "@CNN police pay"
    fourcat = {"id": TWEET, "timestamp": "2021-09-20 12:00:00", "body": text, "author": "al"}
    fourcat |= {
        "source": "Buffer",
        "is_quote_tweet": "no",
        "replied_user": "CNN",
        "mentions": "CNN",
    }
    snscrape = {"id": int(TWEET), "date": "2021-09-20T12:00:00+00:00", "rawContent": text}
    snscrape |= {"user": {"username": "al"}, "inReplyToUser": {"username": "CNN"}}
    snscrape |= {"source": '<a href="https://a.example">Buffer</a>', "retweetedTweet": None}
    snscrape |= {"mentionedUsers": [{"username": "CNN", "displayname": "FoxNews"}]}
    [post] = read("a.csv", table(fourcat))
    assert (post.key, post.time) == (("social", "twitter", TWEET), NOON)
    assert (post.account, post.reply_to, post.mentions) == ("al", "CNN", ("CNN",))
    assert read("a.jsonl", snscrape) == [post]


def test_tweets_id_written_as_a_decimal_is_the_same_id(read):
    row = {"id": f"{TWEET}.0", "created_at": NOON, "text": "a"}
    assert read("a.csv", table(row), source="twitter")[0].id == TWEET


def test_deletion_needs_only_an_id_and_a_source(read):
    deletion = {"id": TWEET, "deleted": True}
    assert read("a.json", deletion)[0].reason == "no source. Pass --source."
    assert read("a.json", deletion, source="twitter")[0].key == ("social", "twitter", TWEET)


def test_reply_to_a_deleted_tweet_takes_the_name_from_its_text(read):
    row = {"id": TWEET, "created_at": NOON, "text": "@bo no", "in_reply_to_username": ""}
    [post] = read("a.csv", table(row | {"in_reply_to_user_id": 12}), source="twitter")
    assert (post.reply_to, MATCHER.clean(post).text) == ("bo", "no")


def test_own_label_in_a_table_of_tweets_stays_its_source(read):
    row = {"id": TWEET, "created_at": NOON, "text": "a", "source": "left", "retweet_count": 1}
    assert read("a.csv", table(row))[0].source == "left"
    chosen = {"columns": {"source": "source"}}
    assert read("a.csv", table(row | {"entities.mentions": ""}), **chosen)[0].source == "left"


@pytest.mark.parametrize("name", ["tweets.js", "tweets-prefix-removed.json", "zeeschuimer.ndjson"])
def test_tweet_from_an_archive_or_the_website_is_read(name):
    [post] = case(name)
    assert (post.id, post.time, post.text) == (TWEET, NOON, "@CNN police pay is low")
    assert sides([post]) == [["cnn"]]


def test_retweet_from_the_website_has_the_whole_text_of_its_original(read):
    page = json.loads((CASES / "zeeschuimer.ndjson").read_text())
    note = {"note_tweet_results": {"result": {"text": "@CNN police pay is low, and more"}}}
    original = {"tweet": page["data"] | {"note_tweet": note}}
    legacy = {"full_text": "RT @FoxNews: @CNN…", "retweeted_status_result": {"result": original}}
    user = {"user_results": {"result": {"core": {"screen_name": "bo"}}}}
    [post] = read("a.ndjson", {"data": {"rest_id": TWEET, "core": user, "legacy": legacy}})
    assert (post.account, post.text, post.mentions) == (
        "bo",
        "@CNN police pay is low, and more",
        ("CNN",),
    )


def test_bluesky_search_and_feed_give_jetstreams_id_and_the_servers_time(read):
    [post] = case("bluesky-search.json")
    assert post.key == ("social", "bluesky", "did:plc:aaaa/k1")
    assert (post.time.second, post.text) == (1, "Police pay is low.")
    [view] = json.loads((CASES / "bluesky-search.json").read_text())["posts"]
    assert read("a.json", {"feed": [{"post": view}]}) == read("a.jsonl", view) == [post]


def test_compliance_result_is_a_deletion():
    [deletion] = case("compliance-deletion.jsonl")
    assert (deletion.key, deletion.deleted) == (("social", "twitter", TWEET), True)


@pytest.mark.parametrize("name", ["reddit.ndjson", "reddit.ndjson.zst"])
def test_column_options_apply_to_json(name):
    columns = {"time": "created_utc", "text": "body", "source": "subreddit"}
    left, right = case(name, medium="social", columns=columns)
    assert (left.key, left.time) == (("social", "town_left", "abc1234"), NOON)
    assert (right.account, right.time.minute, right.text) == ("reader_b", 1, "Police pay is high.")


ROWS = [
    {"id": 7, "created_at": "03/04/2020 09:00", "source": "CNNW", "text": "a"},
    {"id": 8, "created_at": "25/04/2020 09:00", "source": "pbs", "text": "b"},
]


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        "\n".join(map(json.dumps, ROWS)),
        {"meta": {"count": 2}, "data": ROWS},
        {"response": {"tags": [{"a": 1}] * 3, "docs": ROWS}},
        {"columns": list(ROWS[0]), "index": [0, 1], "data": [list(row.values()) for row in ROWS]},
        {name: {"0": ROWS[0][name], "1": ROWS[1][name]} for name in ROWS[0]},
        {"0": ROWS[0], "1": ROWS[1]},
        {"x": ROWS[0], "y": ROWS[1]},
    ],
)
def test_json_in_any_layout_is_read_as_its_table_is(read, content):
    zone = ZoneInfo("Europe/Paris")
    records = read("a.json", content, timezone=zone)
    assert [one.source for one in records] == ["cnn", "pbs"]
    assert records[0].time == datetime(2020, 4, 3, 7, tzinfo=UTC)
    assert records == read("a.csv", table(*ROWS), timezone=zone)


def test_dotted_path_picks_a_nested_value_and_a_mistyped_one_is_named(read):
    item = {"at": {"utc": 1585170300}, "text": "no", "doc": {"words": "yes", "by": {"name": "al"}}}
    columns = {"time": "at.utc", "text": "doc.words", "account": "doc.by.name"}
    [record] = read("a.json", item, source="x", columns=columns)
    assert (record.time, record.text, record.account) == (TIME, "yes", "al")
    with pytest.raises(InputError, match=r"no object has 'doc\.name'"):
        read("a.json", item, source="x", columns=columns | {"account": "doc.name"})


def test_created_at_does_not_make_a_tweet(read):
    item = {"id": 5, "created_at": "2020-03-25T21:05:00Z", "text": "a"}
    assert read("a.json", item | {"id": TWEET, "source": "cnn"})[0].key == (
        "broadcast",
        "cnn",
        TWEET,
    )
    assert read("a.json", item | {"id": TWEET}, source="forum")[0].source == "forum"
    assert "--source" in read("a.json", item)[0].reason
    assert read("a.json", item | {"id": TWEET})[0].source == "twitter"


def test_options_meant_for_a_table_leave_records_and_tweets_alone(read):
    record = {"id": "1", "time": "2020-03-25", "medium": "web", "source": "CNNW", "text": "a"}
    columns = {"time": "When", "text": "full_text", "source": ""}
    assert read("a.json", record, source="twitter", columns=columns)[0].key == ("web", "cnnw", "1")
    assert case("tweets.js", columns=columns) == case("tweets.js")
    assert read("a.json", record | {"body": "b"}, columns={"text": "body"})[0].text == "b"


def test_mastodon_posts_lose_their_html(read):
    [post] = case("mastodon-html.csv", source="twitter")
    assert MATCHER.clean(post).text == "Talks on #ClimateChange start today. Read first."
    status = {"id": "111", "created_at": "2023-09-14T10:00:00Z", "text": None, "content": ""}
    status |= {"account": {"acct": "al@a.example"}, "reblog": {"content": "<p>a</p><p>b</p>"}}
    [boost] = read("a.json", [status], source="mastodon", medium="social")
    assert (boost.account, MATCHER.clean(boost).text) == ("al@a.example", "a b")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('<div class="a">one</div><ul><li>t<b>w</b>o</li></ul>', "one two"),
        ("one<script>if (a<b) police()</script><!-- police --><style>p {}</style>two", "one two"),
        ('one<img alt="a > b"\nsrc=x.png/>two', "one two"),
        (
            "1 < 2 and <a or b> <police> &lt;div&gt; <3",
            "1 < 2 and <a or b> <police> &lt;div&gt; <3",
        ),
        ("a <script> tag stays", "a <script> tag stays"),
    ],
)
def test_only_html_is_removed(text, words):
    assert " ".join(without_html(text).split()) == words


def test_channel_under_its_common_name_is_compared_with_another():
    matcher = Matcher(load_study(keywords="police", sides="CNN,Fox News"))
    found = [one.series for row in case("fox-news-by-name.csv") for one in matcher.mentions(row)]
    assert [(one.medium, one.side) for one in found] == [
        ("broadcast", "cnn"),
        ("broadcast", "fox news"),
    ] * 4


def test_archive_identifier_gives_channel_medium_and_time():
    [record] = case("archive-programmes.csv")
    assert (record.source, record.medium, record.show) == ("foxnews", "broadcast", "Money Desk")
    assert record.time == datetime(2013, 9, 14, 15, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("date", "clock", "zone"),
    [
        ("2020-03-25", "5:05 PM ET", ""),
        ("March 25 2020", "4:05 p.m. Central Time", ""),
        ("3/25/2020", "14:05 (PT)", "Asia/Tokyo"),
        ("2020-03-25", "3:05 PM Central Standard Time", ""),
        ("2020-03-25", "17:05", "ET"),
        ("2020-03-25", "17:05", "US/Eastern"),
        ("2020-03-25", "15:05", "Mountain"),
        ("2020-03-26", "02:35", "+0530"),
        ("2020-03-25", "16:05", "UTC-5"),
        ("2020-03-25", "21:05", "NA"),
    ],
)
def test_zone_is_read_from_the_time_or_its_column(read, date, clock, zone):
    row = {"date": date, "time": clock, "time zone": zone, "text": "a"}
    assert read("a.csv", table(row), source="cnn")[0].time == TIME


def test_et_follows_daylight_saving_and_an_ambiguous_zone_needs_the_option(read):
    rows = "time,text\n2020-01-25 5 PM ET,a\n2020-01-25 16:00 CST,b"
    winter, refused = read("a.csv", rows, source="cnn")
    assert winter.time == datetime(2020, 1, 25, 22, tzinfo=UTC)
    assert "--timezone that uses it, such as America/Chicago" in refused.reason
    assert read("a.csv", rows, source="cnn", timezone=zone_option("CT"))[1].time == winter.time


def test_row_without_an_id_keeps_the_one_that_the_first_release_gave(read):
    row = {"time": "2020-03-25 21:05", "username": "al", "text": "RT @CNN: a\\nb"}
    row |= {"replied_user": "bo", "link": "https://a.example", "timezone": "UTC"}
    assert read("a.csv", table(row), source="twitter")[0].id == "20200325T210500-8bbe519cd5a84542"


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.csv", "n,text\nfirst,a", "None holds a full date"),
        ("a.csv", json.dumps(ROWS), "holds JSON"),
        ("a.csv", b"\x1f\x8b\x08\x00\xff", "Add .gz"),
        ("a.csv", b"PK\x03\x04\xff", "name it .xlsx"),
        ("a.csv.bz2", b"BZh", "unpack it first"),
        ("a.xls", b"", "Save it as CSV or XLSX"),
        ("a_meta.xml", "<metadata/>", "holds no captions"),
    ],
)
def test_no_option_is_advised_where_none_would_work(read, name, content, advice):
    with pytest.raises(InputError, match=advice) as raised:
        read(name, content)
    assert "--" not in str(raised.value).partition(name)[2]


def test_object_without_a_time_is_advised_only_what_it_has(read):
    [dated] = read("a.json", {"at": {"day": "2020-03-25"}, "text": "a"})
    assert dated.reason == "no column for the time among text, at.day. Pass --time-column."
    assert "--" not in read("a.json", {"text": "a", "n": 1})[0].reason


@pytest.mark.parametrize(
    ("times", "options", "expected"),
    [
        ({"Date": "2020-01-15", "Time (ET)": "17:05"}, {}, "2020-01-15T22:05"),
        ({"Date (ET)": "2020-07-15", "Time (ET)": "5:05 PM"}, {}, "2020-07-15T21:05"),
        ({"timestamp_est": "2020-07-15 17:05"}, {}, "2020-07-15T21:05"),
        ({"Date (Pacific)": "2020-07-15 17:05"}, {}, "2020-07-16T00:05"),
        ({"Aired ET": "2020-01-15 17:05"}, {"columns": {"time": "Aired ET"}}, "2020-01-15T22:05"),
        ({"time_et": "2020-01-15 17:05Z"}, {}, "2020-01-15T17:05"),
        ({"time_et": "12:05", "created_at": "2020-01-15 17:05"}, {}, "2020-01-15T17:05"),
        ({"time_cst": "2020-07-15 17:05"}, {"timezone": zone_option("+8")}, "2020-07-15T09:05"),
    ],
)
def test_zone_may_stand_in_the_name_of_the_times_column(read, times, options, expected):
    row = times | {"source": "cnn", "text": "police"}
    for name, content in ("a.csv", table(row)), ("a.json", [row]):
        [record] = read(name, content, **{"timezone": zone_option("UTC")} | options)
        assert record.time.isoformat() == f"{expected}:00+00:00"


def test_evening_slot_is_not_read_as_a_time_with_an_offset(read):
    [slot] = read("a.csv", table({"time": "2020-01-15 20:00-21:00", "text": "a"}), source="cnn")
    assert "not a full, valid date" in slot.reason


def test_reddit_listing_is_read_and_those_who_left_are_not_one_account(read):
    comments = [
        {"id": f"hb{n}", "author": author, "body": "police", "created_utc": NOON.timestamp()}
        for n, author in enumerate(["ann", "[deleted]"])
    ]
    children = [{"kind": "t1", "data": one} for one in comments]
    listing = {"kind": "Listing", "data": {"after": None, "children": children}}
    records = read("a.json", listing, medium="social", source="reddit")
    assert [(one.id, one.time, one.account) for one in records] == [
        ("hb0", NOON, "ann"),
        ("hb1", NOON, None),
    ]


def test_reddit_submission_asks_for_its_text_and_is_no_page_of_awards(read):
    post = {"title": "police", "created_utc": 1632139200, "all_awardings": [{"name": "Gold"}]}
    [rejected] = read("a.json", post, source="reddit")
    assert rejected.reason.endswith("Pass --text-column.")
