"""Transcribing a stream, with tones for words."""

import threading
from datetime import timedelta

import numpy as np
import pytest
from broadcast import Broadcast, Follower, at
from tones import encoded, spoken, transcribe

from polarwatch.ingest.feeds.captions import Station
from polarwatch.ingest.feeds.hls import speech
from polarwatch.ingest.feeds.hls.speech import SpeechTrack
from polarwatch.ingest.feeds.hls.stream import Stream

SAID = [*range(40), *[None] * 25, *range(40, 95)]  # two minutes, and two turns
CHUNKS = [encoded(piece) for piece in np.split(spoken(SAID), 20)]


def words(*spans):
    return " ".join(f"w{n}" for since, until in spans for n in SAID[since:until] if n is not None)


def stream(live, transcriber=transcribe):
    return Stream(live.url, SpeechTrack(Station("npr"), transcriber, live.now), live.now)


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("saves", [1, 2, 3, 4, 5])
def test_turns_are_the_same_wherever_follow_is_killed(site, dated, saves):
    live, follower = Broadcast(site, CHUNKS, window=20, aired=20, dated=dated), Follower()
    feed = stream(live)
    follower.follow(feed, live.air, die_after=2 * saves + 4)
    follower.follow(stream(live), live.air)
    assert follower.texts == [words((0, 40)), words((65, 120))]
    assert follower.seconds == pytest.approx([0, 65], abs=0.02)
    assert {(one.medium, one.source) for one in follower.sent.values()} == {("speech", "npr")}
    assert (follower.outages, follower.covered_until) == ([], at(120))


def test_fetching_goes_on_during_a_window_and_a_dropped_connection_loses_no_sound(site):
    live, follower, all_aired = Broadcast(site, CHUNKS, window=2), Follower(), threading.Event()

    def slowly(samples):
        all_aired.wait()
        return transcribe(samples)

    def step():
        live.air()
        if live.aired == 8:
            del site.pages[live.path]
        if live.aired == 20:
            all_aired.set()

    follower.follow(stream(live, slowly), step)
    assert (" ".join(follower.texts), follower.outages) == (words((0, 120)), [])
    assert follower.drops == ["HTTP 404"]


def test_transcriber_that_falls_behind_says_so_and_what_it_skipped_is_an_outage(
    site, monkeypatch, caplog
):
    monkeypatch.setattr(speech, "MAX_BACKLOG", timedelta(seconds=18))
    live, follower, is_behind = Broadcast(site, CHUNKS, window=2), Follower(), threading.Event()

    def time_passes(warning):
        live.air(0 if is_behind.is_set() else 5)
        is_behind.set()
        return True

    def slowly(samples):
        is_behind.wait()
        return transcribe(samples)

    monkeypatch.setattr(speech.log, "filters", [time_passes])
    follower.follow(stream(live, slowly), live.air)
    [(since, until)] = [[(time - at(0)).seconds for time in one] for one in follower.outages]
    assert until - since >= 18
    assert " ".join(follower.texts) == words((0, since), (until, 120))
    assert "speech:npr: transcribing is" in caplog.text
    assert "speech:npr: skipped 2020-01-01 00:00:" in caplog.text


def test_last_words_of_a_stalled_stream_are_not_held_back(site):
    live, follower = Broadcast(site, CHUNKS), Follower()

    def stall():
        live.start += timedelta(seconds=40)

    assert not follower.follow(stream(live), stall, die_after=14)
    assert follower.texts == [words((0, 6))]


@pytest.mark.parametrize("die_after", [None, 4, 5, 6, 7])
def test_speech_that_the_transcriber_leaves_out_is_an_outage(site, die_after):
    def looping(samples):
        return [
            (start, end, None if text in ("w5", "w94") else text)
            for start, end, text in transcribe(samples)
        ]

    live, follower = Broadcast(site, CHUNKS, window=20, aired=20), Follower()
    if not follower.follow(stream(live, looping), live.air, die_after):
        follower.follow(stream(live, looping), live.air)
    seconds = [(time - at(0)).total_seconds() for one in follower.outages for time in one]
    assert seconds == pytest.approx([5, 5.7, 119, 119.7], abs=0.02)
    assert " ".join(follower.texts) == words((0, 5), (6, 119))
    assert follower.covered_until == at(120)
