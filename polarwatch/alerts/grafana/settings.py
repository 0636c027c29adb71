"""How Grafana reaches the database, and where it sends notifications."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

Json = dict[str, Any]

NAME = "polarwatch"  # of the folder, data source, rule group and contact point, and their uid
PLUGIN = "grafana-postgresql-datasource"
ROLE = "polarwatch_grafana"

PASSWORD_VARIABLE = "POLARWATCH_GRAFANA_PASSWORD"
CONTACT_VARIABLE = "POLARWATCH_GRAFANA_CONTACT"
TOKEN_VARIABLE = "POLARWATCH_GRAFANA_TOKEN"


@dataclass(frozen=True)
class DataSource:
    address: str  # host:port, as Grafana sees it
    database: str
    sslmode: str
    role: str
    password: str = field(repr=False)

    def as_json(self) -> Json:
        return {
            "uid": NAME,
            "name": NAME,
            "type": PLUGIN,
            "access": "proxy",
            "url": self.address,
            "user": self.role,
            "jsonData": {"database": self.database, "sslmode": self.sslmode, "maxOpenConns": 10},
            "secureJsonData": {"password": self.password},
        }


class ContactType(StrEnum):
    """Those of Grafana's integrations that need nothing but an address."""

    WEBHOOK = "webhook"
    SLACK = "slack"
    DISCORD = "discord"
    TEAMS = "teams"
    GOOGLE_CHAT = "googlechat"
    EMAIL = "email"


@dataclass(frozen=True)
class Contact:
    type: ContactType
    address: str = field(repr=False)

    def as_json(self) -> Json:
        key = "addresses" if self.type is ContactType.EMAIL else "url"
        return {"uid": NAME, "type": self.type.value, "settings": {key: self.address}}
