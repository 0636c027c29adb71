"""RSS feeds from loopback servers, with what they remember kept in memory."""

import io
import json
import wave
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from newsroom import audio, item, rss, transcript
from website import Page, Website

from polarwatch.ingest.feeds import podcasts, rss_document
from polarwatch.ingest.feeds import rss as rss_module
from polarwatch.ingest.feeds.backoff import Dropped
from polarwatch.ingest.feeds.feed import Coverage, Progress, Wait
from polarwatch.ingest.feeds.rss import MAX_TRIES, Rss
from polarwatch.ingest.feeds.rss_document import (
    MAX_PARAGRAPH,
    Unreadable,
    parse_feed,
    plain_paragraphs,
    within_limits,
)
from polarwatch.listed_feeds import ListedFeed
from polarwatch.records import InputError, Record, Rejected
from polarwatch.study import load_study

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)
VTT = b"WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ann>We need health\n\n"
VTT += (
    b"00:02.000 --> 00:03.000\ncare. [applause]\n\n00:03.000 --> 00:04.000\n<v Bo>Very very true."
)


class Reader:
    """A feed, and what the database would keep for it."""

    def __init__(self, site):
        self.site, self.now, self.study = site, NOON, load_study(sides="a,b")
        self.keys, self.cursor, self.transcriber = set(), None, None
        self.start()

    def start(self, path="/feed", **options):
        self.path = path
        self.events = Rss(
            ListedFeed(kind="rss", url=self.site.url(path), source="a", **options),
            lambda: self.study,
            self.keys.intersection,
            self.keys.update,
            lambda medium: setattr(self, "medium", medium),
            self.load_transcriber,
            clock=lambda: self.now,
            poll_s=1,
        ).read(self.cursor)

    def load_transcriber(self):
        if not self.transcriber:
            raise InputError("Install the extra.")
        return self.transcriber

    def poll(self, *items):
        """The texts of one poll."""
        if items:
            self.site.pages[self.path] = rss(*items)
        events = list(iter(self.events.__next__, Wait(1)))
        self.records = [one for one in events if isinstance(one, Record)]
        self.rejects = [one.reason for one in events if isinstance(one, Rejected)]
        assert isinstance(events[-1], Progress)
        self.covered, self.cursor = events[-1].covered, events[-1].cursor
        return [record.text for record in self.records]


@pytest.fixture
def site():
    with Website() as running:
        yield running


@pytest.fixture
def reader(site, monkeypatch):
    for module in (rss_module, podcasts):  # a process for each poll would be slow
        monkeypatch.setattr(module, "within_limits", lambda parse, *arguments: parse(*arguments))
    return Reader(site)


def silence():
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(bytes(32000))
    return file.getvalue()


def test_an_article_gives_its_headline_and_paragraphs_and_nothing_else(reader):
    html = (
        "<figure><img src=x><figcaption>Getty</figcaption></figure><p>Health\n\n<b>c</b>are at "
        "AT&amp;T&nbsp;costs&#8230;</p><script>ad()</script><ul><li>One<br>line<li>Two</ul>"
        "<p>The post <a>Costs</a> appeared first on The Paper.</p>"
    )
    extra = (
        f"<description>Short</description><media:description>{'A photo. ' * 30}</media:description>"
        f"<content:encoded><![CDATA[{html}]]></content:encoded>"
    )
    link = "https://news.test/?p=7&utm_source=rss"
    texts = reader.poll(item("g", title="Costs < 5%", time=NOON - HOUR, link=link, extra=extra))
    assert texts == ["Costs < 5%", "Health care at AT&T costs…", "One line", "Two"]
    assert len({record.id for record in reader.records}) == 4
    assert {(one.medium, one.source, one.time, one.unit) for one in reader.records} == {
        ("web_news", "a", NOON - HOUR, "url:https://news.test/?p=7")
    }


def test_a_photos_caption_does_not_replace_the_summary(reader):
    caption = (
        f"<media:description>{'A photo. ' * 30}</media:description><media:title>P</media:title>"
    )
    assert reader.poll(item("g", extra=f"<description>Short</description>{caption}")) == ["Short"]


def test_atom_in_another_encoding_is_read(reader, site):
    site.pages["/feed"] = (
        '<?xml version="1.0" encoding="windows-1252"?><feed xmlns="http://www.w3.org/2005/Atom">'
        "<entry><id>tag:1</id><title>“Café” &lt;b&gt;</title><link href='/one'/>"
        "<updated>2024-05-01T06:00:00-04:00</updated><content type='xhtml'>"
        "<div xmlns='http://www.w3.org/1999/xhtml'><p>One</p><p>Two</p></div></content></entry></feed>"
    ).encode("cp1252")
    assert reader.poll() == ["“Café” <b>", "One", "Two"]
    assert (reader.records[0].time, reader.records[0].url) == (NOON - 2 * HOUR, site.url("/one"))


