import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora, format samples and labelled sets."""
    if not (folder := os.environ.get("POLARWATCH_TEST_DATA")):
        pytest.skip("POLARWATCH_TEST_DATA does not name a folder of real data")
    return Path(folder)
