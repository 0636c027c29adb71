"""How fast `polarwatch read` turns SRT cues into records, and whether its memory stays flat.

python benchmarks/read.py [--files 20] [FOLDER OF INTERNET ARCHIVE SRT FILES]
"""

import argparse
import itertools
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

CUES_PER_HOUR = 1500
WORDS = "THE A OF AND THAT WE SAID PRESIDENT PEOPLE TODAY COUNTRY THINK VERY NEW YEAR".split()  # noqa: SIM905


def synthetic_hour(path: Path) -> Path:
    """A speaker every seven cues and a keyword every 300, about as in real news."""
    chance, blocks = random.Random(0), []
    for number in range(CUES_PER_HOUR):
        start, end = (f"00:{s // 60:02}:{s % 60:02},000" for s in (2 * number, 2 * number + 2))
        words = [">>"] * (number % 7 == 0) + ["POLICE"] * (number % 300 == 0)
        text = " ".join(words + chance.choices(WORDS, k=6))
        blocks.append(f"{number + 1}\n{start} --> {end}\n{text}\n")
    path.write_text("\n".join(blocks))
    return path


def measure(samples: list[Path], files: int, folder: Path) -> tuple[int, float, float]:
    """The cues, the seconds with start-up, and the peak memory in MiB, of one whole command."""
    folder.mkdir()
    cues = 0
    for day, sample in zip(range(files), itertools.cycle(samples), strict=False):
        aired = date(2010, 1, 1) + timedelta(days=day)
        shutil.copy(sample, folder / f"CNNW_{aired:%Y%m%d}_180000_News.cc5.srt")
        cues += sample.read_bytes().count(b" --> ")
    command = [sys.executable, "-m", "polarwatch", "read", folder]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("polarwatch read failed")
    return cues, time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="without it, synthetic captions")
    parser.add_argument("--files", type=int, default=20, help="in the smaller of the two runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, peaks = Path(name), []
        if arguments.folder:
            samples = sorted(arguments.folder.glob("*.srt"))
        else:
            samples = [synthetic_hour(scratch / "hour.srt")]
        for files in (arguments.files, 10 * arguments.files):
            cues, seconds, peak = measure(samples, files, scratch / str(files))
            peaks.append(peak)
            print(f"{files} files, {cues:,} cues: {cues / seconds:,.0f} cues/s, {peak:.0f} MiB")
    print(f"Memory over ten times the files: {peaks[1] / peaks[0]:.2f} times")


if __name__ == "__main__":
    main()
