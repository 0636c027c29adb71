"""Make demo.zip, the backup that every later version must open, and demo.json, what it holds.

    python tests/backup/make_demo.py

After the first release, never run it again: the value of the backup is its age.
"""

import json
import sys
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from harness import Monitor  # noqa: E402

from polarwatch.ingest import synthetic  # noqa: E402
from polarwatch.services.kafka import private_kafka  # noqa: E402
from polarwatch.services.postgresql import private_postgresql  # noqa: E402
from polarwatch.storage.database import migrate  # noqa: E402
from polarwatch.storage.settings import adopt_study  # noqa: E402
from polarwatch.streams.producer import Producer  # noqa: E402
from polarwatch.streams.topics import Broker, Lane  # noqa: E402

NOW = datetime(2024, 3, 5, tzinfo=UTC)
SINCE = NOW - timedelta(days=8)  # into February; a day of the demo takes 130 kB
EXPORTS = ["scores --period day", "scores --period month", "regard_gaps", "rejects"]

with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
    folder = Path(scratch)
    (kafka, servers), (postgresql, url) = private_kafka(folder), private_postgresql(folder)
    for server in kafka, postgresql:
        stack.callback(server.stop)
        server.start()
        server.wait_until_ready()
    monitor = stack.enter_context(Monitor(Broker(servers, "demo"), url, folder))
    migrate(monitor.db)
    adopt_study(monitor.db, synthetic.STUDY)

    worker = monitor.start_worker("--regard")
    records = list(takewhile(lambda record: record.time >= SINCE, synthetic.history(NOW)))
    repeat = records[0].model_copy(update={"id": "synthetic-repeat"})
    monitor.send([*records, repeat, records[1].model_copy(update={"deleted": True})])
    with Producer(monitor.broker, Lane.LIVE) as producer:
        producer.send_bytes(monitor.broker.topics(Lane.LIVE)[0], "key", b"not\ta\\record\0\xff")
    monitor.drain()
    worker.stop()

    exports = {
        name: json.loads(monitor.run("export", "--format=json", "--table", *name.split()).stdout)
        for name in EXPORTS
    }
    tables = monitor.query("SELECT tablename FROM pg_tables WHERE schemaname = 'polarwatch_store'")
    rows = {name: monitor.query(f"SELECT count(*) FROM {name}")[0][0] for (name,) in sorted(tables)}
    monitor.run("backup", folder / "demo.zip")

    (HERE / "demo.zip").write_bytes((folder / "demo.zip").read_bytes())
    held = {"records": len(records), "rows": rows, "exports": exports}
    (HERE / "demo.json").write_text(json.dumps(held, indent=0) + "\n")
    print(f"{rows['mentions']} mentions in {(HERE / 'demo.zip').stat().st_size:,} bytes")
