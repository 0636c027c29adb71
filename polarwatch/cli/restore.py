import logging
from pathlib import Path
from typing import Annotated

import typer

from polarwatch.cli.backup import any_database
from polarwatch.cli.options import DatabaseOption
from polarwatch.records import InputError
from polarwatch.services.running import running_addresses

log = logging.getLogger(__name__)


def restore(
    file: Annotated[Path, typer.Argument(help="A file from `backup`.")],
    database: DatabaseOption = None,
) -> None:
    """Load a backup into a database that has no data, and upgrade it."""
    from polarwatch.storage.backup import BadBackup, read_backup

    if not database and running_addresses():
        raise InputError("polarwatch is running here. Stop it, and restore again.")
    try:
        with file.open("rb") as source, any_database(database) as db:
            manifest = read_backup(db, source)
    except BadBackup as fault:
        raise InputError(f"{file} {fault}. Nothing was restored.") from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    log.info(
        "Restored %s mentions, as of %s UTC. The next worker reads again what Kafka still holds.",
        *(f"{manifest.tables['mentions'].rows:,}", f"{manifest.time:%F %T}"),
    )
