"""Decoding audio and video with FFmpeg's libraries, which are given bytes and never an address."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import chain, groupby
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from polarwatch.records import BadRecord

SAMPLE_RATE = 16_000  # which Whisper was trained on
MAX_PIXELS = 3840 * 2176  # of one picture

Samples = NDArray[np.float32]  # one channel at SAMPLE_RATE, from -1 to 1

# FFmpeg also reads playlists, whatever the file is named, and would open what they point to.
_OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,asf,avi,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,ogg,wav",
    "protocol_whitelist": "none",
    "max_pixels": str(MAX_PIXELS),
}


@contextmanager
def open_media(file: BinaryIO) -> Iterator[InputContainer]:
    """Raises BadRecord, in the block too, if the file cannot be decoded."""
    try:
        with av.open(file, "r", options=_OPTIONS, metadata_errors="ignore") as media:
            yield media
    except av.FFmpegError as error:
        raise BadRecord(f"not audio or video in a known format ({error.strerror})") from None


def _frames(media: InputContainer, stream: Any) -> Iterator[Any]:
    """A stream's frames. As in a player, a damaged packet is passed over."""
    for packet in media.demux(stream):
        with suppress(av.InvalidDataError):
            yield from packet.decode()


def read_sound(file: BinaryIO, longest: timedelta) -> Iterator[Samples]:
    """The first sound track, piece by piece. Raises BadRecord."""
    with open_media(file) as media:
        if not media.streams.audio:
            raise BadRecord("no sound track")
        count = 0
        for samples in _resampled(_frames(media, media.streams.audio[0])):
            if (count := count + len(samples)) > longest.total_seconds() * SAMPLE_RATE:
                raise BadRecord(f"too long: the limit is {longest} of sound")
            yield samples
        if not count:
            raise BadRecord("no sound that can be decoded")


def _resampled(sound: Iterator[Any]) -> Iterator[Samples]:
    """The rate and the channels may change midway, as where a commercial was spliced in."""
    for _, alike in groupby(sound, lambda one: (one.rate, one.layout.name, one.format.name)):
        resampler = av.AudioResampler("s16", "mono", SAMPLE_RATE, frame_size=SAMPLE_RATE)
        for frame in chain(alike, [None]):  # None flushes
            for piece in resampler.resample(frame):
                yield piece.to_ndarray()[0].astype(np.float32) / np.float32(2**15)
