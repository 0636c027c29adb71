"""An upgrade: the change to a later release's regard model, which workers make by themselves.

The old model is no longer in the package. So until the switch, all new regard is staged.
"""

import re
from dataclasses import dataclass
from typing import Any

from polarwatch.storage.database import Connection
from polarwatch.storage.settings import REGARD_MODEL, delete_setting, setting

UPGRADE = "regard upgrade"  # a setting: the new model's identity, while an upgrade is under way
UPGRADE_JOB = "regard upgrade"

_IDENTITY = re.compile(r"[^/]+/[^/]+/[^/]+-(?P<revision>\d+)")


@dataclass(frozen=True)
class Upgrade:
    old_model: str
    new_model: str
    done: int  # the stored mentions that the new model has scored
    total: int

    def __str__(self) -> str:
        return f"upgrading to {self.new_model}: {self.done:,} of {self.total:,} mentions rescored"

    @property
    def notice(self) -> str:
        return f"Regard results stay those of {self.old_model} while it is {self}"


def read_upgrade(db: Connection) -> Upgrade | None:
    """The upgrade that is under way, if there is one."""
    row = db.execute(
        "SELECT old.model AS old_model, new.model AS new_model, new.done, new.total "
        "FROM polarwatch.regard_models old, polarwatch.regard_models new "
        "WHERE old.state = 'current' AND new.state = 'next'"
    ).fetchone()
    return Upgrade(*row) if row else None


def sealed_models(db: Connection) -> list[str]:
    """The earlier regard models whose sealed results are shown beside the current model's."""
    query = "SELECT model FROM polarwatch.regard_models WHERE state = 'sealed' ORDER BY 1"
    return [row.model for row in db.execute(query)]


def is_upgrading(db: Connection) -> bool:
    return setting(db, UPGRADE) is not None


def newest_model(db: Connection) -> str | None:
    """The model that is to score new mentions."""
    return setting(db, UPGRADE) or setting(db, REGARD_MODEL)


def is_newer(model: str, other: str | None) -> bool:
    """Whether a model's identity ends in a higher revision than the other's."""
    own, others = _IDENTITY.fullmatch(model), _IDENTITY.fullmatch(other or "")
    return bool(own and others and int(own["revision"]) > int(others["revision"]))


def may_follow(model: str, stored: str | None) -> bool:
    """Whether a model may write unasked: it is the stored one, or a newer one in its precision.

    No two models may each follow the other, so workers cannot switch a database to and fro.
    """
    if stored is None or stored == model:
        return True
    return is_newer(model, stored) and model.split("/")[1] == stored.split("/")[1]


def record_switch(db: Connection, *, keeps_sealed: bool) -> None:
    """Call it just before the current model's regard, if there is any, is replaced."""
    db.execute(
        "INSERT INTO regard_switches (old_model, scored_until, keeps_sealed) "
        "SELECT value, (SELECT max(time) FROM mention_regard WHERE time <= now()), %s "
        "FROM settings WHERE name = %s",
        [keeps_sealed, REGARD_MODEL],
    )
    delete_setting(db, UPGRADE)
    forget_runs(db)


def forget_runs(db: Connection) -> None:
    """A run that a stopped worker left unfinished would raise the alert for a failing job."""
    db.execute("DELETE FROM job_runs WHERE job = %s", [UPGRADE_JOB])


def last_switch(db: Connection) -> Any:
    """Its `time`, and the time up to which the old model had scored (`scored_until`), or None."""
    return db.execute("SELECT * FROM regard_switches ORDER BY time DESC LIMIT 1").fetchone()
