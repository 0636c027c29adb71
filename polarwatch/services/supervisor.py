"""Keeps the child processes of `up` and `demo` running."""

import logging
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NoReturn

from polarwatch.records import InputError
from polarwatch.services.process import Child

RESTART_DELAY_S = 1
FEED_DELAY_S, LONGEST_FEED_DELAY_S = 5, 600  # a feed may stop for a reason that will not pass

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

    def keep_running(
        self, worker: Child, may_resume: Callable[[], bool], tend_feeds: Callable[[], None]
    ) -> NoReturn:
        """Restart every child that stops. A suspended worker waits until `may_resume` is true."""
        while True:
            tend_feeds()
            if worker.suspended:
                log.error(
                    "The worker stays stopped until you run `polarwatch rejects allow` or start "
                    "polarwatch again. Kafka keeps what arrives meanwhile."
                )
                _restart_stopped(self._children)
                while not may_resume():
                    tend_feeds()
                    _restart_stopped(self._children)
                worker.start()
            _restart_stopped(self._children)


@dataclass
class _Feed:
    child: Child
    started: float = 0
    delay_s: float = 0
    start_at: float | None = 0  # None from its start until it is seen to have stopped


class FeedProcesses:
    """Children that come and go. One that keeps stopping waits twice as long each time."""

    def __init__(self, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._feeds: list[_Feed] = []
        self._monotonic = monotonic

    def keep(self, wanted: Collection[Child]) -> None:
        """Stop those that are no longer wanted, and start those that are due."""
        for feed in [one for one in self._feeds if not _is_among(one.child, wanted)]:
            feed.child.stop()
            self._feeds.remove(feed)
        for child in wanted:
            if not _is_among(child, [feed.child for feed in self._feeds]):
                self._feeds.append(_Feed(child))
        now = self._monotonic()
        for feed in self._feeds:
            if feed.start_at is None and not feed.child.running:
                doubled = 0 if now - feed.started > LONGEST_FEED_DELAY_S else 2 * feed.delay_s
                feed.delay_s = min(max(doubled, FEED_DELAY_S), LONGEST_FEED_DELAY_S)
                feed.start_at = now + feed.delay_s
                log.warning(
                    "%s has stopped. It starts again in %g s", feed.child.name, feed.delay_s
                )
            elif feed.start_at is not None and now >= feed.start_at:
                feed.started, feed.start_at = now, None
                feed.child.start()

    def close(self) -> None:
        self.keep(())


def _is_among(one: Child, others: Collection[Child]) -> bool:
    return any((one.command, one.environment) == (x.command, x.environment) for x in others)


def _restart_stopped(children: list[Child]) -> bool:
    """Sleep briefly, restart the children that have stopped, and return whether any had."""
    time.sleep(RESTART_DELAY_S)
    stopped = [child for child in children if not (child.running or child.suspended)]
    for child in stopped:
        log.warning("%s has stopped, and is being started again", child.name)
        child.start()
    return bool(stopped)
