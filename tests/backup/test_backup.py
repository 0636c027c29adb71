"""`backup` and `restore`, mostly on demo.zip, which every version must open and upgrade."""

import io
import json
import resource
import zipfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from harness import Monitor, new_database, polarwatch, record, write_records
from kafka import TopicPartition
from two_sides import store_records
from typer.testing import CliRunner

from polarwatch.cli import app
from polarwatch.ingest.synthetic import STUDY
from polarwatch.jobs.scores import SCORES
from polarwatch.records import InputError
from polarwatch.storage.backup import MANIFEST, read_backup, write_backup
from polarwatch.storage.database import connect, known_migrations, migrate, scalar
from polarwatch.storage.health import delete_heartbeat, save_heartbeat
from polarwatch.storage.offsets import missed_by_lane, record_missed
from polarwatch.storage.stale import Input, mark_changed
from polarwatch.storage.studies import adopt_study
from polarwatch.streams.kafka.producer import Producer
from polarwatch.streams.kafka.rewind import rewind_if_restored
from polarwatch.streams.kafka.topics import Lane
from polarwatch.study import load_study

pytestmark = pytest.mark.slow

DEMO = Path(__file__).with_name("demo.zip")
HELD = json.loads(DEMO.with_suffix(".json").read_text())
NO_RATES = {"rate_a": None, "rate_b": None}  # its words were not counted
BOOKKEEPING = {"settings", "stale_days", "stale_regard", "untested_days", "waiting_years"}


@pytest.fixture
def new():
    """Makes an empty database on a server, and gives its URL and a connection."""
    with ExitStack() as stack:

        def new(server):
            url = stack.enter_context(new_database(server))
            return url, stack.enter_context(connect(url))

        yield new


def run(command, file, url, **options):
    return polarwatch(command, file, "--database", url, **options).stderr


def invoke(*arguments):
    """A command in this process, which saves a second."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def refusal(command, file, url):
    with pytest.raises(InputError) as caught:
        invoke(command, file, "--database", url)
    return str(caught.value)


def load_demo(db):
    with DEMO.open("rb") as file:
        read_backup(db, file)


def tables(db):
    rows = db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'polarwatch_store'")
    return [name for (name,) in rows]


def contents(db):
    """Every row of every table, and where each sequence stands."""
    rows = {
        name: sorted(db.execute(f"SELECT t::text FROM {name} t").fetchall()) for name in tables(db)
    }
    rows["settings"] = [row for row in rows.get("settings", []) if "(restored," not in row[0]]
    sequences = "SELECT sequencename, last_value FROM pg_sequences WHERE schemaname ~ '^polarwatch'"
    return rows, dict(db.execute(sequences).fetchall())


def rules(db):
    triggers = "SELECT tgname FROM pg_trigger WHERE tgrelid = %s::regclass AND NOT tgisinternal"
    keys = "SELECT conname FROM pg_constraint WHERE conrelid = %s::regclass"
    query = f"{triggers} UNION {keys} ORDER BY 1"
    return {name: db.execute(query, [name, name]).fetchall() for name in tables(db)}


def stored_scores(db):
    return db.execute("SELECT * FROM period_scores ORDER BY 1, 2, 3, 4").fetchall()


def assert_rescored(rows, held):
    """The release's scores, but for the interval, which now agrees with the test."""
    assert len(rows) == len(held) > 0
    for row, old in zip(rows, held, strict=True):
        kept = {name: value for name, value in old.items() if name not in ("low", "high")}
        assert {name: row[name] for name in kept | NO_RATES} == pytest.approx(
            kept | NO_RATES, abs=1e-9
        )
        assert 0 < row["units_a"] + row["units_b"] <= row["n_a"] + row["n_b"]
        assert (row["low"] is None) == (old["low"] is None) == (row["separation"] is None)
        assert row["low"] is None or (row["low"] > 0) == (row["p_value"] <= 0.05)


