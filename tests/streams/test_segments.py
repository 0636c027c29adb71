"""Raw caption segments into turns, and the follow command from end to end."""

import json
import re
import shutil
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from harness import wait_for
from loopback import Answer, http_service, websocket_service

from polarwatch.ingest.feeds.segments import Pause, Segment
from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.storage import feeds
from polarwatch.storage.database import Session, migrate
from polarwatch.streams.agents.app import Message
from polarwatch.streams.agents.segments import SegmentHandler, advance
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.topics import Lane

START = datetime(2020, 1, 1, tzinfo=UTC)


def said(second, text, source="cnn"):
    return Segment(source=source, time=START + timedelta(seconds=second), text=text)


def turns(db):
    return [json.loads(turn)["text"] for turn in feeds.unsent_turns(db).values()]


def pauses(db, after):
    """The pauses that are due once so many more seconds have passed."""
    shift = timedelta(seconds=after)
    db.execute(
        "UPDATE channels SET pause_due = pause_due - %s, changed = changed - %s", [shift] * 2
    )
    idle = feeds.claim_idle_channels(db, timedelta(seconds=30))
    return [Pause(source=row.source, pause_after=row.version) for row in idle]


def test_replay_adds_nothing_and_a_late_segment_is_kept(db):
    first = [said(100, ">> CLIMATE"), said(101, "CHANGE IS HERE."), said(102, ">> IS")]
    advance(db, "cnn", first[:1])
    advance(db, "cnn", first)
    advance(db, "cnn", [*first, *first, said(101.5, "IT?"), said(0, ">> EARLIER.")])
    advance(db, "cnn", pauses(db, after=8))
    advance(db, "cnn", first)
    assert turns(db) == [">> CLIMATE CHANGE IS HERE.", ">> IS IT?", ">> EARLIER."]
    assert pauses(db, after=1000) == []


def test_turn_that_a_crash_left_unsent_goes_out_with_the_replayed_batch(one_monitor):
    monitor, batch = one_monitor, [said(0, ">> ONE."), said(1, ">> TWO.")]
    migrate(monitor.db)
    advance(monitor.db, "cnn", batch)
    with closing(Session(monitor.database_url)) as database:
        SegmentHandler(monitor.broker)(database, [Message("here", one.encode()) for one in batch])
    with monitor.broker.admin() as admin:
        assert monitor.broker.lag(admin, Lane.LIVE) == 1
    assert turns(monitor.db) == []


def test_pause_ends_a_turn_unless_a_segment_was_queued_before_it(db):
    advance(db, "cnn", [said(0, ">> CLIMATE")])
    assert pauses(db, after=8) == []  # in mid-sentence
    [stale] = pauses(db, after=12)
    assert pauses(db, after=0) == []
    assert pauses(db, after=30) == [stale]
    advance(db, "cnn", [said(1, "CHANGE"), stale])
    assert turns(db) == []
    advance(db, "cnn", pauses(db, after=20))
    assert turns(db) == [">> CLIMATE CHANGE"]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_feeds_reach_the_database_once_across_a_restart_of_the_worker(one_monitor, data, tmp_path):
    monitor, study = one_monitor, tmp_path / "study.toml"
    study.write_text(
        'topics.all = ["christmas", "climate change"]\n'
        'sides.broadcast = {pbs.sources = ["pbs"], cnn.sources = ["cnn"]}\n'
        'sides.social = {a.sources = ["bluesky"], b.audience_of = ["CNN"]}\n'
    )
    [topic] = monitor.broker.topics(Lane.SEGMENTS)

    def send(*messages):
        with Producer(monitor.broker, Lane.SEGMENTS) as producer:
            for message in messages:
                producer.send_bytes(topic, "cnn", message)

    def passages(source):
        query = "SELECT passage FROM mentions WHERE source = %s ORDER BY time, ordinal"
        return [row.passage for row in monitor.query(query, source)]

    # The worker dies in mid-turn, and the rest of the turn waits for the next.
    worker = monitor.start_worker("--study", study)
    bad = [
        b"\xff",
        b'{"source": "cnn", "text": "a"}',
        said(0, "a").encode().replace(b"2020", b"2999"),
    ]
    send(*bad, said(0, ">> WE TURN TO CLIMATE", "CNNW").encode())
    wait_for(lambda: monitor.query("SELECT 1 FROM channels WHERE version = 1"))
    worker.process.kill()
    send(said(1, "CHANGE TONIGHT.").encode())
    monitor.start("worker")

    episode = data / "formats/scc/roll_up_full_episode.scc"
    for form in ("srt", "webvtt"):  # the second adds nothing
        command = ["ffmpeg", "-nostdin", "-v", "error", "-i", episode, "-f", form, "-"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as ffmpeg:
            monitor.run(
                "follow", "captions", "--source", "PBS", "--start", START, stdin=ffmpeg.stdout
            )

    def skeet(rkey, operation):
        commit = {"operation": operation, "collection": "app.bsky.feed.post", "rkey": rkey}
        record = {"record": {"text": f"christmas {rkey}", "createdAt": "2011-01-01T00:00:00Z"}}
        event = {"did": "did:plc:al", "time_us": int(START.timestamp()) * 10**6}
        return json.dumps(event | {"commit": commit | record}).encode()

    posts = [skeet("kept", "create"), skeet("gone", "create")]
    script = Answer(posts, "cut"), Answer([*posts, skeet("gone", "delete")], "silent")
    with websocket_service(*script) as service:
        follower = monitor.start("follow", "bluesky", "--url", service.url)
        wait_for(lambda: monitor.query("SELECT 1 FROM tombstones"))
        process = follower.process
        follower.stop()
    assert process.returncode == 0

    wait_for(lambda: not monitor.query("SELECT 1 FROM channels WHERE pause_due IS NOT NULL"))
    wait_for(lambda: not monitor.query("SELECT 1 FROM unsent_turns"))
    monitor.drain()
    assert passages("cnn") == ["WE TURN TO CLIMATE CHANGE TONIGHT."]
    assert monitor.query("SELECT passage, time FROM mentions WHERE source = 'bluesky'") == [
        ("christmas kept", START)
    ]
    spoken = read_files([episode], ReadOptions(source="pbs", start=START))  # by another decoder
    times_said = len(re.findall(r"\bCHRISTMAS\b", " ".join(turn.text for turn in spoken)))
    assert len(passages("pbs")) == times_said == 9
    assert len(monitor.query("SELECT 1 FROM polarwatch.rejects")) == len(bad)

    status = monitor.run("status", status=None).stdout
    assert re.search(r"feed +bluesky: .*last message.*\nfeed +captions:pbs: ", status)
    monitor.run("follow", "bluesky", "--retire")
    assert monitor.query("SELECT feed FROM polarwatch.feeds") == [("captions:pbs",)]

    with http_service(Answer([b"bad token: s3cret"], status=401)) as service:
        monitor.environment["POLARWATCH_X_TOKEN"] = "s3cret"
        refusal = monitor.run("follow", "x", "--url", service.url, status=1).stderr
    assert "HTTP 401: 'bad token: [token]'" in refusal
    assert [rule["tag"] for rule in service.rules] == [f"polarwatch:{monitor.broker.namespace}"]
