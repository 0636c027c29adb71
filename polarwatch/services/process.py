"""Child processes that never outlive this one."""

import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from polarwatch.records import InputError

START_TIMEOUT_S = 180  # crash recovery of a large log or database on a busy machine
STOP_TIMEOUT_S = 45

# The shell execs the command, and leaves a background watcher that reads a pipe from this process.
# When this process dies, even by SIGKILL, the pipe closes and the watcher signals the command.
# The trap keeps a terminal from suspending the command.
_STOP_WITH_PARENT = (
    'trap "" TTIN TTOU; exec 3<&0; (read -r _ <&3; kill -s "$0" $$) >/dev/null 2>&1 & '
    'exec "$@" </dev/null 3<&-'
)


@dataclass
class Child:
    """A command that runs until it is stopped, and can be started again."""

    name: str
    command: Sequence[str | Path]
    log: Path | None = None  # by default, output goes to our standard error
    ready: Callable[[], bool] = lambda: True
    stop_signal: signal.Signals = signal.SIGTERM
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: Path | None = None
    suspend_status: int | None = None  # the exit status with which it asks not to be restarted
    process: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    @property
    def suspended(self) -> bool:
        status = self.process.poll() if self.process else None
        return status is not None and status == self.suspend_status

    def start(self) -> None:
        """Stop any earlier run, and start it. This does not wait until it is ready."""
        self.stop()
        with open(self.log or os.dup(2), "ab") as output:  # noqa: PTH123
            if self.log:
                self._lock_log(output)
            self.process = subprocess.Popen(
                [
                    "sh",
                    "-c",
                    _STOP_WITH_PARENT,
                    self.stop_signal.name.removeprefix("SIG"),
                    *self.command,
                ],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env={**os.environ, **self.environment},
                cwd=self.cwd,
                # Ctrl-C reaches only us, and we stop children in order. A new session would do
                # that too, but Linux may give each session an equal CPU share, ignoring `nice`.
                process_group=0,
            )

    def _lock_log(self, log: BinaryIO) -> None:
        """Lock the log. The child and all that it starts inherit the lock, and keep it to the end.

        This waits for the server of a killed parent, which uses its data for some seconds more.
        """
        deadline = time.monotonic() + START_TIMEOUT_S
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                return fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.2)
        raise InputError(
            f"{self.name} is still running from an earlier start. End the processes that have "
            f"{self.log} open."
        )

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while not self.ready():
            if not self.running or time.monotonic() > deadline:
                raise InputError(f"{self.name} did not start. Its log is {self.log}.")
            time.sleep(0.2)

    def stop(self) -> None:
        if self.process is None:
            return
        process, self.process = self.process, None
        process.send_signal(self.stop_signal)
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_TIMEOUT_S)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
