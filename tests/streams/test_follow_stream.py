"""`follow stream` against a server on this machine, with real Kafka and a real database."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import tones
from broadcast import Broadcast, webvtt_chunks
from lanes import delivered
from typer.testing import CliRunner
from website import Website

from polarwatch.cli import app
from polarwatch.ingest.captions.cues import parse_cue
from polarwatch.ingest.feeds.captions import Station
from polarwatch.ingest.feeds.hls.captions import CaptionTrack
from polarwatch.ingest.feeds.hls.stream import Stream
from polarwatch.ingest.feeds.segments import Pause, decode_segment
from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.listed_feeds import ListedFeed
from polarwatch.records import InputError, Record
from polarwatch.storage import feeds
from polarwatch.storage.database import migrate
from polarwatch.streams.agents.segments import advance
from polarwatch.streams.follow import follow_feed
from polarwatch.streams.kafka.topics import Lane


@pytest.fixture
def monitor(one_monitor, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    migrate(one_monitor.db)
    return one_monitor


def follow(monitor, *arguments, **environment):
    command, environment = ["follow", "stream", *arguments], monitor.environment | environment
    CliRunner().invoke(app, command, env=environment, catch_exceptions=False)


def test_stream_gives_the_turns_of_its_caption_file_through_a_restart_of_each_end(monitor, data):
    path = data / "formats/srt/CNNW_20160101_180000_Wolf.cc5.srt"
    start = datetime(2016, 1, 1, 18, tzinfo=UTC)
    cues = filter(None, (parse_cue(block, start) for block in path.read_text().split("\n\n")))
    timed = [
        ((c.start - start).total_seconds(), (c.end - start).total_seconds(), c.text) for c in cues
    ]
    polls, site = iter(range(1000)), Website().start()
    live = Broadcast(site, webvtt_chunks(timed, 20), length=20, window=40, start=start)

    def sleep(seconds):
        poll = next(polls) if seconds else None
        live.air(10 if seconds else 0)
        if poll == 4:
            site.stop()
        elif poll == 6:
            site.start()
        elif poll == 13:
            raise KeyboardInterrupt

    feed = Stream(live.url, CaptionTrack(Station("cnn", "Wolf")))
    with pytest.raises(KeyboardInterrupt):
        follow_feed(feed, monitor.broker, monitor.database_url, sleep=sleep)
    assert live.aired < len(live.chunks)
    live.window = 100
    live.air(100), live.air()
    follow(monitor, live.url, "--source", "CNNW", "--show", "Wolf")
    site.stop()

    segments = [decode_segment(message) for message in delivered(monitor, Lane.SEGMENTS)]
    advance(monitor.db, "cnn", segments)
    [(version,)] = monitor.query("SELECT version FROM channels")
    advance(monitor.db, "cnn", [Pause(source="cnn", pause_after=version, outlasts_breaks=True)])
    turns = [Record.decode(turn) for turn in feeds.unsent_turns(monitor.db).values()]
    assert turns == list(read_files([path], ReadOptions()))
    assert len(turns) > 100
    assert monitor.query("SELECT * FROM past_outages") == []


def test_speech_reaches_kafka_once_and_its_gap_is_an_outage(monitor, monkeypatch, caplog):
    monkeypatch.setattr("polarwatch.inference.whisper.load_whisper", lambda: None)
    monkeypatch.setattr("polarwatch.inference.whisper.transcribe", tones.transcribe)
    chunks = [tones.encoded(piece) for piece in np.split(tones.spoken(range(6)), 3)]
    start, listed = (
        datetime.now(UTC),
        ListedFeed(kind="stream", url="http://a", source="npr", speech=True),
    )
    with Website() as site:
        live = Broadcast(site, chunks, length=2, aired=3, start=start, tags={1: "#EXT-X-GAP"})
        live.air()
        for _ in range(2):
            follow(monitor, "--source=npr", "--speech", POLARWATCH_FEED_URL=live.url)
    records = sorted(
        (json.loads(one) for one in delivered(monitor, Lane.LIVE)), key=lambda r: r["id"]
    )
    assert [(one["medium"], one["text"]) for one in records] == [
        ("speech", "w0 w1"),
        ("speech", "w4 w5"),
    ]
    gap = (start + timedelta(seconds=2), start + timedelta(seconds=4))
    assert monitor.query("SELECT * FROM polarwatch.outages") == [
        (listed.name, "speech", "npr", *gap)
    ]
    assert "Add it to the sources of a side in [sides.broadcast]" in caplog.text
    follow(monitor, "--source=npr", "--speech", "--retire")
    assert monitor.query("SELECT * FROM polarwatch.feeds") == []


def test_mistakes_are_named(monitor):
    mistakes = {
        ("--source", "cnn"): "Give the stream's address",
        ("live.m3u8",): "Pass --source",
        ("file:///live.m3u8", "--source", "cnn"): "must look like https://",
        ("--source", "cnn", "--retire"): "No feed 'stream:cnn'",
    }
    for arguments, advice in mistakes.items():
        with pytest.raises(InputError, match=advice):
            follow(monitor, *arguments)