def test_an_item_with_no_date_or_a_future_one_is_dated_by_its_arrival(reader):
    reader.poll(item("1", "one"), item("2", "two", time=NOON + 5 * HOUR))
    assert [record.time for record in reader.records] == [NOON, NOON]


def test_an_unchanged_feed_is_not_fetched_again(reader, site):
    assert reader.poll(item("1", "one")) == ["one"]
    assert reader.poll() == []
    assert [status for *_, status in site.requests] == [200, 304]


@pytest.mark.parametrize(
    ("first", "edited"),
    [
        ({"guid": "1", "link": "http://n.test/a"}, {"guid": "1", "link": "http://n.test/b"}),
        ({"link": "http://n.test/a"}, {"link": "http://n.test/a?utm_medium=x", "time": NOON}),
        ({"guid": "1", "link": "http://n.test/a"}, {"guid": "2", "link": "http://n.test/a"}),
        (
            {"guid": "http://n.test/a#0", "link": "http://n.test/a"},
            {"guid": "http://n.test/a#1", "link": "http://n.test/a", "time": NOON},
        ),
    ],
)
def test_an_edited_item_counts_once_even_after_a_restart(reader, first, edited):
    assert reader.poll(item(**{"title": "Old", "time": NOON - HOUR} | first)) == ["Old"]
    reader.start()
    assert reader.poll(item(**{"title": "New", "time": NOON - HOUR} | edited)) == []


def test_two_feeds_share_an_article_but_not_their_serial_numbers(reader):
    assert reader.poll(item("urn:paper:article:1", "shared"), item("1", "a")) == ["shared", "a"]
    reader.start("/other")
    assert reader.poll(item("urn:paper:article:1", "edited"), item("1", "b")) == ["b"]


def test_items_that_all_link_to_the_front_page_are_not_one_item(reader):
    items = [item(title=title, link="http://n.test/", time=NOON - HOUR) for title in "AB"]
    assert reader.poll(*items) == ["A", "B"]
    assert len({record.unit for record in reader.records}) == 2


def test_an_item_is_remembered_only_after_kafka_has_confirmed_it(reader, site):
    site.pages["/feed"] = rss(item("1", "one"))
    while not isinstance(next(reader.events), Record):
        pass
    while not isinstance(next(reader.events), Wait):
        pass
    reader.start()  # it died at that wait
    assert reader.poll() == ["one"]


def test_items_on_no_side_wait_for_the_study(reader, caplog):
    reader.study = load_study()
    assert reader.poll(item("1", "one")) == []
    assert "'a' on no side in [sides.web_news]" in caplog.text
    reader.study = load_study(sides="a,b")
    assert reader.poll() == ["one"]


@pytest.mark.parametrize(
    ("hours", "whole_since"),
    [([9, 8, -1], 0), ([9, 8, 7], 7), ([8, -50, 9, 6, 7], 7)],
    ids=["reaches back", "has moved on", "top stories"],
)
def test_an_outage_is_the_time_that_the_feed_no_longer_reaches(reader, hours, whole_since):
    reader.poll(item("-50", "old", time=NOON - 50 * HOUR))
    reader.now += 10 * HOUR
    reader.start()
    reader.poll(*(item(str(hour), "text", time=NOON + hour * HOUR) for hour in hours))
    assert reader.covered == Coverage(NOON + whole_since * HOUR, reader.now)


def test_a_secret_in_the_address_reaches_no_record_or_log(reader, site, caplog):
    caplog.set_level("DEBUG")
    reader.start("/s3cr3tpath/feed?auth=opensesame")
    reader.poll(
        item("1", "one", link="one"),
        item("2", "two", link="http://n.test/two?u=opensesame"),
        item("3", "three", link="http://ann:opensesame@n.test/three?token=other&p=3"),
        item("4", extra=transcript("missing?auth=opensesame")),
    )
    assert [record.url for record in reader.records] == [None, None, "http://n.test/three?p=3"]
    said = f"{caplog.text} {reader.records} {reader.cursor}"
    assert "HTTP 404" in said
    assert "opensesame" not in said
    assert "s3cr3tpath" not in said


