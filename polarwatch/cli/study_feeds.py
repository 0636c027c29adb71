"""The `follow` processes that `up` runs, one for each feed of the stored study."""

import json
import logging
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

import psycopg

from polarwatch.listed_feeds import ListedFeed
from polarwatch.services.process import Child
from polarwatch.services.supervisor import FeedProcesses
from polarwatch.storage.database import Connection, DatabaseUnreachable, connect
from polarwatch.storage.feeds import retire_feed
from polarwatch.storage.settings import save_setting, setting
from polarwatch.storage.studies import stored_study

CHECK_EVERY_S = 5
STARTED = "feeds started by up"  # a setting, since the study may change while `up` is down

log = logging.getLogger(__name__)


class StudyFeeds:
    def __init__(self, database_url: str, environment: Mapping[str, str]) -> None:
        self._database_url, self._environment = database_url, environment
        self._processes = FeedProcesses()
        self._check_at = 0.0
        self._names: list[str] = []

    def tend(self) -> None:
        """Call it often. While the database is down, it does nothing."""
        if time.monotonic() < self._check_at:
            return
        with (
            suppress(DatabaseUnreachable, psycopg.OperationalError),
            connect(self._database_url) as db,
        ):
            feeds = study.feeds if (study := stored_study(db)) else ()
            self._processes.keep([self._child(feed) for feed in feeds])
            if (names := [feed.name for feed in feeds]) and names != self._names:
                log.info("The study's feeds, in its order: %s", ", ".join(names))
            self._names = names
            _retire_others(db, names)
        self._check_at = time.monotonic() + CHECK_EVERY_S

    def close(self) -> None:
        self._processes.close()

    def _child(self, feed: ListedFeed) -> Child:
        """The address goes in the environment, because other users can see a command line."""
        options = {"source": feed.source, "show": feed.show}
        command = [sys.executable, "-m", "polarwatch", "follow", feed.kind]
        command += [f"--{name}={value}" for name, value in options.items() if value]
        command += ["--speech"] * feed.speech
        environment = {**self._environment, "POLARWATCH_FEED_URL": feed.url}
        return Child(f"The feed {feed.name}", command, environment=environment)


def _retire_others(db: Connection, names: list[str]) -> None:
    """A feed that has left the study would otherwise be in an outage for ever."""
    if (before := json.loads(setting(db, STARTED) or "[]")) != names:
        for name in before:
            if name not in names and retire_feed(db, name):
                log.info("The feed %s has left the study, and is retired", name)
        save_setting(db, STARTED, json.dumps(names))
