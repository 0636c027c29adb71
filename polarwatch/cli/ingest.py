from typing import Annotated

import typer

from polarwatch.cli.options import BrokerOption, DatabaseOption, NamespaceOption, find_broker
from polarwatch.cli.output import progress_bar
from polarwatch.cli.reading import Reading, reads_files
from polarwatch.ingest.matching import Matcher
from polarwatch.services.running import announced
from polarwatch.study import Study, load_study


@reads_files
def ingest(
    reading: Reading,
    wait: Annotated[bool, typer.Option("--wait", help="Return once all is stored.")] = False,
    broker: BrokerOption = None,
    namespace: NamespaceOption = None,
    database: DatabaseOption = None,
) -> None:
    """Send files and folders to the monitor, behind any live records."""
    from polarwatch.streams.producer import Producer
    from polarwatch.streams.topics import Lane

    study = _monitors_study(database or (None if broker else announced().get("database")))
    matcher = Matcher(study)  # for the summary: every record is sent, and workers match it
    with Producer(find_broker(broker, namespace), Lane.BACKFILL) as producer:
        for record, _ in reading.records(matcher):
            producer.send(record)
        if wait:
            with progress_bar("Storing") as show:
                most = 0
                for waiting in producer.wait_until_stored():
                    most = max(most, waiting)
                    show(most - waiting, most)


def _monitors_study(database_url: str | None) -> Study:
    from polarwatch.storage.database import connect, is_set_up
    from polarwatch.storage.settings import stored_study

    if not database_url:
        return load_study()
    with connect(database_url) as db:
        return (is_set_up(db) and stored_study(db)) or load_study()