def segments():
    words = [("Ann", word) for word in ("We", "need", "health", "care.")]
    words += [("Bo", word) for word in ("Very", "very", "true.")]
    return [{"speaker": who, "startTime": 1, "endTime": 2, "body": word} for who, word in words]


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("text/vtt", VTT),
        (
            "application/x-subrip",
            b"1\n00:00:01,000 --> 00:00:02,000\nAnn Lee: We need health\n\n2\n00:00:02,000 --> "
            b"00:00:03,000\nAnn Lee: care.\n\n3\n00:00:03,000 --> 00:00:04,000\n"
            b"Bo: Very very true.\n",
        ),
        ("application/json", json.dumps({"segments": segments()}).encode()),
        (
            "text/html",
            b"<cite>Ann:</cite><time>0:01</time><p>We need health care.</p>"
            b"<cite>Bo:</cite><time>0:03</time><p>Very very true.</p>",
        ),
        ("text/plain", b"Ann: We need health\ncare.\n\nBo: Very very true.\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_published_transcript_is_used_in_place_of_the_audio_and_notes(reader, site, kind, body):
    site.pages["/words"] = body
    extra = audio("/sound") + transcript("/words", kind) + transcript("/pdf", "application/pdf")
    texts = reader.poll(item("1", "Show notes", title="Episode 1", time=NOON - HOUR, extra=extra))
    assert texts == ["We need health care.", "Very very true."]
    assert {(one.medium, one.time, one.show) for one in reader.records} == {
        ("podcast", NOON - HOUR, "Episode 1")
    }
    assert reader.medium == "podcast"


def test_recent_audio_is_transcribed_once_the_extra_is_there(reader, site, caplog):
    site.pages["/sound"] = silence()
    old = item("1", time=NOON - 200 * HOUR, extra=audio("/old"))
    assert reader.poll(item("2", time=NOON - HOUR, extra=audio("/sound")), old) == []
    reader.now += HOUR
    assert reader.poll() == []
    assert caplog.text.count("not read. Install the extra.") == 1
    assert (reader.medium, reader.covered.until) == ("speech", NOON)

    reader.transcriber = lambda _: [(0, 0.5, " We need health"), (0.5, 1, " care.")]
    assert reader.poll() == ["We need health care."]
    assert (reader.records[0].medium, reader.covered) == ("speech", Coverage(NOON, reader.now))
    assert [path for path, *_ in site.requests if path != "/feed"] == ["/sound"]


def test_speech_can_be_chosen_over_a_transcript(reader, site):
    site.pages |= {"/sound": silence(), "/words": VTT}
    reader.transcriber = lambda _: [(0, 1, "Heard.")]
    reader.start(speech=True)
    assert reader.poll(item("1", extra=audio("/sound") + transcript("/words"))) == ["Heard."]


def test_a_missing_transcript_is_tried_again_and_holds_up_no_other(reader, site):
    site.pages["/2"] = VTT
    assert len(reader.poll(*(item(n, extra=transcript(f"/{n}")) for n in "123"))) == 2
    site.pages["/1"] = VTT
    assert len(reader.poll()) == 2
    for _ in range(MAX_TRIES - 2):
        assert not reader.rejects
        reader.poll()
    assert reader.rejects == ["'': HTTP 404"]


def test_links_lead_to_no_private_address_or_file(reader, site, tmp_path):
    (file := tmp_path / "private.vtt").write_bytes(VTT)
    reader.transcriber = lambda _: [(0, 1, "Heard.")]
    with Website({"/": VTT}) as private:
        site.pages["/away"] = Page(status=302, headers={"Location": private.url()})
        links = [private.url(), "/away", file.as_uri()]
        extras = [tag(link) for link in links for tag in (transcript, audio)]
        assert reader.poll(*(item(str(n), extra=one) for n, one in enumerate(extras))) == []
    assert private.connections == 0
    assert ["private address" in one for one in reader.rejects] == [True] * 4 + [False] * 2


def test_a_document_cannot_name_a_file_to_be_read(tmp_path):
    (file := tmp_path / "private.xml").write_bytes(rss(item("1", "private")))
    with pytest.raises(Unreadable, match="not an RSS"):
        parse_feed(bytes(file), "")
    entity = f'?><!DOCTYPE rss [<!ENTITY e SYSTEM "{file.as_uri()}">]>'.encode()
    document = rss(item("1", extra="<description>a &e;</description>")).replace(b"?>", entity)
    assert "private" not in str(parse_feed(document, ""))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"<html><p>Log in</p></html>", "not an RSS or Atom feed"),
        (b"", "not an RSS or Atom feed"),
        (rss(item("1", "whole"), item("2", "half of it"))[:-60], "cut off"),
    ],
    ids=["page", "empty", "half"],
)
def test_what_is_not_a_whole_feed_is_asked_for_again(reader, site, body, reason):
    site.pages["/feed"] = body
    with pytest.raises(Dropped, match=reason):
        reader.poll()


def test_a_stray_ampersand_loses_nothing(reader, site):
    extra = "<title>Law & order</title>" + transcript("/words")
    site.pages["/words"] = VTT
    assert len(reader.poll(item("1", extra=extra), item("2", "two"))) == 3
    assert reader.records[0].show == "Law & order"


@pytest.mark.slow
def test_parsing_is_stopped_at_its_limit(monkeypatch):
    monkeypatch.setattr(rss_document, "MAX_CPU_S", 1)
    with pytest.raises(Unreadable, match="within 1 s"):
        within_limits(parse_feed, b"\n" * 2_000_000 + b"<rss/>", "")


@given(st.lists(st.sampled_from(["word", "end.", "\n", "\n\n", "x" * 1500]), max_size=40))
def test_paragraphs_keep_every_word_and_are_bounded(words):
    paragraphs = plain_paragraphs(text := " ".join(words))
    assert " ".join(paragraphs).split() == text.split()
    assert all(0 < len(paragraph) <= MAX_PARAGRAPH for paragraph in paragraphs)
