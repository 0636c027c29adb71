import csv
import re
from dataclasses import replace
from datetime import date, timedelta
from importlib.metadata import version
from types import SimpleNamespace

import pytest
from harness import polarwatch
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.alerts import window_tests as comparing
from polarwatch.alerts.spikes import episodes
from polarwatch.jobs.leads import alert_on_leads
from polarwatch.jobs.spikes import has_spike_work
from polarwatch.periods import Grain
from polarwatch.report.alerts import read_evidence, read_status
from polarwatch.report.findings import findings
from polarwatch.storage.leads import Lead
from polarwatch.storage.regard import mark_regard_stale
from polarwatch.storage.settings import REGARD_MODEL, fix_identity
from polarwatch.storage.stale import Input, mark_changed
from polarwatch.storage.studies import adopt_study
from polarwatch.study import load_study
from polarwatch.subjects import Subject
from polarwatch.wording import moved_frame

pytestmark = pytest.mark.slow

WEEK = range(7)


def test_alert_opens_with_its_evidence_stays_open_and_resolves(each_newsroom):
    room = each_newsroom
    room.talk(range(40), spiking=WEEK)
    (alert,) = room.run_until_announced()
    assert (alert.kind, alert.keyword, alert.moved) == ("divergence", "police", "foxnews")
    assert alert.firing
    assert alert.low < 0.6**2 / 2 < alert.high
    assert (alert.model, alert.software) == ("made-up", version("polarwatch"))
    assert alert.study
    words = room.query("SELECT side, word FROM polarwatch.alert_words WHERE rank = 1 ORDER BY 1")
    assert words == [("cnn", "nearby"), ("foxnews", "heroes")]
    quotes = room.query("SELECT * FROM polarwatch.alert_quotes WHERE side = 'foxnews'")
    assert [quote.passage for quote in quotes] == ["police are heroes"] * 3
    assert all(quote.show and quote.url and quote.time for quote in quotes)
    moved = room.query("SELECT * FROM polarwatch.alert_frames WHERE label LIKE '%heroes%'")
    assert [(move.side, move.before, move.after) for move in moved] == [("foxnews", 0, 1)]
    assert not has_spike_work(room.db)

    room.talk([-1], spiking=[-1])
    assert [(a.id, a.state, a.announced) for a in room.run(1)] == [
        (alert.id, "open", alert.announced)
    ]
    assert [(a.id, a.state) for a in room.run(40)] == [(alert.id, "resolved")]


def test_backfill_records_past_alerts_in_any_order_and_announces_none(newsroom):
    spiking = [*range(40, 47), *range(100, 107)]
    for ages in (range(20, 70), range(100, 140), range(70, 100)):
        newsroom.talk(ages, spiking=spiking)
        alerts = newsroom.run_until_announced()
    assert [(alert.state, alert.announced) for alert in alerts] == [("resolved", None)] * 2
    for alert, first in zip(alerts, (106, 46), strict=True):
        assert 0 <= first - (newsroom.today - alert.opened.date()).days < 7

    tests = "SELECT * FROM polarwatch.spike_tests ORDER BY day, window_days"
    in_pieces = newsroom.query(tests)
    newsroom.db.execute("DELETE FROM window_tests; DELETE FROM raised_alerts")
    mark_changed(
        newsroom.db,
        Input.MENTIONS,
        newsroom.db.execute("SELECT series_id, time::date FROM mentions"),
    )
    assert [a.summary for a in newsroom.run()] == [a.summary for a in alerts]
    assert newsroom.query(tests) == in_pieces


def test_half_loaded_backfill_announces_nothing_that_the_rest_undoes(newsroom):
    room = newsroom
    room.talk(range(40), spiking=WEEK)
    room.sample(30, backfill=(900, 600))
    assert [alert.state for alert in room.run()] == ["open"]
    room.sample(backfill=(900, 300))
    assert not room.run()[0].firing
    room.sample(backfill=(1200, 0))  # the workers keep up, but more is still being sent
    assert not room.run()[0].firing
    room.db.execute("DELETE FROM lag_samples WHERE sent < 1200 AND lane = 'backfill'")
    room.talk(WEEK, a_day=60)
    room.sample(20, backfill=(1200, 0)), room.sample(backfill=(1200, 0))
    assert room.run() == []


