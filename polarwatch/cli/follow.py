import logging
import os
import signal
import stat
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import UTC
from enum import StrEnum
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Annotated

import typer

from polarwatch.cli.options import (
    BrokerOption,
    DatabaseOption,
    NamespaceOption,
    find_broker,
    find_database,
)
from polarwatch.cli.rss import listed_rss, rss_feed
from polarwatch.cli.stream import stream_feed
from polarwatch.records import InputError
from polarwatch.settings import read_settings
from polarwatch.study import Study, load_study

if TYPE_CHECKING:
    from polarwatch.ingest.feeds.captions import Station
    from polarwatch.ingest.feeds.feed import Feed
    from polarwatch.storage.database import Session
    from polarwatch.streams.kafka.topics import Broker

log = logging.getLogger(__name__)


class FeedName(StrEnum):
    CAPTIONS = "captions"
    STREAM = "stream"
    RSS = "rss"
    BLUESKY = "bluesky"
    X = "x"
    THIRD_EYE = "third-eye"


_FEEDS_THAT_TAKE = {
    "A file or URL": [FeedName.STREAM, FeedName.RSS, FeedName.CAPTIONS],
    "--source": [FeedName.STREAM, FeedName.RSS, FeedName.CAPTIONS],
    "--show": [FeedName.STREAM, FeedName.CAPTIONS],
    "--start": [FeedName.STREAM, FeedName.CAPTIONS],
    "--speech": [FeedName.STREAM, FeedName.RSS],
}


def follow(
    feed: Annotated[FeedName, typer.Argument(help="The feed. x needs POLARWATCH_X_TOKEN.")],
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            help="For stream, an HLS playlist's URL. For rss, the feeds' URLs. For captions, a "
            "growing SRT or WebVTT file, instead of standard input.",
            metavar="[URL... | FILE]",
        ),
    ] = None,
    source: Annotated[
        str | None, typer.Option(help="The channel or outlet. For rss, the URL's host by default.")
    ] = None,
    show: Annotated[str | None, typer.Option(help="The show that the captions are from.")] = None,
    start: Annotated[
        str | None,
        typer.Option(
            help="The time of caption offset 0:00. Without it, a pipe counts as live.",
            metavar="TIME",
        ),
    ] = None,
    speech: Annotated[
        bool, typer.Option("--speech", help="Transcribe the audio, even if it comes with its text.")
    ] = False,
    url: Annotated[
        str | None,
        typer.Option(
            help="Connect here instead of the feed's usual URL.", envvar="POLARWATCH_FEED_URL"
        ),
    ] = None,
    resolver: Annotated[
        str | None,
        typer.Option(
            help="Look up Bluesky handles at this URL instead of Bluesky's own.",
            envvar="POLARWATCH_BLUESKY_RESOLVER",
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

    targets = [target for target in targets or () if target != "-"]
    for (name, feeds), given in zip(
        _FEEDS_THAT_TAKE.items(), (targets, source, show, start, speech), strict=True
    ):
        if given and feed not in feeds:
            raise InputError(f"{name} is for {' and '.join(f'`follow {x}`' for x in feeds)} only.")
    if targets[1:] and feed is not FeedName.RSS:
        raise InputError(f"`follow {feed}` follows one channel. Run it once for each.")
    path, station, listed, names = None, None, [], [feed.value]
    if feed is FeedName.CAPTIONS:
        path = Path(targets[0]) if targets else None
        station = _station(path, source, show, start)
        names = [station.profile.name]
    elif feed is FeedName.STREAM:
        station = _station(None, source, show, start)
        names = [f"{'speech' if speech else feed}:{station.source}"]
    elif feed is FeedName.RSS:
        listed = listed_rss(targets or ([url] if url else []), source, speech)
        names = [one.name for one in listed]
    database_url = find_database(database)
    with open_database(database_url) as db:
        if retire:
            if unknown := [name for name in names if not retire_feed(db, name)]:
                raise InputError(
                    f"No feed {unknown[0]!r} is followed. `polarwatch status` lists them."
                )
            return
        study = stored_study(db) or load_study()
    if study.synthetic:
        raise InputError(
            "This monitor is running the demo. Follow real feeds with `polarwatch up`."
        )
    kafka = find_broker(broker, namespace)
    session = Session(database_url)  # it connects when it is first used
    if station and feed is FeedName.STREAM:
        chosen: list[Feed] = [stream_feed(targets[0] if targets else url, station, speech, study)]
    elif station:
        chosen = [_captions(station, path, study)]
    elif listed:
        chosen = [rss_feed(one, study, database_url) for one in listed]
    else:
        tag = f"polarwatch:{kafka.namespace}"
        chosen = [_network_feed(feed, url, resolver, study, tag, session)]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log.info("Following %s", ", ".join(one.profile.name for one in chosen))
    with closing(session), suppress(KeyboardInterrupt):
        _follow_all(chosen, kafka, database_url)


def _follow_all(feeds: Sequence["Feed"], kafka: "Broker", database_url: str) -> None:
    """Several feeds get a thread each, so that none waits for another. All stop when one does."""
    from polarwatch.streams.follow import follow_feed

    if len(feeds) == 1:
        follow_feed(feeds[0], kafka, database_url)
        return
    endings = SimpleQueue[Exception | None]()

    def run(feed: "Feed") -> None:
        try:
            follow_feed(feed, kafka, database_url)
            endings.put(None)
        except Exception as error:
            endings.put(error)

    for feed in feeds:
        Thread(target=run, args=[feed], daemon=True).start()
    if error := endings.get():
        raise error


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
    if not study.has_source("broadcast", station.source):
        log.warning("The study puts %r on no side, so its captions will not count.", station.source)
    return CaptionFile(station, path) if path else CaptionPipe(station, sys.stdin.fileno())


def _network_feed(
    name: FeedName,
    url: str | None,
    resolver: str | None,
    study: Study,
    tag: str,
    session: "Session",
) -> "Feed":
    from polarwatch.ingest.feeds import handles, jetstream, third_eye, x
    from polarwatch.storage.feed_memory import save_did, saved_dids
    from polarwatch.storage.studies import stored_study

    stored = partial(session.run, stored_study)
    if name is FeedName.BLUESKY:
        url = _checked(url, "ws") or jetstream.URL
        resolver = _checked(resolver, "http", "--resolver") or handles.RESOLVER
        if not jetstream.can_take_sides(study):
            log.warning(
                "The study names no Bluesky account by its handle (name.bsky.social) or DID, so "
                "no post will count until it does."
            )
        dids, save = session.run(saved_dids), partial(session.run, save_did)
        return jetstream.Jetstream(
            url, handles=handles.Handles(lambda: stored() or study, dids, save, resolver)
        )
    if name is FeedName.X:
        url = _checked(url, "http") or x.URL
        return x.FilteredStream(read_settings().x_token, study, tag, url, stored_study=stored)
    return third_eye.ThirdEye(_checked(url, "http") or third_eye.URL)


def _checked(url: str | None, scheme: str, option: str = "--url") -> str | None:
    import httpx

    if url is None:
        return None
    with suppress(httpx.InvalidURL):
        parts = httpx.URL(url)
        if parts.scheme in (scheme, f"{scheme}s") and parts.host and (parts.port or 0) < 2**16:
            return url
    raise InputError(f"{option}: the address must look like {scheme}s://host/path.")
