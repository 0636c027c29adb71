"""The wheel, with this environment's dependencies. `.ci/installs` does whole installs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import record, write_records

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]
UV = Path(sys.executable).with_name("uv")


def files_in(folder):
    found = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.stat().st_size for path in found if path.is_file()}


@pytest.mark.slow
@pytest.mark.skipif(not UV.exists(), reason="uv is not in this environment")
def test_wheel_holds_every_file_and_runs_outside_the_checkout(tmp_path):
    def run(*command, **options):
        return subprocess.check_output(command, cwd=tmp_path, text=True, **options)

    run(UV, "build", "--quiet", "--wheel", "--python", sys.executable, "-o", ".", CHECKOUT)
    [wheel], site = tmp_path.glob("*.whl"), tmp_path / "site"
    run(UV, "pip", "install", "-q", "--no-deps", "-p", sys.executable, "--target", site, wheel)
    assert files_in(site / "polarwatch") == files_in(CHECKOUT / "polarwatch")
    assert not (site / "recipes").exists()

    installed = os.environ | {"PYTHONPATH": str(site)}
    where = run(sys.executable, "-c", "import polarwatch as p; print(p.__file__)", env=installed)
    assert Path(where).is_relative_to(site)
    talk = write_records(tmp_path / "talk.jsonl", [record(">> We thank you.")])
    cleaned = run(site / "bin/polarwatch", "read", talk, env=installed)
    assert json.loads(cleaned)["text"] == "We thank you."
