import sys
from typing import Annotated

import typer

from polarwatch.cli.options import DatabaseOption, open_monitor
from polarwatch.cli.output import Format, FormatOption, print_rows
from polarwatch.records import InputError

SENSITIVITIES = (0.25, 4)  # below this range nothing alerts; above it, every other week does


def backtest(
    sensitivity: Annotated[
        float, typer.Option(help="The monitor uses 1. At 2, half the rise raises an alert.")
    ] = 1,
    keyword: Annotated[
        list[str] | None, typer.Option(help="Show only this keyword of the study. Repeatable.")
    ] = None,
    form: FormatOption = Format.TABLE,
    database: DatabaseOption = None,
) -> None:
    """Print the alerts that the stored history would have raised."""
    if not SENSITIVITIES[0] <= sensitivity <= SENSITIVITIES[1]:
        raise InputError("--sensitivity must be between {} and {}.".format(*SENSITIVITIES))

    from polarwatch.alerts.backtest import COLUMNS, replay
    from polarwatch.jobs.spikes import SPIKES

    with open_monitor(database) as db:
        SPIKES.run(db, on_demand=True)
        rows, tested_days = replay(db, sensitivity, keyword or [])
    print_rows(COLUMNS, rows, form)
    print(f"Alerts: {len(rows):,}. Tested days of all keywords: {tested_days:,}.", file=sys.stderr)
