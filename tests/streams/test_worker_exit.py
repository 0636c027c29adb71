from unittest.mock import MagicMock

from polarwatch.inference.backends import Backend
from polarwatch.streams import worker
from polarwatch.study import load_study


def test_app_that_cannot_start_gives_an_exit_status_and_no_exception(monkeypatch, caplog):
    """Only a status reaches os._exit, without which the other apps' threads keep it alive."""

    async def serve(*_):
        raise ConnectionError("the broker has gone")

    for name in (
        *("connect", "migrate", "adopt_encoder", "adopt_study", "rewind_if_restored"),
        *("note_gaps", "Producer", "SegmentHandler", "PauseTimer"),
    ):
        monkeypatch.setattr(worker, name, MagicMock())
    monkeypatch.setattr(worker, "_serve", serve)
    assert worker.run_worker(MagicMock(), "", load_study(), Backend.TORCH, regard=False) == 1
    assert "the broker has gone" in caplog.text
