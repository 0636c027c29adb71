import pytest
from loopback import Answer, http_service
from typer.testing import CliRunner

from polarwatch.cli import app
from polarwatch.records import InputError
from polarwatch.storage.database import migrate
from polarwatch.storage.studies import adopt_study
from polarwatch.study import load_study


def test_mistakes_are_named_before_anything_is_followed(one_monitor):
    migrate(one_monitor.db)
    mistakes = {
        ("captions",): "Pass --source",
        ("captions", "--source", " "): "--source: ",
        ("captions", "--source", "cnn", "--start", "2999-01-01T00:00Z"): "--start: .* future",
        ("captions", __file__, "--source", "cnn"): "Pass --start",
        ("captions", "missing.srt", "--source", "cnn"): "is not a file",
        ("captions", "--source", "CNNW", "--retire"): "No feed 'captions:cnn'",
        ("bluesky", "--url", "ws://127.0.0.1:99999", "--source", "cnn"): "captions` only",
        ("bluesky", "--url", "http://127.0.0.1:99999"): "must look like wss://",
        ("third-eye", "--url", "http://127.0.0.1:99999"): "must look like https://",
        ("rss",): "Give from 1 to 40 feeds",
        ("rss", "feed.xml"): "URL 1: .* must look like https://",
        ("rss", "http://127.0.0.1:1/", "--source", " "): "--source: ",
        ("rss", "http://127.0.0.1:1/", "--show", "News"): "--show is for",
        ("rss", "http://127.0.0.1:1/", "--retire"): "No feed .rss:127.0.0.1:",
    }
    for arguments, advice in mistakes.items():
        with pytest.raises(InputError, match=advice):
            CliRunner().invoke(
                app, ["follow", *arguments], env=one_monitor.environment, catch_exceptions=False
            )
    assert one_monitor.query("SELECT * FROM polarwatch.feeds") == []


def test_follow_x_takes_up_a_change_of_the_stored_study(one_monitor, monkeypatch):
    def follow_feed(feed, *_):
        adopt_study(one_monitor.db, load_study(keywords=["tariffs"]))
        events = feed.read(None)
        next(events), next(events)

    migrate(one_monitor.db)
    adopt_study(one_monitor.db, load_study(keywords=["police"]))
    monkeypatch.setattr("polarwatch.streams.follow.follow_feed", follow_feed)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    environment = one_monitor.environment | {"POLARWATCH_X_TOKEN": "token"}
    with http_service(Answer([b"\r\n"] * 2, "silent")) as service:
        command = ["follow", "x", "--url", service.url]
        CliRunner().invoke(app, command, env=environment, catch_exceptions=False)
    assert {rule["value"].split()[0] for rule in service.rules} == {'("tariffs"'}
