import logging
import os
import signal
import stat
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarwatch.cli.options import (
    BrokerOption,
    DatabaseOption,
    NamespaceOption,
    find_broker,
    find_database,
)
from polarwatch.records import InputError
from polarwatch.settings import read_settings
from polarwatch.study import Study, load_study

if TYPE_CHECKING:
    from polarwatch.ingest.feeds.captions import Station
    from polarwatch.ingest.feeds.feed import Feed

log = logging.getLogger(__name__)


class FeedName(StrEnum):
    CAPTIONS = "captions"
    BLUESKY = "bluesky"
    X = "x"
    THIRD_EYE = "third-eye"


def follow(
    feed: Annotated[FeedName, typer.Argument(help="The feed. x needs POLARWATCH_X_TOKEN.")],
    path: Annotated[
        Path | None, typer.Argument(help="A growing SRT or WebVTT file, instead of standard input.")
    ] = None,
    source: Annotated[str | None, typer.Option(help="The channel of the captions.")] = None,
    show: Annotated[str | None, typer.Option(help="The show that the captions are from.")] = None,
    start: Annotated[
        str | None,
        typer.Option(
            help="The time of caption offset 0:00. Without it, a pipe counts as live.",
            metavar="TIME",
        ),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            help="Connect here instead of the feed's usual URL.", envvar="POLARWATCH_FEED_URL"
        ),
    ] = None,
    retire: Annotated[
        bool, typer.Option("--retire", help="Stop expecting this feed, and end its outage.")
    ] = False,
    broker: BrokerOption = None,
    namespace: NamespaceOption = None,
    database: DatabaseOption = None,
) -> None:
    """Send a live feed to the monitor, until it ends or is stopped."""
    from polarwatch.storage.database import Session, open_database
    from polarwatch.storage.feeds import retire_feed
    from polarwatch.storage.studies import stored_study
    from polarwatch.streams.follow import follow_feed

    path = None if path == Path("-") else path
    station = _station(path, source, show, start) if feed is FeedName.CAPTIONS else None
    if not station and (path or source or show or start):
        raise InputError("A file, --source, --show and --start are for `follow captions` only.")
    database_url = find_database(database)
    with open_database(database_url) as db:
        if retire:
            name = station.profile.name if station else feed.value
            if not retire_feed(db, name):
                raise InputError(f"No feed {name!r} is followed. `polarwatch status` lists them.")
            return
        study = stored_study(db) or load_study()
    if study.synthetic:
        raise InputError(
            "This monitor is running the demo. Follow real feeds with `polarwatch up`."
        )
    kafka = find_broker(broker, namespace)
    session = Session(database_url)  # it connects when it is first used
    if station:
        chosen = _captions(station, path, study)
    else:
        tag = f"polarwatch:{kafka.namespace}"
        chosen = _network_feed(feed, url, study, tag, partial(session.run, stored_study))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log.info("Following %s", chosen.profile.name)
    with closing(session), suppress(KeyboardInterrupt):
        follow_feed(chosen, kafka, database_url)


def _station(
    path: Path | None, source: str | None, show: str | None, start: str | None
) -> "Station":
    from polarwatch.ingest.feeds.captions import Station
    from polarwatch.ingest.feeds.feed import now
    from polarwatch.ingest.feeds.segments import Segment
    from polarwatch.ingest.files.times import read_start
    from polarwatch.ingest.internet_archive import programme_in

    if path and (programme := programme_in(path.name)):
        return Station(programme.source, programme.show or show, programme.start)
    if not source:
        raise InputError("Pass --source, to say which channel the captions are from.")
    zero = read_start(start, None, UTC) if start else None
    try:
        valid = Segment.from_fields(
            {"source": source, "show": show, "time": zero or now(), "text": ""}
        )
    except InputError as error:
        raise InputError(f"--{error}".replace("--time", "--start")) from None
    return Station(valid.source, valid.show, zero)


def _captions(station: "Station", path: Path | None, study: Study) -> "Feed":
    from polarwatch.ingest.feeds.captions import CaptionFile, CaptionPipe

    if path and not path.is_file():
        raise InputError(f"{path} is not a file. A pipe goes to standard input.")
    if not station.start and (path or stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)):
        raise InputError("A file's cues have no date. Pass --start, as 2019-06-03T21:00Z.")
    if not any(station.source in side.sources for side in study.sides_in("broadcast").values()):
        log.warning("The study puts %r on no side, so its captions will not count.", station.source)
    return CaptionFile(station, path) if path else CaptionPipe(station, sys.stdin.fileno())


def _network_feed(
    name: FeedName,
    url: str | None,
    study: Study,
    tag: str,
    stored_study: Callable[[], Study | None],
) -> "Feed":
    from polarwatch.ingest.feeds import jetstream, third_eye, x

    if name is FeedName.BLUESKY:
        url = _checked(url, "ws") or jetstream.URL
        if not jetstream.can_take_sides(study):
            log.warning(
                "The study names no Bluesky account by its DID (did:plc:...), so no post will "
                "count until it does."
            )
        return jetstream.Jetstream(url)
    if name is FeedName.X:
        url = _checked(url, "http") or x.URL
        return x.FilteredStream(read_settings().x_token, study, tag, url, stored_study=stored_study)
    return third_eye.ThirdEye(_checked(url, "http") or third_eye.URL)


def _checked(url: str | None, scheme: str) -> str | None:
    import httpx

    if url is None:
        return None
    with suppress(httpx.InvalidURL):
        parts = httpx.URL(url)
        if parts.scheme in (scheme, f"{scheme}s") and parts.host and (parts.port or 0) < 2**16:
            return url
    raise InputError(f"--url: this feed's address must look like {scheme}s://host/path.")
