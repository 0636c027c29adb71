import sys
from dataclasses import astuple, fields
from typing import Annotated

import typer

from polarwatch.cli.options import DatabaseOption, find_database
from polarwatch.cli.output import Format, FormatOption, print_rows


def check(
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Make what is wrong anew from the mentions.")
    ] = False,
    form: FormatOption = Format.TABLE,
    database: DatabaseOption = None,
) -> None:
    """Compare the accumulators, repeat flags and ledger with the stored mentions."""
    from polarwatch.storage import audit
    from polarwatch.storage.database import open_database

    with open_database(find_database(database)) as db:
        findings = list(audit.audit(db))
        names = [field.name for field in fields(audit.Finding)]
        print_rows(names[1:], (astuple(finding)[1:] for finding in findings), form)
        faulty = [finding.id for finding in findings if not finding.is_sound]
        if faulty and not rebuild:
            sys.exit(f"{len(faulty)} of {len(findings)} series are wrong. Pass --rebuild.")
        for series in faulty:
            audit.rebuild(db, series)
    print(f"Rebuilt {len(faulty)} series." if faulty else "All is in order.", file=sys.stderr)
