"""Rejects expire, leave no bytes behind, and stop a lane only when there is little else."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_for

from polarwatch.jobs.runner import JOBS
from polarwatch.records import Rejected
from polarwatch.storage.database import connect, scalar, snapshot
from polarwatch.storage.rejects import (
    TooManyRejects,
    allow_rejects,
    count_rejects,
    erase_rejects,
    insert_rejects,
    stopped_lanes,
)

pytestmark = pytest.mark.slow

KEPT = "SELECT id, time, origin, reason, content FROM rejected_messages ORDER BY id"


def table_file(db):
    db.execute("CHECKPOINT")
    return scalar(db, "SELECT pg_read_binary_file(pg_relation_filepath('rejected_messages'))")


def test_expired_and_deleted_rejects_leave_the_tables_file_despite_an_open_snapshot(keeper):
    db, names = keeper.db, ["expired", "deleted", "recent"]
    insert_rejects(db, [Rejected(name, "no time", f"by @{name}".encode()) for name in names * 2])
    age = "UPDATE rejected_messages SET time = now() - make_interval(days => %s) WHERE origin = %s"
    db.execute(age, [29, "recent"])
    assert not JOBS["rejects"].has_work(db)
    db.execute(age, [31, "expired"])
    db.execute("ANALYZE rejected_messages")
    recent = keeper.query(KEPT)[-1]
    with connect(keeper.url) as job, snapshot(job):
        job.execute("SELECT FROM settings")
        db.execute("DELETE FROM rejected_messages WHERE origin = 'deleted'")
        assert table_file(db).count(b"by @") >= 3
        JOBS["rejects"].run(db)
    assert [name for name in names if f"@{name}".encode() in table_file(db)] == ["recent"]
    assert keeper.query(KEPT) == [recent]
    sampled = "SELECT attname FROM pg_stats WHERE tablename = 'rejected_messages' ORDER BY 1"
    assert keeper.query(sampled) == [("id",), ("origin",), ("reason",), ("time",)]


def test_erasing_waits_for_a_backup_and_lets_workers_write_meanwhile(keeper):
    insert_rejects(keeper.db, [Rejected("first", "no time")])
    waiting = (
        "SELECT 1 FROM pg_locks WHERE relation = 'rejected_messages'::regclass AND NOT granted"
    )
    with connect(keeper.url) as backup, connect(keeper.url) as db, ThreadPoolExecutor() as pool:
        with backup.transaction():
            backup.execute("LOCK rejected_messages IN ACCESS SHARE MODE")
            erasing = pool.submit(erase_rejects, db, [1])
            wait_for(lambda: keeper.query(waiting))
            insert_rejects(keeper.db, [Rejected("second", "no time")])
        erasing.result()
    assert [row.origin for row in keeper.query(KEPT)] == ["second"]


@pytest.mark.parametrize(
    "batches",
    [[(1000, 1000), (200, 0), (1000, 1000)], [(1000, 900)] * 20, [(1, 1), (1, 0)] * 20],
    ids=["bursts", "nine in ten", "lone poison"],
)
def test_rejects_among_good_messages_stop_nothing(keeper, batches):
    for messages, rejects in batches:
        count_rejects(keeper.db, "live", messages, rejects)
    assert stopped_lanes(keeper.db) == []


def test_a_stopped_lane_goes_on_when_its_messages_pass_or_are_allowed(keeper):
    db = keeper.db

    def stop():
        count_rejects(db, "live", 1000, 990)
        for _ in range(3):  # as after restarts
            with pytest.raises(TooManyRejects, match=r"live lane.*polarwatch rejects allow"):
                count_rejects(db, "live", 200, 198)
        count_rejects(db, "backfill", 200, 200)
        assert stopped_lanes(db) == ["live"]

    stop()
    count_rejects(db, "live", 200, 0)
    assert stopped_lanes(db) == []
    stop()
    allow_rejects(db, "live", 3000)
    for _ in range(3):
        count_rejects(db, "live", 1000, 1000)
    stop()
