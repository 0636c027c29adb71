"""The hub is a closed port on this machine."""

import json

import pytest
from harness import polarwatch, record, write_records

from polarwatch.services.loopback import LOOPBACK, free_port


@pytest.fixture
def offline():
    return {"HF_ENDPOINT": f"http://{LOOPBACK}:{free_port()}", "NO_PROXY": LOOPBACK}


@pytest.fixture
def talk(tmp_path):
    records = [record("police came"), record("police left", source="foxnews")]
    return write_records(tmp_path / "talk.jsonl", records)


@pytest.mark.slow
def test_failed_download_says_what_to_do(offline, talk, tmp_path):
    first_start = offline | {"HF_HUB_CACHE": str(tmp_path / "empty")}
    message = polarwatch("analyze", talk, environment=first_start, status=1).stderr
    assert "Could not download" in message
    assert "Check the connection and try again" in message
    assert "Traceback" not in message


@pytest.mark.slow
def test_second_start_asks_the_hub_nothing(offline, talk):
    first, second = (
        polarwatch("analyze", talk, "--format", "json", environment=environment)
        for environment in ({}, offline)
    )
    assert json.loads(second.stdout) == json.loads(first.stdout) != []
    assert LOOPBACK not in second.stderr