def test_demo_backup_opens_with_all_that_it_held(database_url):
    run("restore", DEMO, database_url)
    with connect(database_url) as db:
        held = {name: count for name, count in HELD["rows"].items() if name not in BOOKKEEPING}
        held["archive"] = held.pop("texts")
        counts = {name: scalar(db, f"SELECT count(*) FROM {name}") for name in held}
        assert counts == held | {"migrations": len(known_migrations())}
        names = {row.name for row in db.execute("SELECT name FROM settings")}
        assert names == {"study", "pseudonym key", "encoder", "regard model", "restored"}
        assert counts["mentions"] == counts["mention_regard"] == HELD["records"] > 100
        assert scalar(db, "SELECT content FROM rejected_messages") == b"not\ta\\record\0\xff"

        vectors = defaultdict(list)
        for row in db.execute("SELECT * FROM mentions WHERE NOT repeat"):
            for period in ("day", row.time.date()), ("month", row.time.date().replace(day=1)):
                vectors[row.series_id, *period].append(np.frombuffer(row.vector, "<f4"))
        sums = db.execute("SELECT series_id, grain, first_day, n, total FROM sums").fetchall()
        assert {row[:3]: row.n for row in sums} == {key: len(v) for key, v in vectors.items()}
        for row in sums:
            np.testing.assert_allclose(row.total, np.sum(vectors[row[:3]], 0, float), atol=1e-9)

        for name, rows in HELD["exports"].items():
            options = ["--format=json", "--database", database_url, "--table", *name.split()]
            exported = json.loads(invoke("export", *options))
            if name.startswith("scores"):
                assert_rescored(exported, rows)
            else:
                assert exported == rows != []

        saved = stored_scores(db)
        db.execute("DELETE FROM period_scores")
        mark_changed(db, Input.MENTIONS, db.execute("SELECT series_id, time::date FROM mentions"))
        SCORES.run(db, on_demand=True)
        assert stored_scores(db) == [pytest.approx(row, abs=1e-9) for row in saved]


@pytest.mark.parametrize(
    ("old", "young"), [("postgresql", "timescaledb"), ("timescaledb", "postgresql")]
)
def test_backup_moves_whole_to_the_other_kind_of_database(request, new, tmp_path, old, young):
    (old_url, source), (url, db) = (new(request.getfixturevalue(kind)) for kind in (old, young))
    load_demo(source)
    for setting in "datestyle = 'SQL, DMY'", "extra_float_digits = -5", "bytea_output = escape":
        source.execute(f"ALTER DATABASE {source.info.dbname} SET {setting}")
    migrate(db)  # a monitor has been started here, and given nothing
    adopt_study(db, load_study())
    expected_rules = rules(db)

    run("backup", file := tmp_path / "saved.zip", old_url)
    assert [(path, path.stat().st_mode & 0o777) for path in tmp_path.iterdir()] == [(file, 0o600)]
    run("restore", file, url)
    assert contents(db) == contents(source)
    assert rules(db) == expected_rules
    in_chunks = scalar(db, "SELECT count(*) FROM ONLY mentions") == 0
    assert in_chunks == (young == "timescaledb")


def test_backup_is_one_snapshot_and_holds_up_no_writer(database_url, postgresql, new):
    class Busy(io.BytesIO):
        def write(self, content):
            if content[:2] == b"PK":  # a table begins
                late = record(id=str(self.tell()), source="harbor-news", text="police")
                rival.execute("SET lock_timeout = '10s'")
                store_records(rival, STUDY, [late])
            return super().write(content)

    with connect(database_url) as db, connect(database_url) as rival:
        migrate(db)
        adopt_study(db, STUDY)
        store_records(db, STUDY, [record(source="harbor-news")])
        before, _ = contents(db)
        write_backup(db, file := Busy())
        assert scalar(db, "SELECT count(*) FROM mentions") > 10
    _, restored = new(postgresql)
    read_backup(restored, file)
    assert contents(restored)[0] == before


