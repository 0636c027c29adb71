import json
import logging
from dataclasses import asdict
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarwatch.cli.options import (
    BrokerOption,
    DatabaseOption,
    NamespaceOption,
    SinceOption,
    UntilOption,
    open_monitor,
)
from polarwatch.cli.output import Format, FormatOption, print_dataclasses, print_rows
from polarwatch.periods import ALWAYS, STORED_GRAINS, Grain, chosen_dates
from polarwatch.records import InputError
from polarwatch.results import Score

if TYPE_CHECKING:
    from polarwatch.storage.database import Connection

NoQuotesOption = Annotated[
    bool, typer.Option("--no-quotes", help="Leave out quoted text and handles, for sharing.")
]

log = logging.getLogger(__name__)


def export(
    table: Annotated[
        str, typer.Option(help="Any documented view; a wrong name lists them.", metavar="NAME")
    ] = "scores",
    period: Annotated[
        Grain | None,
        typer.Option(help="The length of a period.", show_default="month, for a series"),
    ] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    form: FormatOption = Format.TABLE,
    provenance: Annotated[
        Path | None,
        typer.Option(help="Also write the study, models and version, as JSON.", metavar="FILE"),
    ] = None,
    no_quotes: NoQuotesOption = False,
    database: DatabaseOption = None,
    broker: BrokerOption = None,
    namespace: NamespaceOption = None,
) -> None:
    """Print the stored scores, or another table, brought up to date first."""
    from polarwatch.cli.refreshing import measure_backlog, run_now
    from polarwatch.jobs.regard import ANALYSIS_GRAINS, ANALYSIS_VIEWS, REGARD
    from polarwatch.jobs.runner import jobs_behind
    from polarwatch.report.files import PROVENANCE
    from polarwatch.report.provenance import read_provenance
    from polarwatch.report.sharing import is_shareable, unquoted_columns
    from polarwatch.storage.scores import read_scores
    from polarwatch.storage.stale import being_filled
    from polarwatch.storage.views import find_view, read_view

    dates = chosen_dates(since, until) if since or until else None
    if period and period not in STORED_GRAINS:
        raise InputError(
            f"The monitor keeps no period {period!s}. `polarwatch explain KEYWORD` with --since "
            "and --until gives a keyword's figures for any days."
        )
    if provenance:
        PROVENANCE.check(provenance)
    with open_monitor(database) as db:
        view = find_view(db, table)
        if period and "grain" not in view.columns:
            raise InputError(f"{view.name} is not kept by period. Leave out --period.")
        if dates and not view.days:
            raise InputError(f"{view.name} has no dates. Leave out --since and --until.")
        grain = period or Grain.MONTH
        if view.name in ANALYSIS_VIEWS and grain not in ANALYSIS_GRAINS:
            raise InputError(f"{view.name} is kept by {' and by '.join(ANALYSIS_GRAINS)} only.")
        if view.name == "live_sp" and grain not in (Grain.DAY, Grain.MONTH):
            raise InputError("live_sp is kept by day and by month only.")
        if view.name == "frames" and grain is not Grain.MONTH:
            raise InputError("frames is kept by month only.")
        backlog = measure_backlog(db, database, broker, namespace)
        jobs = jobs_behind(view.name)
        for job in jobs:
            run_now(db, job)
        if backlog.warning:
            log.warning("%s", backlog.warning)
        if filling := sorted({one.medium for one in being_filled(db)}):
            log.warning(
                "The study has changed, and %s is still being filled in", ", ".join(filling)
            )
        row_grain = grain if view.is_series else period
        if provenance:
            asked = {"table": view.name, "period": row_grain, "quotes": not no_quotes}
            asked |= {"since": since, "until": until} if dates else {}
            fields = asked | asdict(read_provenance(db))
            text = json.dumps(fields, indent=2, default=datetime.isoformat)
            PROVENANCE.write(provenance, text + "\n")
        if view.name == "scores":
            print_dataclasses(Score, read_scores(db, grain, dates or ALWAYS), form)
            return
        if REGARD in jobs:
            _warn_of_regard(db)
        columns = unquoted_columns(view) if no_quotes else list(view.columns)
        rows = (
            dict(zip(view.columns, row, strict=True))
            for row in read_view(db, view, row_grain, dates)
        )
        shown = (row for row in rows if not no_quotes or is_shareable(row))
        print_rows(columns, ([_plain(row[name], form) for name in columns] for row in shown), form)


def _warn_of_regard(db: "Connection") -> None:
    """Say what the regard results leave out, and which models they are from."""
    from polarwatch.storage.regard_results import count_unscored
    from polarwatch.storage.regard_upgrade import read_upgrade, sealed_models

    waiting = count_unscored(db)
    if upgrade := read_upgrade(db):
        log.warning("%s", upgrade.notice)
        if waiting:
            log.warning(
                "Mentions left out until then: %d. A finished period that lacks over 1%% of a "
                "side's mentions has no row meanwhile",
                waiting,
            )
    elif waiting:
        log.warning("Mentions left out, as no worker has scored their regard yet: %d", waiting)
    if earlier := sealed_models(db):
        log.warning(
            "Sealed periods keep their results from %s. Compare only rows with the same `model`",
            " and ".join(earlier),
        )


def _plain(value: object, form: Format) -> object:
    """Convert a database value to a form that other programs can parse."""
    match value:
        case Decimal():
            return int(value) if value == value.to_integral() else float(value)
        case date():
            return value.isoformat()
        case list() | dict() if form is not Format.JSON:
            return json.dumps(value, ensure_ascii=False, default=str)
        case _:
            return value
