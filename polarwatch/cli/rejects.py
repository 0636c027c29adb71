from typing import Annotated

import typer

from polarwatch.cli.options import (
    BrokerOption,
    DatabaseOption,
    NamespaceOption,
    find_broker,
    open_monitor,
)
from polarwatch.cli.output import Format, FormatOption, print_rows
from polarwatch.records import printable

SHOWN_CHARACTERS = 60  # of a message, in a table

rejects = typer.Typer(help="List and replay rejected messages.", no_args_is_help=True)

Ids = Annotated[
    list[int] | None, typer.Argument(help="Only the rejects with these ids.", metavar="[ID]...")
]


@rejects.command("list")
def list_(
    ids: Ids = None, form: FormatOption = Format.TABLE, database: DatabaseOption = None
) -> None:
    """Print rejects and their reasons, oldest first. CSV and JSON hold each message in full."""
    from polarwatch.storage.rejects import rejects_in_order

    shown = SHOWN_CHARACTERS if form is Format.TABLE else None
    with open_monitor(database) as db:
        rows = (
            (*fields, content.decode(errors="backslashreplace")[:shown])
            for *fields, content in rejects_in_order(db, ids or ())
        )
        print_rows(["id", "time", "origin", "reason", "content"], rows, form)


@rejects.command()
def replay(
    ids: Ids = None,
    broker: BrokerOption = None,
    namespace: NamespaceOption = None,
    database: DatabaseOption = None,
) -> None:
    """Resend the rejects that would now be accepted, and remove them from the list."""
    from polarwatch.streams.replay import replay_rejects

    with open_monitor(database) as db:
        sent, staying = replay_rejects(db, find_broker(broker, namespace), ids or ())
    print(f"{sent:,} sent again, {staying.total():,} still rejected")
    for reason, count in staying.most_common():
        print(f"{count:8,} {printable(reason)}")


@rejects.command()
def allow(
    broker: BrokerOption = None, namespace: NamespaceOption = None, database: DatabaseOption = None
) -> None:
    """Resume after too many rejects: lift the limit for the messages that are waiting now."""
    from polarwatch.storage.rejects import allow_rejects, stopped_lanes
    from polarwatch.streams.kafka.topics import Lane

    kafka = find_broker(broker, namespace)
    with open_monitor(database) as db, kafka.admin() as admin:
        if not (lanes := stopped_lanes(db)):
            print("No lane has stopped for too many rejects.")
        for lane in lanes:
            waiting = kafka.lag(admin, Lane(lane))
            allow_rejects(db, lane, waiting)
            print(f"The next {waiting:,} {lane} messages will be read, however many are rejected.")