def test_alert_waits_for_what_the_live_lane_held_when_it_was_found_and_no_longer(newsroom):
    newsroom.talk(range(40), spiking=WEEK)
    newsroom.sample(20)
    assert not newsroom.run()[0].firing
    newsroom.sample(live=(1000, 400), regard=(600, 600))
    assert not has_spike_work(newsroom.db)
    newsroom.sample(live=(1500, 450), regard=(900, 900))
    assert has_spike_work(newsroom.db)
    assert newsroom.run()[0].firing


def test_deleted_post_leaves_the_quotes_at_once_and_enough_of_them_withdraw_the_alert(newsroom):
    records = newsroom.talk(range(40), spiking=WEEK)
    (alert,) = newsroom.run_until_announced()
    quotes = "SELECT source, record_id FROM polarwatch.alert_quotes"
    gone = newsroom.query(quotes)[0]
    newsroom.delete([one for one in records if (one.source, one.id) == gone])
    assert len(newsroom.query(quotes)) == 5
    assert newsroom.run()[0].value != alert.value
    assert len(set(newsroom.query(quotes)) - {gone}) == 6

    assert newsroom.query("SELECT * FROM polarwatch.alert_frames")
    newsroom.delete([one for one in records if "heroes" in one.text])
    assert [(a.id, a.state, a.firing) for a in newsroom.run()] == [(alert.id, "withdrawn", False)]
    assert not newsroom.query("SELECT * FROM polarwatch.alert_words") + newsroom.query(quotes)
    assert not newsroom.query("SELECT * FROM polarwatch.alert_frames")

    newsroom.talk(WEEK, spiking=WEEK, a_day=6)
    (back,) = newsroom.run_until_announced()
    assert (back.id, back.state, back.announced) == (alert.id, "open", alert.announced)


def test_live_tick_reads_one_month_of_the_keyword_that_changed(newsroom, monkeypatch):
    newsroom.talk(range(130), a_day=2), newsroom.talk(range(40), keyword="climate")
    newsroom.run()
    read, counted_on = [], comparing.counted_on
    monkeypatch.setattr(
        comparing,
        "counted_on",
        lambda *a, **k: read.append((a[1].keyword, a[2])) or counted_on(*a, **k),
    )
    newsroom.talk([0], a_day=4)
    newsroom.run()
    assert sorted(read) == [("police", newsroom.today - timedelta(29 - n)) for n in range(30)]


@pytest.mark.parametrize(
    ("before", "wording"),
    [(-0.1, "it widened by"), (0.3, "it changed sides, and passed 0 by")],
)
def test_widening_regard_gap_opens_its_own_alert_once_regard_has_caught_up(
    newsroom, before, wording
):
    room = newsroom
    room.talk(range(40))
    assert room.run() == []
    fix_identity(room.db, REGARD_MODEL, "a scorer")
    room.db.execute(
        "INSERT INTO mention_regard SELECT series_id, time, source, record_id, ordinal, "
        "sin(hashtext(source || record_id)) / 5 + CASE WHEN source <> 'cnn' THEN 0 "
        "WHEN time::date > %s THEN -0.6 ELSE %s END, 0, 0, 'a scorer', '{}' FROM mentions",
        [room.today - timedelta(7), before],
    )
    mark_regard_stale(room.db, room.query("SELECT series_id, time FROM mentions"))
    (alert,) = room.run()
    assert (alert.kind, alert.moved, alert.model) == ("regard", "cnn", "a scorer")
    assert alert.value == pytest.approx(-0.6, abs=0.1)
    size = min(alert.baseline, 0) - alert.value
    assert f"before: {wording} {size:.4f} (95% interval" in alert.summary
    room.sample(20), room.sample(regard=(600, 5))
    assert not room.run()[0].firing
    room.sample(regard=(600, 0))
    assert room.run()[0].firing


