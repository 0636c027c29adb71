"""The command line. Each command is the function, or sub-app, with the name of its module."""

import sys
from importlib import import_module

import typer

from polarwatch.cli.logs import start_logging
from polarwatch.records import InputError

COMMANDS: list[str] = [
    "demo",
    "up",
    "worker",
    "status",
    "ingest",
    "follow",
    "read",
    "regard",
    "train",
    "evaluate",
    "analyze",
    "export",
    "report",
    "backtest",
    "granger",
    "grafana",
    "rejects",
    "check",
    "reembed",
    "rescore",
    "forget",
    "retain",
    "backup",
    "restore",
]

app = typer.Typer(
    help="Watch two sides come to use the same words with different meanings.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _name in COMMANDS:
    _command = getattr(import_module(f"{__name__}.{_name}"), _name)
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_name)
    else:
        app.command()(_command)


def main() -> None:
    if sys.platform == "win32":
        sys.exit("polarwatch does not run on Windows itself. Use it in WSL 2, or in Docker.")
    start_logging()
    try:
        app(prog_name="polarwatch")
    except InputError as error:
        sys.exit(str(error))
