import os
import subprocess
import sys
from pathlib import Path

# The fault suite's worker, which loads no model. One lane fails once its Kafka thread is running.
WORKER = """
import runpy, faust

start = faust.App.start

async def start_and_fail(app):
    await start(app)
    if app.conf.id.endswith(".segments"):
        raise ConnectionError("the broker has gone")

faust.App.start = start_and_fail
runpy.run_module("faults.worker", run_name="__main__")
"""


def test_worker_exits_when_a_lane_cannot_start_though_fausts_threads_still_run(one_monitor):
    done = subprocess.run(
        [sys.executable, "-c", WORKER, "worker", "--metrics", "127.0.0.1:0"],
        cwd=Path(__file__).parents[1],
        env=os.environ | one_monitor.environment | {"FAULTS_MUTATION": ""},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 1
    assert "The worker failed: ConnectionError('the broker has gone')" in done.stderr
