from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from polarwatch.cli.export import NoQuotesOption
from polarwatch.cli.options import BrokerOption, DatabaseOption, NamespaceOption, open_monitor
from polarwatch.records import InputError, printable


def report(
    jobs: Annotated[
        list[str] | None,
        typer.Argument(
            help="Any of scores, attention, regard, spikes, leads, frames and words.",
            show_default="all",
        ),
    ] = None,
    html: Annotated[
        Path | None,
        typer.Option(
            help="Write the page as one offline file. Runs words only if you name it.",
            metavar="FILE",
        ),
    ] = None,
    no_quotes: NoQuotesOption = False,
    minutes: Annotated[
        float | None, typer.Option(help="Time for each topic's words, on two cores (15).")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="The most epochs of fine-tuning (6).")] = None,
    sample: Annotated[
        int | None, typer.Option(help="The most passages for a classifier (10000).")
    ] = None,
    layers: Annotated[int | None, typer.Option(help="BERT layers in a classifier (3).")] = None,
    database: DatabaseOption = None,
    broker: BrokerOption = None,
    namespace: NamespaceOption = None,
) -> None:
    """Run the periodic jobs now, and say what they found. Word lists take minutes a topic."""
    from polarwatch.cli.refreshing import measure_backlog, run_now
    from polarwatch.inference.attribution.effort import chosen_effort
    from polarwatch.jobs.attention import ATTENTION
    from polarwatch.jobs.runner import ANALYSES
    from polarwatch.jobs.scores import SCORES
    from polarwatch.jobs.words import WORDS, differs, has_due_words, refresh_words
    from polarwatch.report.files import PAGE
    from polarwatch.report.findings import findings
    from polarwatch.report.page import render_report
    from polarwatch.storage.studies import stored_study

    effort = chosen_effort(minutes=minutes, epochs=epochs, sample=sample, layers=layers)
    is_due = partial(differs, effort)
    known = {job.name: job for job in ANALYSES}
    known[WORDS.name] = replace(
        WORDS,
        has_work=partial(has_due_words, is_due=is_due),
        work=partial(refresh_words, effort=effort, is_due=is_due),
    )
    default = known.keys() - {WORDS.name} if html else known.keys()
    asked = {name.casefold() for name in jobs or default}
    if unknown := asked - known.keys():
        raise InputError(f"There is no job {min(unknown)!r}. Choose from {', '.join(known)}.")
    if html:
        PAGE.check(html)  # before the jobs' long wait
    with open_monitor(database) as db:
        if (study := stored_study(db)) and study.synthetic:
            print("The data are synthetic.")
        backlog = measure_backlog(db, database, broker, namespace)
        if backlog.warning:
            print(backlog.warning)
        for name, job in known.items():
            if name in asked or job in (SCORES, ATTENTION):  # the others read their results
                run_now(db, job)
            if name in asked:
                print(f"\n{name.capitalize()}")
                for line in findings(db, name):
                    print(f"  {printable(line)}", flush=True)
        if html:
            PAGE.write(html, render_report(db, quotes=not no_quotes, backlog=backlog))
            print(f"\nThe page is in {printable(str(html))}.")
