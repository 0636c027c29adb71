import json
import logging
from datetime import date
from decimal import Decimal
from typing import Annotated

import typer

from polarwatch.cli.options import DatabaseOption, find_database
from polarwatch.cli.output import Format, FormatOption, print_rows
from polarwatch.periods import Grain
from polarwatch.records import InputError

log = logging.getLogger(__name__)


def export(
    table: Annotated[
        str, typer.Option(help="Any documented view; a wrong name lists them.", metavar="NAME")
    ] = "scores",
    period: Annotated[
        Grain | None, typer.Option(help="The length of a period.", show_default="month")
    ] = None,
    form: FormatOption = Format.TABLE,
    database: DatabaseOption = None,
) -> None:
    """Print the stored scores, or another table, brought up to date first."""
    from polarwatch.storage.database import open_database
    from polarwatch.storage.regard_results import count_unscored
    from polarwatch.storage.scores import COLUMNS, read_scores
    from polarwatch.storage.views import find_view, read_view
    from polarwatch.streams.jobs import REGARD, jobs_behind
    from polarwatch.streams.regard_job import ANALYSIS_GRAINS, ANALYSIS_VIEWS

    with open_database(find_database(database)) as db:
        view = find_view(db, table)
        if period and "grain" not in view.columns:
            raise InputError(f"{view.name} is not kept by period. Leave out --period.")
        grain = period or Grain.MONTH
        if view.name in ANALYSIS_VIEWS and grain not in ANALYSIS_GRAINS:
            raise InputError(f"{view.name} is kept by {' and by '.join(ANALYSIS_GRAINS)} only.")
        jobs = jobs_behind(view.name)
        for job in jobs:
            job.run(db, on_demand=True)
        if view.name == "scores":
            print_rows(COLUMNS.split(", "), read_scores(db, grain), form)
            return
        if REGARD in jobs and (waiting := count_unscored(db)):
            log.warning("Mentions left out, as no worker has scored their regard yet: %d", waiting)
        rows = read_view(db, view, grain if "grain" in view.columns else None)
        print_rows(list(view.columns), ([_plain(x, form) for x in row] for row in rows), form)


def _plain(value: object, form: Format) -> object:
    """A database's value as other programs read it, rather than as Python writes it."""
    match value:
        case Decimal():
            return int(value) if value == value.to_integral() else float(value)
        case date():
            return value.isoformat()
        case list() | dict() if form is not Format.JSON:
            return json.dumps(value, ensure_ascii=False, default=str)
        case _:
            return value
