import secrets
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarwatch.cli.options import BrokerOption, DatabaseOption, NamespaceOption, find_broker
from polarwatch.cli.output import progress_bar
from polarwatch.cli.reading import Reading, reads_files
from polarwatch.ingest.matching import Matcher
from polarwatch.ingest.tally import say
from polarwatch.records import printable
from polarwatch.services.running import addresses_for_broker
from polarwatch.study import Study, load_study
from polarwatch.wording import count

if TYPE_CHECKING:
    from polarwatch.streams.kafka.producer import Producer
    from polarwatch.streams.kafka.topics import Broker


@reads_files
def ingest(
    reading: Reading,
    wait: Annotated[
        bool, typer.Option("--wait", help="Return once all is stored, and fail if any is not.")
    ] = False,
    broker: BrokerOption = None,
    namespace: NamespaceOption = None,
    database: DatabaseOption = None,
) -> None:
    """Send files and folders to the monitor. Live records keep priority."""
    from polarwatch.storage.database import Session
    from polarwatch.storage.ingest_losses import begin_delivery, losses
    from polarwatch.streams.kafka.producer import Producer
    from polarwatch.streams.kafka.topics import Lane

    kafka = find_broker(broker, namespace)
    url = database or _monitors_database(kafka)
    import_id = secrets.token_hex(4)
    matcher = Matcher(_begin_import(url, import_id, reading.files))  # only for the summary
    with ExitStack() as stack:
        session = stack.enter_context(closing(Session(url))) if url and wait else None
        delivery = session.run(begin_delivery) if session else None
        producer = stack.enter_context(Producer(kafka, Lane.BACKFILL, keeps_offsets=wait))
        for record, match in reading.records(matcher):
            producer.send(record.model_copy(update={"import_id": import_id}))
            if delivery and match and match.mentions:
                delivery.add(record)
        if not wait:
            return
        _wait(producer)
        lost = session.run(losses, delivery, producer.offsets) if session else _dropped(producer)
    if lost:
        for line in (*reading.tally.summary(), "Not everything was stored.", *lost):
            say(line)
        raise typer.Exit(1)


def _wait(producer: "Producer") -> None:
    with progress_bar("Storing") as show:
        most = 0
        for waiting in producer.wait_until_stored():
            most = max(most, waiting)
            show(most - waiting, most)


def _dropped(producer: "Producer") -> list[str]:
    """The losses that can be found from Kafka alone, without the database."""
    say("Without --database, it is not known whether the database refused any record.")
    if not (dropped := producer.count_dropped()):
        return []
    return [f"Kafka dropped {count(dropped, 'record')}, perhaps unread. Ingest the files again."]


def _monitors_database(kafka: "Broker") -> str | None:
    """The database URL of the running `up`, if these are its Kafka topics."""
    monitor = addresses_for_broker(kafka.servers)
    return monitor["database"] if monitor.get("namespace") == kafka.namespace else None


def _begin_import(database_url: str | None, import_id: str, files: list[Path]) -> Study:
    """Note the import's files, if the database is at hand. Returns the monitor's study."""
    from polarwatch.storage.database import connect, is_set_up
    from polarwatch.storage.imports import name_import
    from polarwatch.storage.studies import stored_study

    if not database_url:
        return load_study()
    with connect(database_url) as db:
        if not is_set_up(db):
            return load_study()
        more = f" and {count(len(files) - 1, 'other file')}" if files[1:] else ""
        name_import(db, import_id, printable("".join(file.name for file in files[:1])) + more)
        return stored_study(db) or load_study()