def test_alerts_of_a_keyword_that_left_the_study_are_not_shown(newsroom):
    newsroom.talk(range(40), spiking=WEEK)
    assert newsroom.run()
    adopt_study(newsroom.db, load_study(keywords=["climate"], sides=["cnn", "foxnews"]))
    assert newsroom.run() == []


def test_moved_frame_is_reported_without_the_handles_in_its_passages(newsroom):
    newsroom.talk(range(20), spiking=WEEK)
    newsroom.db.execute("UPDATE mentions SET passage = replace(passage, 'heroes', 'hail @jane')")
    newsroom.run()
    sentence = 'The frame "police are hail" went from 0% to 100% of the mentions by foxnews.'
    assert f"  {sentence}" in findings(newsroom.db, "spikes")
    [spike, *_] = read_status(newsroom.db).spikes
    assert sentence in map(moved_frame, read_evidence(newsroom.db, spike, quotes=False).frames)
    assert "jane" not in str(newsroom.query("SELECT * FROM polarwatch.alert_frames"))

    newsroom.db.execute("UPDATE evidence_frames SET label = 'police, jane_doe'")
    assert read_evidence(newsroom.db, spike, quotes=False).frames == []


def test_backtest_lists_the_stored_alerts_and_fewer_when_less_sensitive(newsroom, one_database_url):
    newsroom.shift = 0.2
    newsroom.talk(range(40, 90), spiking=range(50, 57))

    def backtest(*options, **more):
        return polarwatch("backtest", "--database", one_database_url, *options, **more)

    (row,) = csv.DictReader(backtest("--format", "csv").stdout.splitlines())
    (alert,) = newsroom.alerts()
    assert (row["opened"], row["moved"]) == (str(alert.opened.date()), "foxnews")
    assert row["words_b"] == "heroes"
    assert re.fullmatch(r"police are \w+ \(foxnews, \d+% to \d+%\)", row["frame"])
    assert backtest("--format", "json", "--sensitivity", "0.25").stdout == "[]\n"
    assert "It has: police, climate" in backtest("--keyword", "polic", status=1).stderr
    assert "between 0.25 and 4" in backtest("--sensitivity", "nan", status=1).stderr


def test_new_lead_is_announced_once_and_an_old_one_is_only_recorded(newsroom):
    today, media = (
        newsroom.today,
        [Subject("police", m, "cnn", "foxnews") for m in ("broadcast", "social")],
    )

    def lead(keyword, lag, age):
        span = today - timedelta(2000), today - timedelta(age)
        return Lead(
            Grain.MONTH, lag, *(replace(one, keyword=keyword) for one in media), *span, 0.01
        )

    def report(*leads):
        alert_on_leads(newsroom.db, leads, today, {"software": "1"})
        return [(a.keyword, a.state, a.announced) for a in newsroom.alerts()]

    first = report(lead("police", 3, 1), lead("climate", 2, 400))
    assert {a.keyword for a in newsroom.alerts() if a.firing} == {"police"}
    assert [state for _, state, _ in report()] == ["resolved"] * 2
    assert report(lead("police", 4, 1), lead("climate", 2, 400)) == first
    assert any("at a lag of 4 months" in alert.summary for alert in newsroom.alerts())


@given(st.text(" .#", max_size=30))
def test_episode_ends_after_three_quiet_days(days):
    first, strengths = date(2020, 1, 1), {" ": 0.5, ".": 0.7, "#": 1.0}
    found = episodes(
        SimpleNamespace(day=first + timedelta(n), window_days=1, strength=strengths[mark])
        for n, mark in enumerate(days)
    )
    runs = [run.strip() for run in days.split("   ") if run.strip()]
    assert [((e.last_day - e.first_day).days + 1, len(e.strong_days)) for e in found] == [
        (len(run), run.count("#")) for run in runs
    ]


def test_long_window_does_not_repeat_a_spike_that_is_over_and_a_short_one_finds_the_next():
    tests = [
        SimpleNamespace(day=date(2020, 1, day), window_days=length, strength=2)
        for day, length in [(1, 7), (10, 30), (20, 7), (20, 30)]
    ]
    assert [episode.first_day.day for episode in episodes(tests)] == [1, 20]
