"""The scores job on real PostgreSQL, with stand-in vectors: its time and memory. It needs Linux.

Prints `measure<TAB>result<TAB>target`, and exits with 1 if a target is missed. It starts a private
PostgreSQL, unless POLARWATCH_TEST_DATABASE names a running one.
"""

import argparse
import multiprocessing
import os
import re
import sys
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import numpy as np
from common import exit_status, report, start_postgresql

from polarwatch.jobs.scores import SCORES
from polarwatch.storage.database import connect, migrate, scalar
from polarwatch.storage.mentions import series_id
from polarwatch.storage.stale import Input, mark_for
from polarwatch.storage.studies import adopt_study
from polarwatch.storage.sums import add_to_sums
from polarwatch.study import load_study

KEYWORD, MEDIUM, SIDES, DIMENSIONS = "police", "social", ("left", "right"), 768
STUDY = load_study(keywords=KEYWORD, sides=SIDES)
TODAY = date(2019, 11, 30)  # 300 days of history lie in its year, and it ends a month
MENTIONS_A_DAY = 300

# The unit of a day's nth mention, and the number of timed runs. In the last two, ten times the
# history has ten times the units.
SPEAKERS = {
    "500 accounts": (lambda day, n: f"account:{(day.toordinal() * 302 + n) % 500}", 3),
    "10 shows a day": (lambda day, n: f"show:{n % 10}:{day}", 3),
    "a new account for each mention": (lambda day, n: f"account:{day}:{n}", 1),
}
COLUMNS = {
    **{"series_id": "int4", "time": "timestamptz", "vector": "bytea", "fingerprint": "int8"},
    **dict.fromkeys(["unit", "record_id", "source", "passage", "precedence"], "text"),
    **dict.fromkeys(["ordinal", "keyword_start", "keyword_end"], "int4"),
    "repeat": "bool",
}


class Evening(datetime):
    """The jobs' clock. Today's own date may have too little of its year behind it."""

    @classmethod
    def now(cls, tz=None):
        return datetime(TODAY.year, TODAY.month, TODAY.day, 20, tzinfo=tz)


@contextmanager
def database(server):
    name = f"bench_{uuid.uuid4().hex[:12]}"
    with connect(server) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            with connect(urlsplit(server)._replace(path=f"/{name}").geturl()) as db:
                migrate(db)
                adopt_study(db, STUDY)
                yield db
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def add_days(db, days_back, mentions, unit_of):
    """Write the mentions and their sums directly, and as already scored."""
    ids = [series_id(db, STUDY.series(KEYWORD, MEDIUM, side)) for side in SIDES]
    for back in days_back:
        day, noise = TODAY - timedelta(back), np.random.default_rng(back)
        vectors = noise.random((mentions, DIMENSIONS), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        start, step = datetime(day.year, day.month, day.day, tzinfo=UTC), timedelta(0.8) / mentions
        rows = [(ids[n % 2], start + n * step, x.tobytes()) for n, x in enumerate(vectors)]
        copy = f"COPY mentions ({', '.join(COLUMNS)}) FROM STDIN (FORMAT BINARY)"
        with db.transaction():
            with db.cursor().copy(copy) as table:
                table.set_types(list(COLUMNS.values()))
                for n, row in enumerate(rows):
                    texts = unit_of(day, n), f"{day}:{n}", "posts", "police " * 30, ""
                    table.write_row((*row, back * mentions + n, *texts, 0, 0, 6, False))
            add_to_sums(db, [(*row, 1) for row in rows])
            db.execute("DELETE FROM stale_work")
    db.execute("ANALYZE")


def score_today(url):
    """The job's seconds for today, its week, month, rolling window and year; and its peak GB."""
    with connect(url) as db, patch("polarwatch.periods.datetime", Evening):
        mark_for(db, SCORES.name, Input.MENTIONS, KEYWORD, MEDIUM, [TODAY])
        db.execute("DELETE FROM period_scores")
        started = time.perf_counter()
        SCORES.run(db, on_demand=True)
        took = time.perf_counter() - started
        scored = scalar(db, "SELECT n_a + n_b FROM period_scores WHERE grain = 'year'")
        if scored != scalar(db, "SELECT sum(n) FROM sums WHERE grain = 'day'"):
            sys.exit("The job did not score the whole year.")
    peak_kib = re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]
    return took, int(peak_kib) * 1024 / 1e9


def history(server, job, scale):
    mentions = max(20, round(MENTIONS_A_DAY * scale))
    for speakers, (unit_of, runs) in SPEAKERS.items():
        with database(server) as short, database(server) as long:
            add_days(short, range(1 + 30), mentions, unit_of)
            add_days(long, range(1 + 300), mentions, unit_of)
            # They alternate. The first run of each also stores its months, if they have few units.
            urls = [short.url, long.url] * (1 + runs)
            seconds = [took for took, _ in job.map(score_today, urls)][2:]
        before, after = min(seconds[::2]), min(seconds[1::2])
        report(
            f"scoring after one new day, with ten times the history: {speakers}",
            f"{after / before:.2f} times ({after:.2f} s against {before:.2f} s)",
            "1.2",
            after <= 1.2 * before,
        )


def memory(server, job, scale):
    mentions = max(20, round(10_000 * scale))
    with database(server) as db:
        add_days(db, range(30), mentions, lambda day, n: f"account:anon-{day:%d}{n:022}")
        took, peak = job.submit(score_today, db.url).result()
    what = f"a month of {30 * mentions:,} accounts, scored"
    report(what, f"{peak:.2f} GB (in {took:.0f} s)", "3 GB", peak < 3)


ROWS = {"history": history, "memory": memory}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row", action="append", choices=ROWS, help="only this; repeatable")
    parser.add_argument("--scale", type=float, default=1, help="of the amounts, for a trial run")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # for the job's process, as a worker starts it
    with ExitStack() as services:
        address = os.environ.get("POLARWATCH_TEST_DATABASE") or start_postgresql(services)
        for row in options.row or ROWS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                ROWS[row](address, process, options.scale)
    sys.exit(exit_status())
