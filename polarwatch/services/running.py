"""How other commands find the `up` that is running on this data folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from polarwatch.folders import write_private
from polarwatch.records import InputError
from polarwatch.services.loopback import LOOPBACK
from polarwatch.settings import read_settings


@contextmanager
def claim_home() -> Iterator[Path]:
    """Lock the data folder for one `up`. The lock is released even if the process is killed."""
    home = read_settings().home.absolute()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        claim = FileLock(home / "up.lock").acquire(timeout=1)
    except Timeout:
        raise InputError(
            f"polarwatch is already running on {home}. Stop it, or set POLARWATCH_HOME to "
            "another folder."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot use {home} as the data folder: {error.strerror}.") from None
    with claim:
        (home / "running.json").unlink(missing_ok=True)
        try:
            yield home
        finally:
            (home / "running.json").unlink(missing_ok=True)


def publish_addresses(home: Path, **addresses: str) -> None:
    write_private(home / "running.json", json.dumps(addresses))  # it has the database's password


def running_addresses() -> dict[str, str]:
    """The addresses that the running `up` has published. Empty if none is running."""
    home = read_settings().home
    try:
        addresses: dict[str, str] = json.loads((home / "running.json").read_text())
        with FileLock(home / "up.lock", timeout=0):
            return {}  # the file was left by an `up` that was killed
    except Timeout:
        return addresses
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return {}


def addresses_for_broker(servers: str) -> dict[str, str]:
    """The addresses of the running `up` if these are its Kafka servers. Otherwise empty."""
    addresses = running_addresses()
    its, given = (
        one.replace("localhost:", f"{LOOPBACK}:") for one in (addresses.get("broker", ""), servers)
    )
    return addresses if its == given else {}
