import pytest
from typer.testing import CliRunner

from polarwatch.cli import app
from polarwatch.records import InputError
from polarwatch.storage.database import migrate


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
    }
    for arguments, advice in mistakes.items():
        with pytest.raises(InputError, match=advice):
            CliRunner().invoke(
                app, ["follow", *arguments], env=one_monitor.environment, catch_exceptions=False
            )
    assert one_monitor.query("SELECT * FROM polarwatch.feeds") == []
