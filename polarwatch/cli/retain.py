from datetime import date
from typing import Annotated

import typer

from polarwatch.cli.changing import YesOption
from polarwatch.cli.options import DatabaseOption, open_monitor
from polarwatch.ingest.tally import say
from polarwatch.records import InputError
from polarwatch.wording import count

MAX_MONTHS = 1200


def retain(
    months: Annotated[
        int | None,
        typer.Option(help="Keep text and vectors for this many whole months.", max=MAX_MONTHS),
    ] = None,
    forever: Annotated[
        bool, typer.Option("--forever", help="Stop dropping old text and vectors.")
    ] = False,
    private_days: Annotated[
        int | None,
        typer.Option(
            help="Keep a private person's post that has no mention for this many days.",
            min=1,
            max=MAX_MONTHS * 30,
        ),
    ] = None,
    now: Annotated[
        bool, typer.Option("--now", help="Drop old data now, without waiting for a worker.")
    ] = False,
    yes: YesOption = False,
    database: DatabaseOption = None,
) -> None:
    """Show or set for how long text and vectors are kept. Older periods keep their scores."""
    from polarwatch.jobs import retention
    from polarwatch.jobs.retention import LEAST_MONTHS, MONTHS, first_day_kept
    from polarwatch.jobs.runner import RETENTION
    from polarwatch.storage.health import count_set_aside
    from polarwatch.storage.sealing import sealed_before
    from polarwatch.storage.settings import save_setting, setting

    if months is not None and forever:
        raise InputError("Pass either --months or --forever.")
    if months is not None and months < LEAST_MONTHS:
        raise InputError(
            f"--months must be {LEAST_MONTHS} or more: a year is scored from its text."
        )
    with open_monitor(database) as db:
        if months and (hidden := count_set_aside(db, first_day_kept(months))):
            say(f"This drops {count(hidden, 'mention')} that the study has only set aside.")
        if private_days and private_days < retention.private_days(db) and not yes:
            question = f"Drop private posts with no mention permanently after {private_days} days?"
            typer.confirm(question, abort=True, err=True)
        if months and not yes:
            typer.confirm(
                f"Drop all text and vectors from before {first_day_kept(months)} permanently, "
                "and one more month of them every month?",
                abort=True,
                err=True,
            )
        if months or forever:
            save_setting(db, MONTHS, str(months or ""))
        if private_days:
            save_setting(db, retention.PRIVATE_DAYS, str(private_days))
        if now:
            retention.PRIVATE_POSTS.run(db, on_demand=True)
            RETENTION.run(db, on_demand=True)
        kept, sealed, days = setting(db, MONTHS), sealed_before(db), retention.private_days(db)
    print(f"Text and vectors are kept {f'for {kept} months' if kept else 'for ever'}.")
    print(f"A private person's post with no mention is kept for {count(days, 'day')}.")
    if sealed > date.min:
        print(f"The periods that begin before {sealed} are sealed.")
