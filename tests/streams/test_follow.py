"""Network feeds from loopback servers, through real Kafka, with their state in a real database."""

import json
import logging
from collections import Counter
from datetime import UTC, datetime, timedelta

import lanes
import pytest
from kafka.admin import ConfigResource
from loopback import Answer, http_service, websocket_service

from polarwatch.ingest.feeds.captions import CaptionFile, Station
from polarwatch.ingest.feeds.jetstream import Jetstream
from polarwatch.ingest.feeds.third_eye import ThirdEye
from polarwatch.ingest.feeds.x import FilteredStream
from polarwatch.records import MAX_RECORD_BYTES, InputError
from polarwatch.storage.database import migrate
from polarwatch.streams.follow import follow_feed
from polarwatch.streams.kafka.topics import Lane
from polarwatch.study import Study

SILENCE_S = 1
TOKEN = "AAAA%2Bsecret"
SIDES = {"a": {"accounts": ["aoc"]}, "b": {"audience_of": ["cnn"]}}
STUDY = Study.model_validate({"topics": {"all": ["ice"]}, "sides": {"social": SIDES}})


class Stopped(Exception):
    pass


@pytest.fixture
def monitor(one_monitor):
    migrate(one_monitor.db)
    return one_monitor


def follow(feed, service, monitor):
    """Follow until the service has played its script. Returns the waits that were asked for."""
    waits = []

    def sleep(seconds):
        waits.append(seconds)
        if not service.script:
            raise Stopped

    with pytest.raises(Stopped):
        follow_feed(feed, monitor.broker, monitor.database_url, sleep=sleep, monotonic=lambda: 0)
    return waits


def delivered(monitor, lane=Lane.LIVE):
    """All that is in Kafka, as JSON objects."""
    return list(map(json.loads, lanes.delivered(monitor, lane)))


def past_outages(monitor):
    query = "SELECT since, until FROM polarwatch.outages WHERE until IS NOT NULL ORDER BY since"
    return [tuple(row) for row in monitor.query(query)]


def followed_before(monitor, feed, until):
    """As if a follow process had got so far, and died."""
    profile = feed.profile
    monitor.db.execute(
        "INSERT INTO feed_states (feed, medium, patience, longest_quiet, cursor, covered_until) "
        "VALUES (%s, %s, '1 minute', '1 minute', %s, %s)",
        [profile.name, profile.medium, until.isoformat(), until],
    )


