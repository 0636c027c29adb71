from datetime import date
from typing import Annotated

import typer

from polarwatch.cli.options import DatabaseOption, open_monitor
from polarwatch.records import InputError

MAX_MONTHS = 1200


def retain(
    months: Annotated[
        int | None,
        typer.Option(help="Keep text and vectors for this many whole months.", max=MAX_MONTHS),
    ] = None,
    forever: Annotated[
        bool, typer.Option("--forever", help="Stop dropping old text and vectors.")
    ] = False,
    now: Annotated[
        bool, typer.Option("--now", help="Drop old data now, without waiting for a worker.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    database: DatabaseOption = None,
) -> None:
    """Show or set for how long text and vectors are kept. Older periods keep their scores."""
    from polarwatch.jobs.retention import LEAST_MONTHS, MONTHS, first_day_kept
    from polarwatch.jobs.runner import RETENTION
    from polarwatch.storage.sealing import sealed_before
    from polarwatch.storage.settings import save_setting, setting

    if months is not None and forever:
        raise InputError("Pass either --months or --forever.")
    if months is not None and months < LEAST_MONTHS:
        raise InputError(
            f"--months must be {LEAST_MONTHS} or more: a year is scored from its text."
        )
    with open_monitor(database) as db:
        if months and not yes:
            typer.confirm(
                f"Drop all text and vectors from before {first_day_kept(months)} permanently, "
                "and one more month of them every month?",
                abort=True,
                err=True,
            )
        if months or forever:
            save_setting(db, MONTHS, str(months or ""))
        if now:
            RETENTION.run(db, on_demand=True)
        kept, sealed = setting(db, MONTHS), sealed_before(db)
    print(f"Text and vectors are kept {f'for {kept} months' if kept else 'for ever'}.")
    if sealed > date.min:
        print(f"The periods that begin before {sealed} are sealed.")
