import os
import subprocess
import sys

import pytest
from harness import wait_for

from polarwatch.records import InputError
from polarwatch.services import process
from polarwatch.services.process import Child

pytestmark = pytest.mark.slow

SLOW_TO_STOP = "trap 'sleep 1; echo stopped; exit' TERM; echo started; while :; do sleep 0.1; done"
PARENT = """
import pathlib, sys
from polarwatch.services.process import Child
child = Child("It", ["sh", "-c", sys.argv[1]], pathlib.Path(sys.argv[2]))
child.start()
input()
"""


def test_child_waits_for_the_one_that_a_killed_parent_left_behind(tmp_path, monkeypatch):
    (log := tmp_path / "log").touch()
    successor = Child("It", ["echo", "started again"], log)
    command = [sys.executable, "-c", PARENT, SLOW_TO_STOP, log]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as parent:
        wait_for(log.read_text)
        with monkeypatch.context() as patch:
            patch.setattr(process, "START_TIMEOUT_S", 0.1)
            with pytest.raises(InputError, match="still running from an earlier start"):
                successor.start()
        parent.kill()
    successor.start()
    wait_for(lambda: not successor.running)
    successor.stop()
    assert log.read_text() == "started\nstopped\nstarted again\n"


def test_child_is_out_of_reach_of_ctrl_c_but_shares_our_part_of_the_processor():
    child = Child("It", ["sleep", "60"])
    child.start()
    group, session = os.getpgid(child.process.pid), os.getsid(child.process.pid)
    child.stop()
    assert group != os.getpgid(0)
    assert session == os.getsid(0)
