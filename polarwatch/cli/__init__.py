"""The command line. Each command is the function, or sub-app, with the name of its module."""

import sys
from importlib import import_module

import typer

from polarwatch.cli.logs import start_logging
from polarwatch.records import InputError

COMMANDS = {  # by their heading in --help
    "Run the monitor": ["demo", "up", "worker", "status"],
    "Add data": ["ingest", "imports", "follow"],
    "Change the study": ["watch", "study"],
    "Get results": ["explain", "discover", "passages", "export", "report", "backtest", "grafana"],
    "Analyze files without a monitor": ["analyze", "read", "granger"],
    "Use the regard model": ["regard", "audit", "train", "evaluate"],
    "Maintain the database": ["backup", "restore", "check", "reembed", "rescore", "rejects"],
    "Remove data": ["forget", "retain"],
}

app = typer.Typer(
    help="Watch two sides come to use the same words with different meanings.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _heading, _names in COMMANDS.items():
    for _name in _names:
        _command = getattr(import_module(f"{__name__}.{_name}"), _name)
        if isinstance(_command, typer.Typer):
            app.add_typer(_command, name=_name, rich_help_panel=_heading)
        else:
            app.command(rich_help_panel=_heading)(_command)


def main() -> None:
    if sys.platform == "win32":
        sys.exit("polarwatch does not run on Windows itself. Use it in WSL 2, or in Docker.")
    start_logging()
    try:
        app(prog_name="polarwatch")
    except InputError as error:
        sys.exit(str(error))
