"""`follow stream`: an HLS stream's captions, or its sound."""

import logging
from typing import TYPE_CHECKING

from polarwatch.records import InputError
from polarwatch.study import Study

if TYPE_CHECKING:
    from polarwatch.ingest.feeds.captions import Station
    from polarwatch.ingest.feeds.hls.stream import Stream

log = logging.getLogger(__name__)


def stream_feed(url: str | None, station: "Station", speech: bool, study: Study) -> "Stream":
    from polarwatch.inference.whisper import load_whisper, transcribe
    from polarwatch.ingest.feeds.hls.captions import CaptionTrack
    from polarwatch.ingest.feeds.hls.speech import SpeechTrack
    from polarwatch.ingest.feeds.hls.stream import Stream

    if not url:
        raise InputError(
            "Give the stream's address, as in `follow stream https://host/live.m3u8 --source NAME`."
        )
    feed = Stream(url, SpeechTrack(station, transcribe) if speech else CaptionTrack(station))
    if not study.has_source(feed.profile.medium, station.source):
        sides = study.sides_in(feed.profile.medium)
        table = next((name for name, its in study.sides.items() if its is sides), "broadcast")
        log.warning(
            "The study puts %r on no side, so its words will not count. Add it to the sources of "
            "a side in [sides.%s].",
            *(station.source, table),
        )
    if speech:
        load_whisper()
    return feed
