"""What each run of `ingest` brought, and taking it back."""

from datetime import datetime
from typing import Annotated

import typer

from polarwatch.cli.changing import YesOption
from polarwatch.cli.options import DatabaseOption, open_monitor
from polarwatch.cli.output import Format, FormatOption, print_rows
from polarwatch.ingest.tally import say
from polarwatch.records import InputError, printable
from polarwatch.wording import count

COLUMNS = ["id", "started", "records", "sources", "earliest", "latest", "removed", "files"]

imports = typer.Typer(help="List the runs of `ingest`, or take one back.", no_args_is_help=True)


@imports.command("list")
def list_(form: FormatOption = Format.TABLE, database: DatabaseOption = None) -> None:
    """List each run of `ingest`, with its records in the archive."""
    from polarwatch.storage.imports import list_imports

    with open_monitor(database) as db:
        rows = list_imports(db)
    print_rows(COLUMNS, ([_plain(value) for value in row] for row in rows), form)


@imports.command()
def remove(
    import_id: Annotated[str, typer.Argument(metavar="ID", help="As `imports list` has it.")],
    yes: YesOption = False,
    database: DatabaseOption = None,
) -> None:
    """Take back one run of `ingest`. Records that another run or a feed also sent stay."""
    from polarwatch.storage.imports import list_imports
    from polarwatch.storage.removals import remove_import
    from polarwatch.storage.sealing import sealed_before

    with open_monitor(database) as db:
        if not (found := {row.id: row for row in list_imports(db)}.get(import_id)):
            raise InputError(f"There is no import {import_id!r}. See `polarwatch imports list`.")
        if not yes:
            what = f"{count(found.records, 'record')} from {found.files or 'this import'}"
            typer.confirm(printable(f"Take back {what}?"), abort=True, err=True)
        removed, sealed = remove_import(db, import_id), sealed_before(db)
    say(f"Removed {count(removed, 'record')}. Ingest the corrected files now, even if you have.")
    if found.earliest and found.earliest.date() < sealed:
        say(f"The results from before {sealed} are sealed, and stay as they are.")


def _plain(value: object) -> object:
    return value.isoformat(timespec="seconds") if isinstance(value, datetime) else value
