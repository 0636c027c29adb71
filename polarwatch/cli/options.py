"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polarwatch.inference.backends import Backend
from polarwatch.periods import Grain
from polarwatch.records import InputError
from polarwatch.services.running import running_addresses
from polarwatch.study import Study, load_study

if TYPE_CHECKING:
    from polarwatch.storage.database import Connection
    from polarwatch.streams.kafka.topics import Broker

DEFAULT_NAMESPACE = "polarwatch"
DEFAULT_METRICS = "127.0.0.1:9464"


def _env_option(name: str, help_: str, **more: Any) -> Any:
    return typer.Option(f"--{name}", envvar=f"POLARWATCH_{name.upper()}", help=help_, **more)


BrokerOption = Annotated[str | None, _env_option("broker", "Kafka servers.", metavar="HOST:PORT")]
DatabaseOption = Annotated[str | None, _env_option("database", "A PostgreSQL URL.", metavar="URL")]
NamespaceOption = Annotated[str | None, _env_option("namespace", "Prefix of Kafka topic names.")]
BackendOption = Annotated[
    Backend, _env_option("backend", "Inference backend; torch is exact fp32.")
]
RegardOption = Annotated[
    bool,
    typer.Option(
        "--regard/--no-regard",
        envvar="POLARWATCH_REGARD",
        help="Score regard too. Without it, matched records wait in Kafka for a worker that does.",
    ),
]
FileRegardOption = Annotated[
    bool,
    typer.Option("--regard/--no-regard", help="Score regard in files, which doubles the time."),
]
PortOption = Annotated[
    int, _env_option("port", "The page's port; 0 keeps the last, if it is free.", min=0, max=65535)
]
ListenOption = Annotated[
    str | None,
    _env_option("listen", "Offer the page to others here, such as 0.0.0.0.", metavar="ADDRESS"),
]
MetricsOption = Annotated[
    str, _env_option("metrics", "Serve metrics here, or on the next port.", metavar="HOST:PORT")
]
StudyOption = Annotated[Path | None, _env_option("study", "A study file.", metavar="FILE")]
KeywordOption = Annotated[
    list[str] | None,
    typer.Option(
        "--keyword", help="Watch this word, as typed, instead of the study's. Repeatable."
    ),
]
SidesOption = Annotated[
    str | None,
    typer.Option(help="Compare these sources instead of the study's sides.", metavar="A,B"),
]
PeriodOption = Annotated[Grain, typer.Option(help="The length of a period.")]
SinceOption = Annotated[
    str | None, typer.Option(help="The first day, month or year to include.", metavar="DATE")
]
SampleOption = Annotated[
    int | None,
    typer.Option(help="Read at most this many passages a side in a period.", metavar="N", min=1),
]
UntilOption = Annotated[
    str | None, typer.Option(help="The last day, month or year to include.", metavar="DATE")
]


def chosen_study(path: Path | None, keywords: list[str] | None, sides: str | None) -> Study | None:
    """The study that the options describe, or None if none was given."""
    if not (path or keywords or sides):
        return None
    return load_study(path, keywords=keywords or (), sides=sides.split(",") if sides else ())


def find_broker(servers: str | None, namespace: str | None) -> "Broker":
    """The given broker, or else that of the running `up`."""
    from polarwatch.streams.kafka.topics import Broker

    if servers:
        return Broker(servers, namespace or DEFAULT_NAMESPACE)
    return Broker(_of_running_monitor("broker"), namespace or _of_running_monitor("namespace"))


def find_database(url: str | None) -> str:
    return url or _of_running_monitor("database")


def open_monitor(url: str | None) -> "Connection":
    from polarwatch.storage.database import open_database

    return open_database(find_database(url))


def _of_running_monitor(name: str) -> str:
    if address := running_addresses().get(name):
        return address
    raise InputError(
        "polarwatch is not running here. Start `polarwatch up` and wait until it prints its "
        f"address, or pass --{name}."
    )
