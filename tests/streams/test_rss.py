"""RSS from loopback servers, through real Kafka, into a real archive."""

import gzip
import json
from collections import Counter, defaultdict
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from harness import wait_for
from kafka import KafkaConsumer, TopicPartition
from newsroom import item, rss, transcript
from website import Website

from polarwatch.cli import study_feeds
from polarwatch.cli.rss import listed_rss, rss_feed
from polarwatch.cli.study_feeds import StudyFeeds
from polarwatch.ingest.cleaning import clean
from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.ingest.matching import Matcher
from polarwatch.records import Record
from polarwatch.report.provenance import read_provenance
from polarwatch.storage.batches import store_records
from polarwatch.storage.database import migrate
from polarwatch.storage.stale import being_filled
from polarwatch.storage.studies import adopt_study
from polarwatch.streams.follow import follow_feed
from polarwatch.streams.kafka.topics import PARTITIONS, Lane
from polarwatch.study import Study, load_study

STUDY = load_study(sides="cnn,foxnews")


class Killed(Exception):
    pass


@pytest.fixture
def monitor(one_monitor):
    migrate(one_monitor.db)
    adopt_study(one_monitor.db, STUDY)
    return one_monitor


def archive_what_was_sent(monitor, study=STUDY):
    """As a worker would, but with no model. Returns the number of messages."""
    with closing(KafkaConsumer(**monitor.broker.client_options)) as consumer:
        topics = monitor.broker.topics(Lane.LIVE)
        partitions = [TopicPartition(topic, n) for topic in topics for n in range(PARTITIONS)]
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        total, sent = sum(consumer.end_offsets(partitions).values()), []
        while len(sent) < total:
            sent += [Record.decode(x.value) for its in consumer.poll(500).values() for x in its]
    store_records(monitor.db, study, list(map(Matcher(study).match, sent)))
    return total


def archived_words(monitor, medium):
    rows = monitor.query("SELECT text FROM archive WHERE medium = %s ORDER BY record_id", medium)
    return [word for row in rows for word in row.text.split()]


def test_a_feed_gives_the_words_of_its_text_through_a_restart_of_each_end(monitor, data):
    articles = defaultdict(list)
    with gzip.open(data / "corpora/web_news_paragraphs.jsonl.gz") as lines:
        for record in map(Record.decode, lines):
            if record.source == "cnn" and record.time.year == 2017:
                articles[record.url].append(record)
            if len(articles) == 60:
                break
    items = [
        item(url, *(one.text for one in its), time=its[0].time, link=url)
        for url, its in articles.items()
    ]
    edited = [one.replace("&lt;p&gt;", "&lt;p&gt;Updated&lt;/p&gt;&lt;p&gt;", 1) for one in items]
    captions = data / "formats/srt/CNNW_20160101_180000_Wolf.cc5.srt"
    episode = item("episode", title="Wolf", extra=transcript("/words", "application/x-subrip"))
    site = Website({"/": rss(*items[:20]), "/words": captions.read_bytes()}).start()

    def follow(*steps, **changes):
        """Each step is taken at a wait between polls."""
        waiting = list(steps)

        def sleep(seconds):
            if seconds and not waiting:
                raise Killed
            if seconds:
                waiting.pop(0)()

        [listed] = listed_rss([site.url()], "cnn", speech=False)
        feed = replace(rss_feed(listed, STUDY, monitor.database_url), poll_s=1, **changes)
        with suppress(Killed):
            follow_feed(feed, monitor.broker, monitor.database_url, sleep=sleep)

    def die(_):
        raise Killed

    follow(
        site.stop, lambda: site.pages.update({"/": rss(*edited[10:20], *items[20:40])}), site.start
    )
    site.pages["/"] = rss(*edited[30:40], *items[40:], episode)
    follow(remember=die)  # after Kafka has an item, and before the database knows
    follow(lambda: None)
    site.stop()

    sent = archive_what_was_sent(monitor)
    records = [clean(one) for its in articles.values() for one in its]
    assert Counter(archived_words(monitor, "web_news")) == Counter(
        word for record in records for word in record.text.split()
    )
    turns = read_files([captions], ReadOptions(keep_commercials=True))
    said = [word for turn in turns for word in clean(turn).text.split()]
    assert archived_words(monitor, "podcast") == said
    assert sent > len(monitor.query("SELECT FROM archive")) > len(records) > 60
    assert [status for path, _, status in site.requests if path == "/"] == [200] * 4 + [304]


def test_the_studys_feeds_are_started_restarted_and_retired(monitor, monkeypatch, capfd):
    def followers():
        children = psutil.Process().children()
        return [one for one in children if one.status() != "zombie" and "follow" in one.cmdline()]

    def tend_until(condition):
        wait_for(lambda: feeds.tend() or condition())

    def remembered():
        return len(monitor.query("SELECT FROM feed_items"))

    monkeypatch.setattr(study_feeds, "CHECK_EVERY_S", 0.5)
    monkeypatch.setattr("polarwatch.services.supervisor.FEED_DELAY_S", 0)
    path, time = "/feed?key=opensesame", datetime.now(UTC) - timedelta(hours=1)
    with (
        Website({path: rss(item("1", "the police", time=time))}) as site,
        closing(StudyFeeds(monitor.database_url, monitor.environment)) as feeds,
    ):
        listed = {"kind": "rss", "source": "cnn", "url": site.url(path)}
        study = Study.model_validate(STUDY.to_dict() | {"feeds": [listed]})
        adopt_study(monitor.db, study)
        tend_until(lambda: remembered() == 1)
        [follower] = followers()
        shown = [follower.cmdline(), read_provenance(monitor.db)]
        site.pages[path] = rss(item("1", "edited", time=time), item("2", "and racism", time=time))
        follower.kill()
        tend_until(lambda: remembered() == 2)
        [row] = monitor.query("SELECT * FROM polarwatch.feeds")
        assert (row.feed, row.medium, row.silent) == (study.feeds[0].name, "web_news", False)
        assert "opensesame" not in json.dumps([*shown, row, capfd.readouterr()], default=str)

        archive_what_was_sent(monitor, study)
        adopt_study(monitor.db, STUDY)
        tend_until(lambda: not followers())
    assert monitor.query("SELECT * FROM polarwatch.feeds") == []
    assert not being_filled(monitor.db)
    assert sorted(archived_words(monitor, "web_news")) == ["and", "police", "racism", "the"]


def test_a_stream_that_is_listed_by_its_channels_code_is_retired_too(monitor, monkeypatch):
    def feeds_after_tending():
        feeds.tend()
        return monitor.query("SELECT feed FROM polarwatch.feeds")

    monkeypatch.setattr(study_feeds, "CHECK_EVERY_S", 0.5)
    with (
        Website({"/": b"#EXTM3U\n#EXT-X-TARGETDURATION:10\n"}) as site,
        closing(StudyFeeds(monitor.database_url, monitor.environment)) as feeds,
    ):
        listed = {"kind": "stream", "source": "CNNW", "show": "News", "url": site.url()}
        adopt_study(monitor.db, Study.model_validate(STUDY.to_dict() | {"feeds": [listed]}))
        assert wait_for(feeds_after_tending) == [("stream:cnn",)]
        adopt_study(monitor.db, STUDY)
        wait_for(lambda: not feeds_after_tending())
