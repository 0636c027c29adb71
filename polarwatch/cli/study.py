"""The stored study: showing it, its history, and changing it while the monitor runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarwatch.cli.changing import YesOption, change_study
from polarwatch.cli.options import DatabaseOption, open_monitor
from polarwatch.cli.output import Format, FormatOption, print_rows
from polarwatch.ingest.tally import say
from polarwatch.records import InputError
from polarwatch.study import load_study

if TYPE_CHECKING:
    from polarwatch.storage.database import Connection

study = typer.Typer(help="Show or change the monitor's study.", no_args_is_help=True)


@study.command()
def show(database: DatabaseOption = None) -> None:
    """Print the study as a file that you can edit and apply."""
    import tomli_w

    from polarwatch.storage.studies import stored_study

    with open_monitor(database) as db:
        print(tomli_w.dumps((stored_study(db) or load_study()).to_dict()), end="")


@study.command()
def history(form: FormatOption = Format.TABLE, database: DatabaseOption = None) -> None:
    """List the versions of the study, and what each changed."""
    from polarwatch.jobs.study_change import differences
    from polarwatch.storage.studies import provenance, study_versions

    with open_monitor(database) as db:
        versions = study_versions(db)
    rows, before = [], None
    for number, version in versions.items():
        changes = " ".join(differences(before, version.study)) if before else "The first study."
        time, before = version.time.isoformat(timespec="seconds"), version.study
        rows.append([number, time, version.origin, provenance(before)["study"], changes])
    print_rows(["version", "time", "command", "study", "changes"], rows, form)


@study.command()
def apply(
    file: Annotated[Path, typer.Argument(help="A study file.")],
    yes: YesOption = False,
    database: DatabaseOption = None,
) -> None:
    """Replace the study. It says what changes, and asks first if that would hide data."""
    from polarwatch.storage.studies import stored_study

    new = load_study(file)
    with open_monitor(database) as db:
        if stored_study(db) == new:
            say("The monitor has this study already.")
            return
        change_study(db, new, "study apply", yes=yes)
        say_what_follows(db)


@study.command()
def undo(yes: YesOption = False, database: DatabaseOption = None) -> None:
    """Go back to the study before the last change. Run it again to go further back."""
    from polarwatch.storage.studies import study_versions

    with open_monitor(database) as db:
        versions = study_versions(db)
        if not (versions and (previous := versions[max(versions)].previous)):
            raise InputError("There is no earlier study to go back to.")
        earlier = versions[previous]
        change_study(db, earlier.study, "study undo", yes=yes, undoes=earlier)
        say_what_follows(db)


def say_what_follows(db: "Connection") -> None:
    from polarwatch.storage.stale import being_filled

    filling = " Workers now fill in its history from the archive; see `polarwatch status`."
    say("The study is changed." + filling * bool(being_filled(db)))
