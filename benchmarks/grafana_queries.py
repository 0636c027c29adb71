"""How long each of Grafana's queries takes on ten years and a million mentions.

python benchmarks/grafana_queries.py [--share 1] [URL OF A SERVER]

It fills a database of its own there, and drops it. Without a URL it starts plain PostgreSQL.
The rows are made in SQL, in the numbers that the jobs would write. Their values mean nothing.
"""

import argparse
import secrets
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from common import start_postgresql
from psycopg import ClientCursor
from psycopg.conninfo import make_conninfo
from psycopg.types.json import Jsonb

from polarwatch.alerts.grafana.check import Viewer
from polarwatch.periods import STORED_GRAINS, Grain
from polarwatch.storage.database import Connection, connect, migrate, timescale_version
from polarwatch.storage.roles import ensure_reader_role
from polarwatch.storage.studies import adopt_study
from polarwatch.study import load_study

DAYS, MENTIONS, LIMIT_MS = 3653, 1_000_000, 500


def fill(db: Connection, share: float) -> None:
    migrate(db)
    adopt_study(db, study := load_study())
    sizes = {"days": round(DAYS * share), "mentions": round(MENTIONS * share), "share": share}
    statements = Path(__file__).with_suffix(".sql").read_text()
    sides = {
        medium: {
            name: side.model_dump(mode="json") for name, side in study.sides_in(medium).items()
        }
        for medium in ("broadcast", "social")
    }
    subjects = {"keywords": list(study.watched), "sides": Jsonb(sides)}
    ClientCursor(db).execute(statements, sizes | subjects)
    db.execute("ANALYZE")


def measure(reader: Connection, days: int) -> dict[tuple[str, str], tuple[float, int]]:
    """Each query's worst milliseconds and most rows: once at each grain, and once on a week."""
    now, worst = datetime.now(UTC), {}
    for grain, span in [*((grain, days) for grain in STORED_GRAINS), (Grain.DAY, 7)]:
        viewer = Viewer(reader, now - timedelta(span), now, {"keyword": "police", "grain": grain})
        for answer in viewer.everything():
            if answer.fault:
                sys.exit(f"{answer.place}, {answer.name}: {answer.fault}")
            ms, rows = worst.get(key := (answer.place, answer.name), (0, 0))
            worst[key] = max(ms, answer.seconds * 1000), max(rows, len(answer.rows))
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", nargs="?", help="as a user who can create databases and roles")
    parser.add_argument("--share", type=float, default=1, help="of the full size")
    arguments = parser.parse_args()
    name, password = f"benchmark_{secrets.token_hex(8)}", secrets.token_hex()
    with ExitStack() as stack:
        server = arguments.server or start_postgresql(stack)
        admin = stack.enter_context(connect(server))
        admin.execute(f"CREATE DATABASE {name}")
        stack.callback(admin.execute, f"DROP ROLE IF EXISTS {name}")
        stack.callback(admin.execute, f"DROP DATABASE {name} WITH (FORCE)")
        url, started = make_conninfo(server, dbname=name), time.perf_counter()
        with connect(url) as db:
            fill(db, arguments.share)
            ensure_reader_role(db, name, password)
            kind = "TimescaleDB" if timescale_version(db) else "PostgreSQL"
        print(f"Filled {kind} in {time.perf_counter() - started:.0f} s", file=sys.stderr)
        with connect(make_conninfo(url, user=name, password=password)) as reader:
            worst = measure(reader, round(DAYS * arguments.share))
    ranked = sorted(worst.items(), key=lambda item: item[1], reverse=True)
    for (place, query), (ms, rows) in ranked[:10]:
        print(f"{ms:5.0f} ms {rows:7,} rows  {place}: {query}")
    empty = [": ".join(key) for key, (_, rows) in ranked if not rows]
    slow = sum(ms >= LIMIT_MS for ms, _ in worst.values())
    print(f"{len(worst)} queries. At {LIMIT_MS} ms or more: {slow}. With no rows: {empty}")
    sys.exit(bool(slow or empty))


if __name__ == "__main__":
    main()
