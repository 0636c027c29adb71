"""Provisioning files, which Grafana reads when it starts."""

import json
from dataclasses import replace
from pathlib import Path

from polarwatch.alerts.grafana.dashboards import dashboards
from polarwatch.alerts.grafana.rules import INTERVAL, rules
from polarwatch.alerts.grafana.settings import (
    CONTACT_VARIABLE,
    NAME,
    PASSWORD_VARIABLE,
    Contact,
    DataSource,
    Json,
)
from polarwatch.records import InputError

_ONLY_IN_THE_API = ("orgID", "folderUID", "ruleGroup")


def write_files(folder: Path, source: DataSource, contact: Contact | None) -> list[Path]:
    """No file holds a secret: each names the variable in which Grafana will find it."""
    boards = folder.absolute() / "dashboards" / NAME
    provider = {"name": NAME, "folder": NAME, "type": "file", "options": {"path": _escaped(boards)}}
    plain = (source.address, source.database, source.sslmode, source.role)
    address, database, sslmode, role = map(_escaped, plain)
    source = DataSource(address, database, sslmode, role, password=f"${PASSWORD_VARIABLE}")
    sections = {
        "datasources": {"datasources": [source.as_json()]},
        "dashboards": {"providers": [provider]},
        "alerting": _alerting(contact),
    }
    # JSON is YAML too, and Grafana looks for the .yaml extension.
    contents = {
        folder.absolute() / section / f"{NAME}.yaml": {"apiVersion": 1, **content}
        for section, content in sections.items()
    } | {boards / f"{board['uid']}.json": board for board in dashboards()}
    try:
        for file, content in contents.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}") from None
    return list(contents)


def _alerting(contact: Contact | None) -> Json:
    listed = [
        {key: value for key, value in rule.items() if key not in _ONLY_IN_THE_API}
        for rule in rules(with_contact=bool(contact))
    ]
    content: Json = {
        "groups": [{"name": NAME, "folder": NAME, "interval": INTERVAL, "rules": listed}]
    }
    if contact:
        receiver = replace(contact, address=f"${CONTACT_VARIABLE}").as_json()
        content["contactPoints"] = [{"name": NAME, "receivers": [receiver]}]
    return content


def _escaped(value: object) -> str:
    """Grafana would take a single dollar sign for the start of a variable."""
    return str(value).replace("$", "$$")
