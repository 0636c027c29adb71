from dataclasses import astuple, fields
from typing import Annotated

import typer

from polarwatch.cli.options import DatabaseOption, open_monitor
from polarwatch.cli.output import Format, FormatOption, print_rows
from polarwatch.wording import count


def check(
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Derive again what is faulty.")
    ] = False,
    form: FormatOption = Format.TABLE,
    database: DatabaseOption = None,
) -> None:
    """Check that the archive, word counts, mentions, repeat flags and sums agree."""
    from polarwatch.jobs.attention import ATTENTION
    from polarwatch.storage import audit
    from polarwatch.storage.stale import ALL_KEYWORDS, Input, mark_days
    from polarwatch.storage.word_counts import wrong_word_counts

    with open_monitor(database) as db:
        findings = list(audit.audit(db))
        names = [field.name for field in fields(audit.Finding)]
        print_rows(names[1:], (astuple(finding)[1:] for finding in findings), form)
        faulty = [finding.id for finding in findings if not finding.is_sound]
        for series in faulty if rebuild else ():
            audit.rebuild(db, series)
        miscounted = wrong_word_counts(db)
        if miscounted and rebuild:
            mark_days(db, Input.WORDS, [(ALL_KEYWORDS, *day) for day in miscounted])
            ATTENTION.run(db, on_demand=True)
    days = f"the word counts of {count(len(miscounted), 'day')}"
    if (faulty or miscounted) and not rebuild:
        wrong = f"{len(faulty)} of {len(findings)} series{f' and {days}' * bool(miscounted)}"
        typer.echo(f"{wrong} are wrong. Pass --rebuild.", err=True)
        raise typer.Exit(1)
    rebuilt = f"Rebuilt {len(faulty)} series{f' and {days}' * bool(miscounted)}."
    typer.echo(rebuilt if faulty or miscounted else "All is in order.", err=True)
