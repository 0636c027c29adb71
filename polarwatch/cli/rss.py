"""`follow rss`: its arguments, and what its feeds need of the database and of the models."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, TypeVar

from pydantic import ValidationError

from polarwatch.listed_feeds import MAX_FEEDS, ListedFeed, host_of
from polarwatch.records import InputError, explain
from polarwatch.study import Study

if TYPE_CHECKING:
    from polarwatch.ingest.feeds.rss import Rss
    from polarwatch.ingest.speech import Transcribe

T = TypeVar("T")

_LOADING = Lock()  # the feeds of one process share one model


def listed_rss(urls: list[str], source: str | None, speech: bool) -> list[ListedFeed]:
    if not 0 < len(urls) <= MAX_FEEDS:
        raise InputError(
            f"Give from 1 to {MAX_FEEDS} feeds, as in `follow rss https://host/feed --source NAME`."
        )
    listed = {}
    for number, url in enumerate(urls, 1):
        if not (host := host_of(url)):
            raise InputError(f"URL {number}: a feed's address must look like https://host/path.")
        try:
            name = source or host.removeprefix("www.")
            listed[url] = ListedFeed(kind="rss", url=url, source=name, speech=speech)
        except ValidationError as error:
            raise InputError(f"--{explain(error)}") from None
    return list(listed.values())


def rss_feed(listed: ListedFeed, study: Study, database_url: str) -> "Rss":
    """`study` serves until the database has one."""
    from polarwatch.ingest.feeds.rss import Rss
    from polarwatch.storage.database import Session
    from polarwatch.storage.feed_memory import known_items, remember_item, set_feed_medium
    from polarwatch.storage.studies import stored_study

    def run(work: Callable[..., T], *arguments: object) -> T:
        with closing(Session(database_url)) as session:  # it would be idle between polls
            return session.run(work, *arguments)

    return Rss(
        listed,
        study=lambda: run(stored_study) or study,
        known=partial(run, known_items, listed.source),
        remember=partial(run, remember_item, listed.source),
        set_medium=partial(run, set_feed_medium, listed.name),
        load_transcriber=_load_transcriber,
    )


def _load_transcriber() -> "Transcribe":
    from polarwatch.inference.whisper import load_whisper, transcribe

    with _LOADING:
        load_whisper()
    return transcribe