def test_older_backup_is_loaded_at_its_own_migration_and_upgraded(
    one_database_url, postgresql, new, tmp_path
):
    (_, demo), (old_url, old) = new(postgresql), new(postgresql)
    load_demo(demo)
    migrate(old, through=known_migrations()[0])
    for name in "settings", "series", "ledger", "mentions", "sums", "period_scores":
        columns = [column.name for column in old.execute(f"TABLE {name}").description]
        taken = demo.cursor().copy(f"COPY {name} ({', '.join(columns)}) TO STDOUT")
        with taken as rows, old.cursor().copy(f"COPY {name} FROM STDIN") as table:
            table.write(b"".join(map(bytes, rows)))
    run("backup", file := tmp_path / "old.zip", old_url)
    run("restore", file, one_database_url)
    migrate(old)
    with connect(one_database_url) as db:
        for upgraded in db, old:  # each has noted when it was upgraded
            upgraded.execute("UPDATE study_versions SET time = 'epoch'")
        assert contents(db) == contents(old)
        assert stored_scores(db) == stored_scores(demo)
        assert scalar(db, "SELECT count(*) FROM stale_work WHERE job = 'spikes'")  # by a migration


@pytest.mark.timeout(1500)  # a first start compiles the int8 encoder
def test_released_backup_starts_keeps_its_scores_and_takes_new_records(one_monitor):
    one_monitor.run("restore", DEMO)
    one_monitor.start_worker()
    one_monitor.send([record(source=side, time="2024-05-01") for side in STUDY.sides["broadcast"]])
    one_monitor.drain()
    scores = one_monitor.export()
    [new] = [row for row in scores if row["period"] == "2024-05"]
    assert (new["n_a"], new["n_b"]) == (1, 1)
    assert_rescored([row for row in scores if row != new], HELD["exports"]["scores --period month"])


def changed(name, change):
    """demo.zip with one member changed, or left out for None."""
    with zipfile.ZipFile(DEMO) as demo, zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for member in demo.namelist():
            content = change(demo.read(member)) if member == name else demo.read(member)
            if content is not None:
                archive.writestr(member, content)
    return file.getvalue()


def with_manifest(**fields):
    return changed(MANIFEST, lambda text: json.dumps(json.loads(text) | fields))


