import logging
import re

import pytest
from apprise.plugins.custom_json import NotifyJSON
from hypothesis import example, given
from hypothesis import strategies as st
from webhook import webhook

from polarwatch.alerts.message import compose, sanitized
from polarwatch.jobs import notify
from polarwatch.jobs.notify import has_notifications, send_notifications, targets
from polarwatch.records import InputError
from polarwatch.storage.alerts import announce, announce_spike, insert_alert
from polarwatch.storage.pseudonyms import pseudonyms

pytestmark = pytest.mark.slow


def test_each_target_gets_an_alert_once_and_one_that_failed_gets_it_later(
    newsroom, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    db = newsroom.db
    newsroom.talk(range(40), spiking=range(7))
    with webhook() as sound, webhook() as broken:
        monkeypatch.setenv("POLARWATCH_NOTIFY", f"{sound.url}, {broken.url}")
        newsroom.run()
        assert not has_notifications(db)
        newsroom.run_until_announced()
        broken.status = 503
        send_notifications(db)
        assert (len(sound.accepted), len(broken.accepted)) == (1, 0)
        assert not has_notifications(db)

        broken.status = 200
        for _ in range(2):
            db.execute("UPDATE deliveries SET next_attempt = now()")
            send_notifications(db)
    (message,), (late,) = sound.accepted, broken.accepted
    assert message["message"] == late["message"]
    assert message["title"] == "Divergence spike: police in broadcast, cnn and foxnews"
    for part in ("95% interval", "mostly foxnews", "foxnews: heroes", "“police are heroes” (Show"):
        assert part in message["message"]
    assert '"police are heroes" went from 0% to 100% of the mentions by fox' in message["message"]
    assert "UTC) https://example.org/foxnews/" in message["message"]
    attempts = newsroom.query(
        "SELECT attempts FROM polarwatch.notifications WHERE sent IS NOT NULL"
    )
    assert sorted(attempts) == [(1,), (2,)]

    kept = caplog.text + str(newsroom.query("SELECT * FROM deliveries"))
    assert "will try again" in kept
    assert "hunter2" not in kept
    assert "secret-path" not in kept


def test_spikes_of_one_keyword_in_several_media_are_one_notification(newsroom, monkeypatch):
    for keyword, medium in ("police", "broadcast"), ("police", "chyron"), ("climate", "broadcast"):
        newsroom.talk(range(20), spiking=range(7), keyword=keyword, medium=medium)
    newsroom.run_until_announced()
    with webhook() as server:
        monkeypatch.setenv("POLARWATCH_NOTIFY", server.url)
        send_notifications(newsroom.db)
        newsroom.talk(range(20), spiking=range(4), medium="news")
        alerts = newsroom.run_until_announced()
        assert not has_notifications(newsroom.db)
    assert [alert.firing for alert in alerts] == [True] * 4
    assert len({alert.event for alert in alerts}) == 2
    climate, police = server.accepted
    assert police["title"] == "Divergence spike: police in broadcast, cnn and foxnews"
    assert "same event: Divergence spike: police in chyron, cnn and foxnews." in police["message"]
    assert "same event" not in climate["message"]


@pytest.mark.parametrize(
    ("change", "was_sent", "kinds"),
    [
        ("state = 'open'", True, ["Divergence"]),
        ("opened = opened - interval '8 days'", True, ["Divergence", "Regard"]),
        ("state = 'withdrawn'", True, ["Divergence", "Regard"]),
        ("state = 'open'", False, ["Regard"]),
    ],
)
def test_second_measure_is_sent_only_if_its_event_is_new_to_the_target(
    newsroom, monkeypatch, change, was_sent, kinds
):
    db = newsroom.db
    newsroom.talk(range(20), spiking=range(7))
    newsroom.run_until_announced()
    (first,) = newsroom.query("SELECT * FROM raised_alerts")
    copied = "subject", "state", "summary", "software", "opened", "keyword", "series_a", "series_b"
    regard = insert_alert(db, {name: getattr(first, name) for name in copied} | {"kind": "regard"})
    with webhook() as server:
        monkeypatch.setenv("POLARWATCH_NOTIFY", server.url)
        server.status = 200 if was_sent else 503
        send_notifications(db)
        db.execute(f"UPDATE raised_alerts SET {change} WHERE id = %s", [first.id])
        announce_spike(db, regard)
        db.execute("UPDATE raised_alerts SET state = 'resolved' WHERE id = %s", [first.id])
        server.status = 200
        send_notifications(db)
    assert [one["title"].split()[0] for one in server.accepted] == kinds


@pytest.mark.parametrize(("limit", "quotes"), [(32768, 4), (2000, 2), (1024, 2), (160, 0)])
def test_long_alert_fits_its_service_and_is_cut_between_words(newsroom, monkeypatch, limit, quotes):
    """The limits are those of a webhook, Discord, Pushover and a text message."""
    newsroom.talk(range(40), spiking=range(7))
    (alert,) = newsroom.run_until_announced()
    filler = "extraordinarily " * 20
    newsroom.db.execute(
        "UPDATE mentions SET passage = %s, keyword_start = %s, keyword_end = %s, url = %s",
        [f"{filler}police {filler}", 320, 326, "https://example.org/" + "a" * 130],
    )
    monkeypatch.setattr(NotifyJSON, "body_maxlen", limit)
    with webhook() as server:
        monkeypatch.setenv("POLARWATCH_NOTIFY", server.url)
        send_notifications(newsroom.db)
    title, body = server.accepted[0]["title"], server.accepted[0]["message"]
    assert len(f"{title}\r\n{body}") <= limit
    if quotes:
        assert body.startswith(alert.summary)
    else:
        assert body.endswith("…")
        assert alert.summary.startswith(body[:-1] + " ")
    whole_words = r"“…(?:extraordinarily )+police(?: extraordinarily)+…”"
    assert len(re.findall(whole_words, body)) == body.count("“") == quotes


def announce_faults(db, *summaries):
    for text in summaries:
        row = {"kind": "job", "subject": text, "state": "open", "summary": text, "software": "1"}
        announce(db, insert_alert(db, row))


@pytest.mark.parametrize(("hang_s", "sent_at_once"), [(60, ["fine"]), (-1, [])])
def test_alert_that_is_refused_or_times_out_does_not_hold_up_later_ones(
    newsroom, monkeypatch, hang_s, sent_at_once
):
    monkeypatch.setattr(notify, "HANG_S", hang_s, raising=False)
    announce_faults(newsroom.db, "unwelcome", "fine")
    with webhook() as server:
        server.refuses = "unwelcome"
        monkeypatch.setenv("POLARWATCH_NOTIFY", server.url)
        send_notifications(newsroom.db)
        assert [one["message"] for one in server.accepted] == sent_at_once
        newsroom.db.execute("UPDATE deliveries SET next_attempt = now()")
        send_notifications(newsroom.db)
    assert [one["message"] for one in server.accepted] == ["fine"]


def test_quoted_text_show_and_link_cannot_ping_or_inject(newsroom, monkeypatch):
    newsroom.talk(range(40), spiking=range(7))
    newsroom.run_until_announced()
    newsroom.db.execute(
        "UPDATE mentions SET passage = %s, show = '@here', url = CASE source WHEN 'cnn' "
        "THEN 'javascript:alert(1)' ELSE 'https://example.org/a b|<!channel>@everyone' END",
        ["police <!channel> @everyone *bold*\n# [a](https://evil.example) <b>&lt; ```"],
    )
    with webhook() as server:
        monkeypatch.setenv("POLARWATCH_NOTIFY", server.url)
        send_notifications(newsroom.db)
    text = server.accepted[0]["message"]
    assert "everyone" in text
    assert not set(text) & set("@<>*[]`#|&")
    assert "evil.example" not in text
    assert "javascript" not in text


def test_a_private_account_is_not_named_even_by_its_pseudonym(newsroom):
    newsroom.talk(range(40), spiking=range(7))
    newsroom.run_until_announced()
    pseudonym = pseudonyms(newsroom.db).account("twitter", "ann")
    newsroom.db.execute("UPDATE mentions SET show = NULL, account = %s, url = NULL", [pseudonym])
    _, body = compose(newsroom.db, *newsroom.query("SELECT * FROM polarwatch.alerts"))
    assert "“police are heroes” (a private account, " in body
    assert pseudonym not in body


@given(st.text())
@example("a\u202eb\x1b[2J\r\n<@U1>")
def test_inert_text_is_one_printable_line_without_markup(text):
    assert sanitized(text).isprintable()
    assert not set(sanitized(text)) & set("@<>&*_~`[]\\")


def test_unknown_url_is_refused_without_being_shown(monkeypatch, caplog):
    monkeypatch.setenv("POLARWATCH_NOTIFY", "json://127.0.0.1/ slak://hunter2/news")
    with pytest.raises(InputError, match="URL number 2") as error:
        targets()
    assert "hunter2" not in str(error.value) + caplog.text
