import os
from pathlib import Path

import pytest
import tiny_network


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """An empty cache, and a path on which the compiling process finds the tiny networks."""
    monkeypatch.setenv("POLARWATCH_CACHE", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(Path(tiny_network.__file__).parent), prepend=os.pathsep)
    return tmp_path
