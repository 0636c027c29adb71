from dataclasses import astuple, fields
from typing import Annotated

import typer

from polarwatch.cli.options import DatabaseOption, open_monitor
from polarwatch.cli.output import Format, FormatOption, print_rows


def check(
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Rebuild faulty series from their mentions.")
    ] = False,
    form: FormatOption = Format.TABLE,
    database: DatabaseOption = None,
) -> None:
    """Check the sums, repeat flags and ledger against the stored mentions."""
    from polarwatch.storage import audit

    with open_monitor(database) as db:
        findings = list(audit.audit(db))
        names = [field.name for field in fields(audit.Finding)]
        print_rows(names[1:], (astuple(finding)[1:] for finding in findings), form)
        faulty = [finding.id for finding in findings if not finding.is_sound]
        for series in faulty if rebuild else ():
            audit.rebuild(db, series)
    if faulty and not rebuild:
        typer.echo(f"{len(faulty)} of {len(findings)} series are wrong. Pass --rebuild.", err=True)
        raise typer.Exit(1)
    typer.echo(f"Rebuilt {len(faulty)} series." if faulty else "All is in order.", err=True)
