"""How many keywords of synthetic speech come back from an HLS stream, and how fast on one core.

python benchmarks/speech.py TURNS.jsonl.gz FOLDER [--turns 120]

Real caption turns are spoken by two of Piper's voices, encoded as AAC at 64 kbit/s in chunks of
six seconds, served on this machine, and read as `follow stream --speech` reads them. So are ten
minutes of silence and synthetic music. FOLDER keeps the streams for the next run.

It needs the extra `speech`, the `ffmpeg` command, and for the first run `pip install piper-tts`.
The status is 1 if a target is missed.
"""

import argparse
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, zip_longest
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from polarwatch.inference.whisper import load_whisper, transcribe
from polarwatch.ingest.cleaning import clean
from polarwatch.ingest.feeds.captions import Station
from polarwatch.ingest.feeds.hls.speech import SpeechTrack
from polarwatch.ingest.feeds.hls.stream import Stream
from polarwatch.ingest.files import ReadOptions, read_files
from polarwatch.ingest.matching import Matcher
from polarwatch.ingest.media import Samples
from polarwatch.records import Record
from polarwatch.study import load_study

LEAST_RECALL, LEAST_SPEED = 0.9, 3
LONGEST_TURN = 300  # characters, so that a few minutes hold many keywords
RATE = 22_050  # Piper's
VOICES = ["ljspeech", "john"]
START = datetime(2020, 1, 1, tzinfo=UTC)
MATCHER = Matcher(load_study())


def keywords(text: str) -> Counter[str]:
    record = Record(id="1", time=START, medium="speech", source="cnn", text=text)
    return Counter(mention.series.keyword for mention in MATCHER.mentions(record))


def chosen_turns(path: Path, count: int) -> list[str]:
    """Turns of each keyword in rotation, for as long as it has any."""
    records = [one for one in read_files([path], ReadOptions()) if isinstance(one, Record)]
    random.Random(0).shuffle(records)
    by_keyword = defaultdict(list)
    for text in (clean(record).text.lower() for record in records):
        if len(text) <= LONGEST_TURN and (found := keywords(text)):
            by_keyword[min(found)].append(text)
    return [text for row in zip_longest(*by_keyword.values()) for text in row if text][:count]


def spoken(turns: list[str]) -> Samples:
    from piper import PiperVoice

    voices, pieces = [], []
    for name in VOICES:
        file = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
        config = hf_hub_download("rhasspy/piper-voices", f"{file}.json")
        voices.append(PiperVoice.load(hf_hub_download("rhasspy/piper-voices", file), config))
    for text, voice in zip(turns, cycle(voices)):
        pieces += [sentence.audio_float_array for sentence in voice.synthesize(text)]
        pieces.append(np.zeros(RATE // 3))
    return np.concatenate(pieces).astype(np.float32)


def silence_and_music() -> Samples:
    """A minute of silence, one of hiss, and eight of chords, drums and a melody with vibrato."""
    chance, time_s = np.random.default_rng(0), np.arange(RATE // 2) / RATE

    def note(semitones: int, vibrato: float, decay: float) -> Samples:
        phase = 2 * np.pi * 110 * 2 ** (semitones / 12) * time_s
        phase += vibrato * np.sin(2 * np.pi * 5.5 * time_s)
        tone = sum(np.sin(n * phase) / n for n in range(1, 9))
        return tone * np.exp(-decay * time_s) * np.minimum(time_s * 50, 1)

    beats = []
    for beat in range(8 * 120):
        root = [0, 5, 7, 0][beat // 4 % 4]
        chord = sum(note(root + step, 0, 4) for step in (0, 4, 7))
        melody = note(12 + chance.choice([0, 2, 4, 7, 9, 12]), 1, 1)
        drum = chance.normal(size=len(time_s)) * np.exp(-30 * time_s)
        beats.append(0.05 * chord + 0.15 * melody + 0.15 * drum)
    quiet = [np.zeros(60 * RATE), chance.normal(0, 0.01, 60 * RATE)]
    return np.concatenate([*quiet, *beats]).astype(np.float32)


def write_stream(samples: Samples, playlist: Path) -> None:
    source = ["-f", "f32le", "-ar", str(RATE), "-i", "-"]
    hls = ["-c:a", "aac", "-b:a", "64k", "-hls_time", "6", "-hls_playlist_type", "vod"]
    command = ["ffmpeg", "-v", "error", *source, *hls, str(playlist)]
    subprocess.run(command, input=samples.tobytes(), check=True)


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def followed(playlist: Path) -> tuple[list[str], float, float]:
    """The turns, the seconds of sound, and the seconds of processor time, with the server's."""
    lines = playlist.read_text().splitlines()
    sound_s = sum(float(line[8:].rstrip(",")) for line in lines if line.startswith("#EXTINF:"))
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(Handler, directory=playlist.parent)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{playlist.name}"
        started = time.process_time()
        with closing(Stream(url, SpeechTrack(Station("cnn", start=START), transcribe))) as stream:
            texts = [event.text for event in stream.read(None) if isinstance(event, Record)]
        server.shutdown()
    return texts, sound_s, time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="caption turns, as records")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--turns", type=int, default=120)
    arguments = parser.parse_args()
    os.environ["POLARWATCH_THREADS"] = "1"
    arguments.folder.mkdir(parents=True, exist_ok=True)
    talk, music = (arguments.folder / f"{n}-.m3u8" for n in (f"talk{arguments.turns}", "music"))
    turns = chosen_turns(arguments.path, arguments.turns)
    if not talk.exists():
        write_stream(spoken(turns), talk)
    if not music.exists():
        write_stream(silence_and_music(), music)

    load_whisper()
    texts, sound_s, processor_s = followed(talk)
    talk.with_suffix(".txt").write_text("\n".join(texts))
    said, heard = (sum(map(keywords, some), Counter()) for some in (turns, texts))
    for keyword in sorted(said | heard):
        print(f"{keyword}: {said[keyword]} said, {heard[keyword]} heard")
    recall, speed = (said & heard).total() / said.total(), sound_s / processor_s
    print(f"{len(turns)} turns: {recall:.0%} of {said.total()} keywords came back")
    print(f"{sound_s:.0f} s of speech in {processor_s:.0f} s: {speed:.1f} times real time")
    invented, sound_s, processor_s = followed(music)
    print(f"{sound_s:.0f} s of silence and music in {processor_s:.0f} s: {len(invented)} records")
    sys.exit(recall < LEAST_RECALL or speed < LEAST_SPEED or bool(invented))


if __name__ == "__main__":
    main()
