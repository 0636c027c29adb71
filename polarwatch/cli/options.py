"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polarwatch.inference.backends import Backend
from polarwatch.periods import Grain
from polarwatch.records import InputError
from polarwatch.services.running import announced
from polarwatch.study import Study, load_study

if TYPE_CHECKING:
    from polarwatch.streams.kafka.topics import Broker

DEFAULT_NAMESPACE = "polarwatch"
DEFAULT_METRICS = "127.0.0.1:9464"


def _setting(name: str, help_: str, **more: Any) -> Any:
    return typer.Option(f"--{name}", envvar=f"POLARWATCH_{name.upper()}", help=help_, **more)


BrokerOption = Annotated[str | None, _setting("broker", "Kafka servers.", metavar="HOST:PORT")]
DatabaseOption = Annotated[str | None, _setting("database", "A PostgreSQL URL.", metavar="URL")]
NamespaceOption = Annotated[str | None, _setting("namespace", "The start of Kafka's names.")]
BackendOption = Annotated[Backend, _setting("backend", "How models run; torch is exact fp32.")]
RegardOption = Annotated[
    bool,
    typer.Option(
        "--regard/--no-regard",
        envvar="POLARWATCH_REGARD",
        help="Score regard too. Without it, matched records wait in Kafka for a worker that does.",
    ),
]
PortOption = Annotated[int, _setting("port", "The page's port; 0 takes any.", min=0, max=65535)]
MetricsOption = Annotated[
    str, _setting("metrics", "Serve metrics here, or on the next port.", metavar="HOST:PORT")
]
StudyOption = Annotated[Path | None, _setting("study", "A study file.", metavar="FILE")]
KeywordOption = Annotated[
    list[str] | None,
    typer.Option(
        "--keyword", help="Watch this word, as typed, instead of the study's. Repeatable."
    ),
]
SidesOption = Annotated[
    str | None, typer.Option(help="Compare these sources instead of its sides.", metavar="A,B")
]
PeriodOption = Annotated[Grain, typer.Option(help="The length of a period.")]


def chosen_study(path: Path | None, keywords: list[str] | None, sides: str | None) -> Study | None:
    """The study that the options describe, or None if they say nothing."""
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


def _of_running_monitor(name: str) -> str:
    if address := announced().get(name):
        return address
    raise InputError(
        "polarwatch is not running here. Start `polarwatch up` and wait until it prints its "
        f"address, or pass --{name}."
    )
