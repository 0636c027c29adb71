import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarwatch.cli.options import DatabaseOption
from polarwatch.records import InputError
from polarwatch.services.running import claim_home, running_addresses
from polarwatch.settings import read_settings

if TYPE_CHECKING:
    from polarwatch.storage.database import Connection

log = logging.getLogger(__name__)


def backup(
    file: Annotated[Path, typer.Argument(help="The zip file to write; it must be new.")],
    database: DatabaseOption = None,
) -> None:
    """Save the whole database to a file. The monitor may be running or stopped."""
    from polarwatch.storage.backup import write_backup

    _require_new(file)
    home = read_settings().home
    if not (database or running_addresses() or (home / "services").exists()):
        raise InputError(
            f"polarwatch has stored nothing in {home}. Set POLARWATCH_HOME, or pass --database."
        )
    with any_database(database) as db:
        try:
            # Write a private temporary file, and rename it once it is complete and synced.
            with tempfile.TemporaryDirectory(prefix=f".{file.name:.40}.", dir=file.parent) as work:
                (unfinished := Path(work, "unfinished")).touch(mode=0o600)
                with unfinished.open("wb") as output:
                    manifest = write_backup(db, output)
                    output.flush()
                    os.fsync(output.fileno())
                _require_new(file)  # another backup may have finished meanwhile
                unfinished.rename(file)
        except OSError as error:
            raise InputError(f"Cannot write {file}: {error.strerror}.") from None
    log.info("Saved %s mentions", f"{manifest.tables['mentions'].rows:,}")


def _require_new(file: Path) -> None:
    if os.path.lexists(file):
        raise InputError(f"{file} exists, and a backup never replaces a file. Choose another name.")


@contextmanager
def any_database(url: str | None) -> Iterator["Connection"]:
    """The given database, or else the running monitor's, or else start the private one."""
    import psycopg

    from polarwatch.services.postgresql import private_postgresql
    from polarwatch.storage.database import connect

    with ExitStack() as stack:
        if not (url := url or running_addresses().get("database")):
            folder = stack.enter_context(claim_home()) / "services"
            folder.mkdir(mode=0o700, exist_ok=True)
            server, url = private_postgresql(folder)
            stack.callback(server.stop)
            server.start()
            server.wait_until_ready()
        try:
            yield stack.enter_context(connect(url))
        except psycopg.Error as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"Nothing was changed, as the database failed: {reason}") from None