def test_damaged_or_newer_backup_is_refused_and_leaves_nothing(one_database_url, tmp_path):
    whole, stored = DEMO.read_bytes(), changed(None, None)
    damaged = [
        whole[: len(whole) // 2],
        stored.replace(b"\tmonth\t2024-03-01\t", b"\tmonth\t2024-01-01\t", 1),  # in the sums
        changed("tombstones.tsv", lambda _: None),
        changed("sums.tsv", lambda rows: rows.partition(b"\n")[2]),
        changed("sums.tsv", lambda rows: b"\x1b[2J" + rows),
    ]
    newer = [with_manifest(format=2), with_manifest(migrations=[*known_migrations(), "999.sql"])]
    for content in damaged + newer:
        (file := tmp_path / "bad.zip").write_bytes(content)
        message = refusal("restore", file, one_database_url)
        assert ("newer polarwatch" if content in newer else "is damaged") in message
        assert message.endswith("Nothing was restored.")
        assert "\x1b" not in message
    with connect(one_database_url) as db:
        assert tables(db) == []


def test_database_in_use_is_not_restored_into(db, database_url):
    save_heartbeat(db, "elsewhere", "torch")
    assert "A worker is using" in refusal("restore", DEMO, database_url)
    delete_heartbeat(db, "elsewhere")
    adopt_study(db, study := load_study())
    store_records(db, study, [record()])
    before = contents(db)
    assert "has data" in refusal("restore", DEMO, database_url)
    assert contents(db) == before


def test_backup_that_fails_leaves_no_file_and_replaces_none(postgresql, new, tmp_path):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    (url, db), file = new(postgresql), tmp_path / "saved.zip"
    assert "not set up" in refusal("backup", file, url)
    load_demo(db)
    assert "Cannot write" in run("backup", file, url, status=1, preexec_fn=fill_the_disk)
    assert list(tmp_path.iterdir()) == []
    file.write_text("last year's")
    assert "never replaces" in refusal("backup", file, url)
    assert file.read_text() == "last year's"


def test_private_folder_is_filled_when_new_and_saved_when_stopped(one_database_url, tmp_path):
    home, file = {"POLARWATCH_HOME": str(tmp_path / "new home")}, tmp_path / "saved.zip"
    assert "stored nothing" in polarwatch("backup", file, environment=home, status=1).stderr
    polarwatch("restore", DEMO, environment=home)
    polarwatch("backup", file, environment=home)
    run("restore", file, one_database_url)
    with connect(one_database_url) as db:
        assert scalar(db, "SELECT count(*) FROM mentions") == HELD["records"]


def test_records_stored_after_the_backup_come_back_from_kafka(
    one_monitor, postgresql, new, tmp_path
):
    lost, file = one_monitor, tmp_path / "saved.zip"
    records = [record(f"police {n}", id=n, source=["cnn", "foxnews"][n % 2]) for n in range(24)]
    worker = lost.start_worker()
    lost.send(records[:8])
    lost.drain()
    lost.run("backup", file)
    lost.send(records[8:16])
    lost.run("ingest", write_records(tmp_path / "talk.jsonl", records[16:]), "--wait")
    lost.drain()
    worker.stop()

    with Monitor(lost.broker, new(postgresql)[0], tmp_path) as found:
        found.run("restore", file)
        assert found.query("SELECT count(*) FROM mentions") == [(8,)]
        found.start_worker()
        found.drain()
        assert found.query("SELECT n FROM sums WHERE grain = 'day'") == [(12,), (12,)]
        assert found.query("SELECT * FROM polarwatch.gaps") == []
        assert found.query("SELECT * FROM settings WHERE name = 'restored'") == []


def test_what_kafka_has_deleted_since_the_backup_shows_as_missed(broker, postgresql, new):
    (_, lost), (_, found) = new(postgresql), new(postgresql)
    migrate(lost)
    record_missed(lost, broker.partitions_by_lane())
    write_backup(lost, file := io.BytesIO())
    with Producer(broker, Lane.LIVE) as producer:
        for _ in range(5):
            producer.send(record())
    with broker.admin() as admin:
        [used] = [one for one in broker.partitions(admin, Lane.LIVE) if one.end]
        partition = TopicPartition(used.topic, used.number)
        admin.reset_group_offsets(broker.group(Lane.LIVE), {partition: 5})
        admin.delete_records({partition: 2})

        read_backup(found, file)
        rewind_if_restored(found, broker)
        record_missed(found, broker.partitions_by_lane())
        assert missed_by_lane(found) == {"live": 2}
        assert broker.lag(admin, Lane.LIVE) == 3


def test_segments_joined_since_the_backup_are_not_missed(broker, postgresql, new):
    (_, lost), (_, found) = new(postgresql), new(postgresql)
    migrate(lost)
    record_missed(lost, broker.partitions_by_lane())
    write_backup(lost, file := io.BytesIO())
    with Producer(broker, Lane.SEGMENTS) as producer:
        producer.send_bytes(broker.topics(Lane.SEGMENTS)[0], "cnn", b"{}")
    with broker.admin() as admin:
        [used] = [one for one in broker.partitions(admin, Lane.SEGMENTS) if one.end]
        partition = TopicPartition(used.topic, used.number)
        admin.reset_group_offsets(broker.group(Lane.SEGMENTS), {partition: 1})

    read_backup(found, file)
    rewind_if_restored(found, broker)
    record_missed(found, broker.partitions_by_lane())
    assert missed_by_lane(found) == {}
