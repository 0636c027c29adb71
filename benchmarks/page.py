"""Each view of the page with a million mentions of one keyword, against a tenth as many.

Usage: page.py [MENTIONS [URL OF A SERVER]]. Without a URL it starts plain PostgreSQL.
Prints measure, result and target, separated by tabs, and exits 1 if a target is missed.

Both databases hold a year, made in SQL with short vectors. The ratios are for charts that are
drawn already, as drawing takes the same time in both and would hide a query that grows.
"""

import secrets
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from common import start_postgresql
from psycopg import ClientCursor
from psycopg.conninfo import make_conninfo
from psycopg.types.json import Jsonb

from polarwatch.jobs.frames import FRAMES
from polarwatch.periods import utc_today
from polarwatch.report.backlog import sampled_backlog
from polarwatch.report.page import render_page
from polarwatch.report.site import Site
from polarwatch.storage.database import connect, migrate, snapshot
from polarwatch.storage.mentions import series_id
from polarwatch.storage.studies import adopt_study
from polarwatch.study import load_study

MENTIONS, ROUNDS, LIMIT = 1_000_000, 5, 2
FIRST = 1_000  # mentions, in which the frames are found
STUDY = load_study(keywords="police", sides="cnn,foxnews")
POLICE = {"subject": "police in broadcast, cnn and foxnews"}
PASSAGES, TODAY = {"view": "passages", **POLICE}, str(utc_today())
VIEWS = {  # each address, and words that its page must have
    "overview": ({}, "Divergence spike"),
    "keyword": (POLICE, "chart-frames"),
    "keyword by day": (POLICE | {"grain": "day"}, "chart-regard-day"),
    "spike": ({"view": "alert", "id": "1"}, "chart-spike"),
    "regard": ({"view": "regard", **POLICE}, "chart-pairs-1"),
    "passages": (PASSAGES, "Whole record"),
    "passages of a day": (PASSAGES | {"since": TODAY, "until": TODAY}, "<blockquote"),
    "passages of a frame": (PASSAGES | {"frame": "1"}, "<blockquote"),
    "passages with a word": (PASSAGES | {"search": "reform"}, "<blockquote"),
    "passages with a word that none has": (PASSAGES | {"search": "unicorn"}, "passage"),
    "passages of a target": (PASSAGES | {"target": "mayor"}, "<blockquote"),
    "passages of a pair": (
        PASSAGES | {"actor": "mayor", "relation": "harm", "recipient": "town"},
        "<blockquote",
    ),
    "records of a found word": (
        {"view": "passages", "subject": "reform in broadcast, cnn and foxnews"},
        "<blockquote",
    ),
}


def fill(db, mentions):
    migrate(db)
    adopt_study(db, STUDY)
    sides = STUDY.sides_in("broadcast")
    for side in sides:
        series_id(db, STUDY.series("police", "broadcast", side))
    noise = np.random.default_rng(0).normal(0, 0.1, (FIRST, 16))
    vectors = noise + np.eye(16)[np.arange(FIRST) % 3]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    db.execute("CREATE TEMP TABLE vectors (place integer PRIMARY KEY, vector bytea)")
    rows = [(at, vector.astype("<f4").tobytes()) for at, vector in enumerate(vectors)]
    db.cursor().executemany("INSERT INTO vectors VALUES (%s, %s)", rows)
    results, records = Path(__file__).with_suffix(".sql").read_text().split("-- Records\n")
    rules = Jsonb({name: side.model_dump(mode="json") for name, side in sides.items()})
    given = {"mentions": mentions, "sides": rules, "vectors": FIRST}
    ClientCursor(db).execute(results, given)
    ClientCursor(db).execute(records, given | {"first": 1, "last": FIRST})
    FRAMES.run(db, on_demand=True)
    ClientCursor(db).execute(records, given | {"first": FIRST + 1, "last": mentions})
    db.execute("ANALYZE")


def seconds(db, choice, expected):
    started = time.perf_counter()
    with snapshot(db):
        page = render_page(Site(db, sampled_backlog(db), live=True), choice)
    if expected not in page:
        sys.exit(f"The page for {choice} lacks {expected!r}.")
    return time.perf_counter() - started


def main(mentions=MENTIONS, server=None):
    sizes, databases, missed = (int(mentions) // 10, int(mentions)), [], False
    with ExitStack() as stack:
        server = server or start_postgresql(stack)
        admin = stack.enter_context(connect(server))
        for size in sizes:
            admin.execute(f"CREATE DATABASE {(name := f'benchmark_{secrets.token_hex(8)}')}")
            stack.callback(admin.execute, f"DROP DATABASE {name} WITH (FORCE)")
            databases.append(stack.enter_context(connect(make_conninfo(server, dbname=name))))
            fill(databases[-1], size)
        for name, view in VIEWS.items():
            times = np.array([[seconds(db, *view) for db in databases] for _ in range(ROUNDS + 1)])
            (few, many), first = 1000 * times[1:].min(axis=0), 1000 * times[0, 1]
            result = (
                f"{many / few:.2f} times ({many:.0f} ms against {few:.0f}; {first:.0f} ms at first)"
            )
            measure = f"page, {name}: {sizes[1]:,} mentions against {sizes[0]:,}"
            print(measure, result, f"at most {LIMIT} times", sep="\t", flush=True)
            missed |= bool(many > LIMIT * few)
    return missed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
