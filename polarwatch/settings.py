"""The POLARWATCH_* environment variables. Typer reads those that stand for a command's option."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from polarwatch.records import InputError

KAFKA_TIMEOUT_S = 3  # for a look at the lanes, which nothing should wait long for
WORKER_TIMEOUT_S = 120  # long enough for a worker to restart


@dataclass(frozen=True)
class Settings:
    """Each field holds the variable of its name. An empty variable counts as unset.

    Values are validated where they are used, so a wrong one stops only the commands that need it.
    Fields that may hold a secret are left out of the repr.
    """

    home: Path  # the user's data, which cannot be fetched again, and what is derived from it
    cache: Path  # downloads and compiled models
    broker: str
    namespace: str
    threads: str
    analysis_cache_mb: str
    words: dict[str, str]  # POLARWATCH_WORDS_*, by the rest of the name
    kafka: dict[str, str] = field(repr=False)  # POLARWATCH_KAFKA_*, likewise
    database: str = field(repr=False)
    notify: str = field(repr=False)
    x_token: str = field(repr=False)
    grafana_password: str = field(repr=False)
    grafana_token: str = field(repr=False)
    grafana_contact: str = field(repr=False)

    def require(self, name: str) -> str:
        """The text field of this name. Raises InputError if it is blank."""
        value: str = getattr(self, name)
        if not value.strip():
            raise InputError(f"Set POLARWATCH_{name.upper()}.")
        return value


def read_settings() -> Settings:
    given = _variables("POLARWATCH_")
    return Settings(
        home=Path(given.get("HOME") or platformdirs.user_data_dir("polarwatch")),
        cache=Path(given.get("CACHE") or platformdirs.user_cache_dir("polarwatch")),
        broker=given.get("BROKER", ""),
        namespace=given.get("NAMESPACE", ""),
        threads=given.get("THREADS", ""),
        analysis_cache_mb=given.get("ANALYSIS_CACHE_MB", ""),
        words=_variables("POLARWATCH_WORDS_"),
        kafka=_variables("POLARWATCH_KAFKA_"),
        database=given.get("DATABASE", ""),
        notify=given.get("NOTIFY", "").strip(),
        x_token=given.get("X_TOKEN", "").strip(),
        grafana_password=given.get("GRAFANA_PASSWORD", ""),
        grafana_token=given.get("GRAFANA_TOKEN", "").strip(),
        grafana_contact=given.get("GRAFANA_CONTACT", "").strip(),
    )


def _variables(prefix: str) -> dict[str, str]:
    return {
        name.removeprefix(prefix): value
        for name, value in os.environ.items()
        if name.startswith(prefix) and value
    }
