from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from polarwatch.alerts.grafana.settings import (
    CONTACT_VARIABLE,
    ROLE,
    TOKEN_VARIABLE,
    Contact,
    ContactType,
    DataSource,
)
from polarwatch.cli.options import DatabaseOption, find_database, open_monitor
from polarwatch.cli.output import Format, print_rows
from polarwatch.records import InputError
from polarwatch.settings import read_settings

DECADE = timedelta(days=3653)

grafana = typer.Typer(help="Set up Grafana's dashboards and alert rules.", no_args_is_help=True)

RoleOption = Annotated[
    str, typer.Option("--role", envvar="POLARWATCH_GRAFANA_ROLE", help="Grafana's database role.")
]
AddressOption = Annotated[
    str | None, typer.Option(help="The database, as Grafana reaches it.", metavar="HOST:PORT")
]
ContactTypeOption = Annotated[
    ContactType,
    typer.Option(
        envvar=f"{CONTACT_VARIABLE}_TYPE", help=f"The kind of address in {CONTACT_VARIABLE}."
    ),
]


@grafana.command("role")
def make_role(database: DatabaseOption = None, role: RoleOption = ROLE) -> None:
    """Make a database role that can only read the views, with POLARWATCH_GRAFANA_PASSWORD."""
    from polarwatch.storage.database import connect, migrate
    from polarwatch.storage.roles import ensure_reader_role

    password = read_settings().require("grafana_password")
    with connect(find_database(database)) as db:
        migrate(db)
        ensure_reader_role(db, role, password)


@grafana.command()
def write(
    folder: Annotated[Path, typer.Argument(help="Grafana's provisioning folder.")],
    database: DatabaseOption = None,
    role: RoleOption = ROLE,
    address: AddressOption = None,
    contact_type: ContactTypeOption = ContactType.WEBHOOK,
) -> None:
    """Write provisioning files, for Grafana to read when it starts."""
    from polarwatch.alerts.grafana.files import write_files

    contact = _contact(contact_type)
    for file in write_files(folder, _data_source(database, address, role, ""), contact):
        print(file)


@grafana.command()
def push(
    url: Annotated[str, typer.Argument(help="Grafana's address.", envvar="POLARWATCH_GRAFANA_URL")],
    database: DatabaseOption = None,
    role: RoleOption = ROLE,
    address: AddressOption = None,
    contact_type: ContactTypeOption = ContactType.WEBHOOK,
) -> None:
    """Send the dashboards and rules to a running Grafana, with POLARWATCH_GRAFANA_TOKEN."""
    if not _is_web_address(url):
        raise InputError("Give Grafana's address as https://host/ or http://host:3000/.")
    settings = read_settings()
    token, password = settings.require("grafana_token"), settings.require("grafana_password")
    if not (token.isascii() and token.isprintable()):  # the HTTP client's error would quote it
        raise InputError(f"{TOKEN_VARIABLE} holds a character that no token has.")
    contact = _contact(contact_type)
    if not find_spec("grafana_client"):
        raise InputError("Pushing needs grafana-client: install polarwatch[grafana].")

    from polarwatch.alerts.grafana import push as api

    source = _data_source(database, address, role, password)
    for outcome, what in api.push(url, token, source, contact):
        print(f"{outcome:11}{what}")


@grafana.command()
def check(
    database: DatabaseOption = None,
    role: RoleOption = ROLE,
    var: Annotated[
        list[str] | None, typer.Option(help="Set a variable. Repeatable.", metavar="NAME=VALUE")
    ] = None,
) -> None:
    """Run every query over the last ten years: as the role, if its password is set."""
    from psycopg.conninfo import make_conninfo

    from polarwatch.alerts.grafana.check import Viewer
    from polarwatch.storage.database import connect, open_database

    if not all("=" in one for one in var or ()):
        raise InputError("Give --var as NAME=VALUE, as in keyword=police.")
    chosen = dict(one.split("=", 1) for one in var or ())
    url, now = find_database(database), datetime.now(UTC)
    open_database(url).close()
    if password := read_settings().grafana_password:
        url = make_conninfo(url, user=role, password=password)
    with connect(url) as db:
        answers = Viewer(db, now - DECADE, now, chosen).everything()
    rows = [(a.place, a.name, len(a.rows), round(a.seconds * 1000), a.fault) for a in answers]
    print_rows(("dashboard", "query", "rows", "ms", "fault"), rows, Format.TABLE)
    raise typer.Exit(int(any(answer.fault for answer in answers)))


def _data_source(database: str | None, address: str | None, role: str, password: str) -> DataSource:
    """Grafana cannot try TLS and fall back, so it gets the mode that this connection uses."""

    with open_monitor(database) as db:
        host = f"[{db.info.host}]" if ":" in db.info.host else db.info.host
        sslmode = db.info.get_parameters().get("sslmode", "")
        if not sslmode.startswith("verify"):
            sslmode = "require" if db.pgconn.ssl_in_use else "disable"
        address = address or f"{host}:{db.info.port}"
        return DataSource(address, db.info.dbname, sslmode, role, password)


def _contact(kind: ContactType) -> Contact | None:
    if not (address := read_settings().grafana_contact):
        return None
    is_url = _is_web_address(address)
    if not (("@" in address and not is_url) if kind is ContactType.EMAIL else is_url):
        wanted = "an email address" if kind is ContactType.EMAIL else "an http or https URL"
        raise InputError(f"With --contact-type {kind}, {CONTACT_VARIABLE} must be {wanted}.")
    return Contact(kind, address)


def _is_web_address(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    return False
