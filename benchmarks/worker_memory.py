"""The peak memory of a worker that only embeds, after some records and after ten times as many.

Usage: worker_memory.py CORPUS.jsonl.gz [RECORDS]. It needs Linux.
"""

import gzip
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

LIMIT_MB, MOST_GROWTH = 2500, 1.1
POLARWATCH = [sys.executable, "-m", "polarwatch"]

few = int(sys.argv[2]) if sys.argv[2:] else 500
with gzip.open(sys.argv[1]) as corpus:
    lines = random.Random(0).sample([line for line in corpus if b'"msnbc"' not in line], 10 * few)

with tempfile.TemporaryDirectory() as home:
    os.environ["POLARWATCH_HOME"] = home
    up = subprocess.Popen([*POLARWATCH, "up", "--no-regard"], stdout=subprocess.PIPE)
    peaks = []
    try:
        up.stdout.readline()
        for count in (few, 10 * few):
            (path := Path(home, "records.jsonl")).write_bytes(b"".join(lines[:count]))
            subprocess.run([*POLARWATCH, "ingest", path, "--wait"], check=True)
            [worker] = [p for p in psutil.Process(up.pid).children() if "worker" in p.cmdline()]
            status = Path(f"/proc/{worker.pid}/status").read_text()
            peaks.append(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6)
            print(f"{count:,} records: {peaks[-1]:,.0f} MB")
    finally:
        up.terminate()
        up.wait()
print(f"{peaks[1] / peaks[0]:.2f} times the memory")
sys.exit(peaks[1] > LIMIT_MB or peaks[1] > MOST_GROWTH * peaks[0])
