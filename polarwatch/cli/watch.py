import time
from typing import TYPE_CHECKING, Annotated

import typer

from polarwatch.cli.changing import watch_keyword
from polarwatch.cli.options import DatabaseOption, open_monitor
from polarwatch.cli.output import progress_bar
from polarwatch.cli.study import say_what_follows
from polarwatch.ingest.tally import say
from polarwatch.records import InputError
from polarwatch.settings import WORKER_TIMEOUT_S
from polarwatch.study import load_study
from polarwatch.wording import count

if TYPE_CHECKING:
    from polarwatch.storage.database import Connection


def watch(
    keyword: Annotated[str, typer.Argument(help="A word or a phrase, which matches as typed.")],
    wait: Annotated[
        bool, typer.Option("--wait", help="Return once its history is filled in.")
    ] = False,
    database: DatabaseOption = None,
) -> None:
    """Add a keyword to the running monitor, and fill in its history from the archive."""
    from polarwatch.storage.studies import stored_study
    from polarwatch.storage.sums import counted_by_series
    from polarwatch.storage.word_counts import count_screened_days

    [name] = load_study(keywords=keyword).watched
    with open_monitor(database) as db:
        stored = stored_study(db) or load_study()
        if name in stored.watched:
            say(f'The monitor watches "{name}" already.')
        else:
            watch_keyword(db, name)
            if not wait:
                say_what_follows(db)
        if days := count_screened_days(db):
            say(
                f"Its history is incomplete on {count(days, 'day')}, for which the archive lacks "
                "text: from before the upgrade, or dropped by retention."
            )
        if wait:
            _wait(db)
            found = sum(n for one, n in counted_by_series(db).items() if one.keyword == name)
            say(f'Found {count(found, "mention")} of "{name}", not counting repeats.')


def _wait(db: "Connection") -> None:
    from polarwatch.storage.health import read_health
    from polarwatch.storage.stale import FILL, being_filled

    most, last_well = 0, time.monotonic()
    with progress_bar("Filling in") as show:
        while left := sum(one.days for one in being_filled(db)):
            show((most := max(most, left)) - left, most)
            health = read_health(db)
            if health.workers and FILL not in health.failed_jobs:
                last_well = time.monotonic()
            elif time.monotonic() - last_well > WORKER_TIMEOUT_S:
                cause = health.failed_jobs.get(FILL, "no worker is running")
                raise InputError(f"The history is not being filled in: {cause}.")
            time.sleep(1)