def microseconds(time):
    return (time - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


def skeet(rkey, time, text="the police"):
    commit = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": rkey}
    event = {"did": "did:plc:al", "time_us": microseconds(time), "kind": "commit"}
    return json.dumps(event | {"commit": commit | {"record": {"text": text}}}).encode()


def tweet(number, time):
    fields = {"id": str(number), "created_at": time.isoformat(), "text": "@CNN police\u2028here"}
    return json.dumps({"data": fields}, ensure_ascii=False).encode() + b"\r\n"


def test_jetstream_loses_nothing_to_a_drop_a_429_silence_or_a_restart(monitor, data):
    lines = (data / "formats/bluesky/jetstream_v1.redacted.jsonl").read_bytes().splitlines()
    events = [json.loads(line) for line in lines]
    with websocket_service(
        Answer(lines[:50], "cut"),
        Answer(status=429),
        Answer(status=429, headers={"Retry-After": "300"}),
        Answer(status=502),
        Answer(lines[20:100], "silent"),
    ) as service:
        feed = Jetstream(service.url, SILENCE_S)
        assert follow(feed, service, monitor) == [1, 60, 300, 5, 1]
        service.script.append(Answer(lines[80:]))
        follow(feed, service, monitor)

    cursors = [query.get("cursor") for query in service.queries]
    fiftieth, hundredth = (str(events[n - 1]["time_us"] - 5_000_000) for n in (50, 100))
    assert cursors == [None, *[fiftieth] * 4, hundredth]
    assert service.queries[0] == {"wantedCollections": "app.bsky.feed.post"}
    posts = {
        (f"{event['did']}/{commit['rkey']}", commit["operation"] == "delete")
        for event in events
        if (commit := event.get("commit", {})).get("collection") == "app.bsky.feed.post"
    }
    records = delivered(monitor)
    assert {(one["id"], one.get("deleted", False)) for one in records} == posts
    assert len({json.dumps(one) for one in records}) == len(posts) == 18 < len(records)
    assert past_outages(monitor) == []


def test_outage_is_what_jetstream_did_not_replay(monitor):
    died = datetime.now(UTC) - timedelta(hours=40)
    kept_from = died + timedelta(hours=4)
    times = [kept_from + timedelta(seconds=s) for s in (0, 20, 40, 4000, 4010)]
    bad = [b"{", b"[]", skeet("big", times[0], "x" * MAX_RECORD_BYTES), b'{"time_us": 1e30}']
    posts = [skeet(str(n), time) for n, time in enumerate(times)]
    with websocket_service(Answer([*bad, *posts])) as service:
        feed = Jetstream(service.url)
        followed_before(monitor, feed, died)
        assert monitor.query("SELECT since, until FROM polarwatch.outages") == [(died, None)]
        follow(feed, service, monitor)
    assert past_outages(monitor) == [(died, kept_from), (times[2], times[3])]
    assert monitor.query("SELECT since FROM polarwatch.outages WHERE until IS NULL") == [
        (times[4],)  # the replay has not caught up
    ]
    assert len(delivered(monitor)) == 5
    reasons = monitor.query("SELECT split_part(reason, ':', 1) FROM polarwatch.rejects ORDER BY id")
    assert reasons == [("not JSON",), ("malformed post",), ("too large",)]


def test_cursor_stays_behind_a_record_that_kafka_refuses(monitor):
    with monitor.broker.admin() as admin:
        posts = monitor.broker.topic_for("social", Lane.LIVE)
        admin.alter_configs([ConfigResource("TOPIC", posts, {"max.message.bytes": "2000"})])
    first = datetime.now(UTC)
    later = [skeet("2", first + timedelta(0, 1), "x" * 5000), skeet("3", first + timedelta(0, 2))]
    with (
        websocket_service(Answer([skeet("1", first)]), Answer(later)) as service,
        pytest.raises(InputError, match="did not take a record"),
    ):
        follow(Jetstream(service.url), service, monitor)
    assert monitor.query("SELECT cursor FROM feed_states") == [(first.isoformat(),)]


def test_x_loses_nothing_to_a_drop_a_429_or_silence_and_keeps_other_rules(monitor, data, caplog):
    caplog.set_level(logging.DEBUG, "httpx")
    caplog.set_level(logging.DEBUG, "polarwatch")
    sample = data / "formats/twitter_v2/filtered_stream.redacted.jsonl"
    lines = [line + b"\r\n" for line in sample.read_bytes().splitlines()]
    goodbye = b'{"errors": [{"title": "operational-disconnect"}]}\r\n'
    with http_service(
        Answer([*lines[:2], b"\r\n", lines[2][:99]], "cut"),
        *[Answer(status=429)] * 2,
        *[Answer(status=503)] * 2,
        Answer([lines[1], lines[2][:99], lines[2][99:], lines[3]], "silent"),
        Answer([*lines[3:], goodbye], "silent"),
    ) as service:
        theirs = [{"id": str(n), "value": f"cats {n}", "tag": "pets"} for n in range(3)]
        kept = {"id": "8", "value": '("ice" OR #ice) (from:aoc) lang:en', "tag": "ours"}
        service.rules = [*theirs, {"id": "7", "value": "old", "tag": "ours"}, kept]
        feed = FilteredStream(TOKEN, STUDY, "ours", service.url, SILENCE_S)
        assert follow(feed, service, monitor) == [0.25, 60, 120, 5, 10, 0.5, 0.75]

    new = '("ice" OR #ice) (@cnn OR to:cnn) -is:retweet lang:en'
    assert service.rules == [*theirs, kept, {"id": new, "value": new, "tag": "ours"}]
    assert [query.get("backfill_minutes") for query in service.queries[:3]] == [None, "1", "1"]
    records = delivered(monitor)
    assert {one["id"] for one in records} == {json.loads(line)["data"]["id"] for line in lines}
    assert len({json.dumps(one) for one in records}) == 7 < len(records)
    assert all(one["filtered"] for one in records)
    assert past_outages(monitor) == monitor.query("SELECT * FROM polarwatch.rejects") == []
    assert service.tokens == {f"Bearer {TOKEN}"}
    assert "HTTP 429" in caplog.text
    assert "secret" not in caplog.text + repr(feed)


@pytest.mark.parametrize(("refusal", "replayed_minutes"), [([], 5), ([Answer(status=400)], 0)])
def test_outage_is_what_x_did_not_replay(monitor, refusal, replayed_minutes):
    now = datetime.now(UTC)
    died = now - timedelta(hours=1)
    bad = b'{"data": {"id": "1", "text": "a", "created_at": "Mon\\u0000"}}\r\n'
    with http_service(*refusal, Answer([bad, tweet(2, now), b"\r\n"])) as service:
        feed = FilteredStream(TOKEN, STUDY, "ours", service.url, clock=lambda: now)
        followed_before(monitor, feed, died)
        follow(feed, service, monitor)
    outages = monitor.query("SELECT since, until FROM polarwatch.outages")
    assert outages == [(died, now - timedelta(minutes=replayed_minutes))]
    assert [one["text"] for one in delivered(monitor)] == ["@CNN police\u2028here"]
    assert len(monitor.query("SELECT * FROM polarwatch.rejects")) == 1


def test_third_eye_loses_nothing_to_a_drop_a_429_or_a_page_of_html(monitor, data):
    sample = data / "formats/third_eye/third-eye-11_24_20.tsv"
    header, *rows = sample.read_bytes().splitlines(keepends=True)[:401]

    def time(row):
        return datetime.fromisoformat(row[:19].decode()).replace(tzinfo=UTC)

    with http_service(
        Answer([header, *rows[:100]]),
        Answer([header, *rows[50:150], rows[150][:-9]], "cut"),
        Answer(status=429, headers={"Retry-After": "90"}),
        Answer([b"<html>Come back later</html>"]),
        Answer([header], "silent"),
        Answer([header, *rows[50:300]]),
        Answer([header, b"\n", b"no\trow\n", *rows[200:]]),
    ) as service:
        now = time(rows[99]) + timedelta(hours=3)
        feed = ThirdEye(service.url, SILENCE_S, clock=lambda: now)
        followed_before(monitor, feed, time(rows[0]) - timedelta(days=3))
        assert follow(feed, service, monitor) == [60, 60, 90, 60, 60, 60, 60]

    assert [query["last"] for query in service.queries[:3]] == ["24", "4", "4"]
    records = delivered(monitor)
    texts = {(time(row), row.decode().split("\t")[4].strip()) for row in rows}
    assert {(datetime.fromisoformat(one["time"]), one["text"]) for one in records} == texts
    copies = Counter((one["source"], one["id"]) for one in records)
    assert Counter(copies.values()) == {1: 350, 2: 50}  # only a new connection sends any again
    assert past_outages(monitor) == [(time(rows[0]) - timedelta(days=3), time(rows[0]))]
    assert monitor.query("SELECT content FROM rejected_messages") == [(b"no\trow",)]


def test_backoff_starts_afresh_after_a_steady_connection(monitor):
    now, waits = datetime.now(UTC), []
    script = [Answer(status=500), Answer(status=500), Answer([skeet("1", now)]), Answer(status=500)]

    def sleep(seconds):
        if len(waits) == 4:
            raise Stopped
        waits.append(seconds)

    with websocket_service(*script) as service, pytest.raises(Stopped):
        follow_feed(
            *(Jetstream(service.url), monitor.broker, monitor.database_url),
            sleep=sleep,
            monotonic=lambda: 61 * len(service.queries),
        )
    assert waits == [5, 10, 1, 5]


def test_caption_file_whose_clock_resets_resumes_there_with_the_new_start(monitor, tmp_path):
    path, monday = tmp_path / "today.srt", datetime(2020, 1, 6, tzinfo=UTC)
    tuesday = monday + timedelta(days=1)
    seconds = {"A": 1, "B": 50, "C": 1, "D": 3}
    path.write_text("".join(f"00:{s:02}.0 --> 00:59.0\n{text}\n\n" for text, s in seconds.items()))

    def run(start):
        def sleep(_):
            raise Stopped

        feed = CaptionFile(Station("cnn", start=start), path)
        follow_feed(feed, monitor.broker, monitor.database_url, sleep=sleep, monotonic=lambda: 0)

    for _ in range(2):
        with pytest.raises(InputError, match="again with --start"):
            run(monday)
    with pytest.raises(Stopped):
        run(tuesday)
    sent = delivered(monitor, Lane.SEGMENTS)
    assert [(one["text"], datetime.fromisoformat(one["time"])) for one in sent] == [
        (text, (monday if text in "AB" else tuesday) + timedelta(0, second))
        for text, second in seconds.items()
    ]
