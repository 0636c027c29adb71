"""Keeps the child processes of `up` and `demo` running."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import NoReturn

from polarwatch.records import InputError
from polarwatch.services.process import Child

RESTART_DELAY_S = 1

log = logging.getLogger(__name__)


class Supervisor(ExitStack):
    """A context manager. Leaving it stops the children, in reverse order of their start."""

    def __init__(self) -> None:
        super().__init__()
        self._children: list[Child] = []

    def start(self, child: Child) -> None:
        self.callback(child.stop)
        self._children.append(child)
        child.start()

    def wait_until_ready(self) -> None:
        for child in self._children:
            child.wait_until_ready()

    def start_worker(self, worker: Child) -> None:
        """Start the worker, and block until it is ready or suspended.

        If it exits before that, it would only fail the same way again, so this raises InputError.
        It gets another try only if a service went down meanwhile, which may have been the cause.
        """
        services, service_failed = list(self._children), False
        self.start(worker)
        while True:
            service_failed |= _restart_stopped(services)
            if worker.ready():
                return
            if not worker.running:
                if worker.suspended:
                    return
                if not service_failed:
                    raise InputError("The worker could not start, for the reason above.")
                service_failed = False
                for service in services:
                    service.wait_until_ready()
                worker.start()

    def keep_running(self, worker: Child, may_resume: Callable[[], bool]) -> NoReturn:
        """Restart every child that stops. A suspended worker waits until `may_resume` is true."""
        while True:
            if worker.suspended:
                log.error(
                    "The worker stays stopped until you run `polarwatch rejects allow` or start "
                    "polarwatch again. Kafka keeps what arrives meanwhile."
                )
                _restart_stopped(self._children)
                while not may_resume():
                    _restart_stopped(self._children)
                worker.start()
            _restart_stopped(self._children)


def _restart_stopped(children: list[Child]) -> bool:
    """Sleep briefly, restart the children that have stopped, and return whether any had."""
    time.sleep(RESTART_DELAY_S)
    stopped = [child for child in children if not (child.running or child.suspended)]
    for child in stopped:
        log.warning("%s has stopped, and is being started again", child.name)
        child.start()
    return bool(stopped)
