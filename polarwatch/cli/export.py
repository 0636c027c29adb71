from polarwatch.cli.options import DatabaseOption, PeriodOption, find_database
from polarwatch.cli.output import Format, FormatOption, print_rows
from polarwatch.periods import Grain


def export(
    period: PeriodOption = Grain.MONTH,
    form: FormatOption = Format.TABLE,
    database: DatabaseOption = None,
) -> None:
    """Print the stored scores, brought up to date first."""
    from polarwatch.storage.database import open_database
    from polarwatch.storage.scores import COLUMNS, read_scores
    from polarwatch.streams.jobs import SCORES

    with open_database(find_database(database)) as db:
        SCORES.run(db, on_demand=True)
        print_rows(COLUMNS.split(", "), read_scores(db, period), form)
