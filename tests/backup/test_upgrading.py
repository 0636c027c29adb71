"""The released backup moves to the shipped regard model, through a real worker."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
from harness import record, wait_for
from keeper import Keeper

from polarwatch.inference.regard.scorer import WEIGHTS, WINDOWING, regard_network
from polarwatch.ingest.synthetic import STUDY
from polarwatch.storage.jobs import job_lock
from polarwatch.storage.model_change import successor
from polarwatch.storage.regard_upgrade import is_upgrading
from polarwatch.storage.settings import REGARD_MODEL, setting

KEPT = 112  # of the backup's mentions: March's, and those of the two days before


@pytest.mark.timeout(1500)  # a first start compiles both models in int8
def test_released_backup_is_readable_throughout_and_never_blended(one_monitor):
    monitor, db, today = one_monitor, one_monitor.db, datetime.now(UTC)
    keeper, new = (
        Keeper(db, monitor.database_url),
        f"{regard_network(WEIGHTS).name}/int8-3/{WINDOWING}",
    )
    keeper.run("restore", Path(__file__).with_name("demo.zip"))
    old = setting(db, REGARD_MODEL)
    assert old != new
    keeper.run("retain", "--months", (today.year - 2024) * 12 + today.month - 3, "--yes", "--now")
    before = keeper.export("--table", "regard_gaps")
    assert {(row["period"], row["model"]) for row in before} == {("2024-02", old), ("2024-03", old)}

    with job_lock(db, successor(REGARD_MODEL), wait=True):  # so that the worker cannot yet switch
        monitor.start_worker("--regard")
        monitor.send([record(source=side, time="2024-05-01") for side in STUDY.sides["broadcast"]])
        monitor.drain()
        assert keeper.export("--table", "regard_gaps") == before
        assert monitor.query("SELECT model FROM mention_regard") == [(old,)] * KEPT
        assert f"upgrading to {new}: 2 of {KEPT + 2} mentions" in monitor.run("status").stdout
    wait_for(lambda: not is_upgrading(db), 900)

    assert monitor.query("SELECT model FROM mention_regard") == [(new,)] * (KEPT + 2)
    assert monitor.query("SELECT DISTINCT model FROM record_regard") == [(new,)]
    after = keeper.export("--table", "regard_gaps")
    sealed = [row for row in before if row["period"] == "2024-02"]
    assert [row for row in after if row["model"] == old] == sealed
    means = monitor.query(
        "SELECT keyword, medium, to_char(time, 'YYYY-MM'), side, avg(oppose_advocate) "
        "FROM polarwatch.regard_quotes WHERE time >= '2024-03-01' GROUP BY 1, 2, 3, 4"
    )
    assert {
        (row["keyword"], row["medium"], row["period"], row[f"side_{x}"]): row[f"regard_{x}"]
        for row in after
        for x in "ab"
        if row["model"] == new
    } == pytest.approx({row[:4]: row.avg for row in means}, abs=1e-6)
    assert not [row for row in keeper.export("--table", "alerts") if row["kind"] == "regard"]
