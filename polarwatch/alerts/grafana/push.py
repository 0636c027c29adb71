"""Creates or updates the dashboards and rules in a running Grafana, through its HTTP API."""

import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from grafana_client import GrafanaApi
from grafana_client.client import GrafanaException
from niquests import RequestException

from polarwatch.alerts.grafana.dashboards import dashboards
from polarwatch.alerts.grafana.rules import rules
from polarwatch.alerts.grafana.settings import NAME, TOKEN_VARIABLE, Contact, DataSource, Json
from polarwatch.records import InputError

TIMEOUT_S = 30

Outcome = tuple[str, str]  # "created", "updated" or "unchanged", and which object


def push(url: str, token: str, source: DataSource, contact: Contact | None) -> Iterator[Outcome]:
    """Write only what differs, and only under polarwatch's own uids. Raises InputError."""
    grafana = GrafanaApi.from_url(url.rstrip("/") + "/", token, TIMEOUT_S)
    try:
        if not isinstance(grafana.client.GET("/health"), dict):
            raise InputError("That address answers, but not as Grafana does.")
        yield _data_source(grafana.datasource, source), "data source"
        yield _folder(grafana.folder), "folder"
        for board in dashboards():
            yield _dashboard(grafana.dashboard, board), f"dashboard {board['title']}"
        if contact:
            yield _contact_point(grafana.alertingprovisioning, contact), "contact point"
        for rule in rules(with_contact=bool(contact)):
            yield _rule(grafana.alertingprovisioning, rule), f"rule {rule['title']}"
    except GrafanaException as error:
        if error.status_code in (401, 403):
            raise InputError(
                f"Grafana refused {TOKEN_VARIABLE}. It must be that of an Admin service account."
            ) from None
        message = str(error)
        for secret in (token, source.password, *([contact.address] if contact else [])):
            message = message.replace(secret, "(secret)")
        raise InputError(f"Grafana answered: {message!r:.500}") from None
    except RequestException as error:
        raise InputError(f"Cannot reach Grafana: {error}") from None


def _data_source(api: Any, source: DataSource) -> str:
    wanted = source.as_json()
    # Grafana never gives a password back, so a change shows only in its digest.
    salt = f"{source.role}@{source.address}".encode()
    digest = hashlib.scrypt(source.password.encode(), salt=salt, n=2**14, r=8, p=1, dklen=16)
    wanted["jsonData"]["passwordDigest"] = digest.hex()
    secrets = {"secureJsonData": wanted.pop("secureJsonData")}
    stored = _find(api.get_datasource_by_uid, NAME)
    if outcome := _compare(stored, wanted):
        if stored:
            options = {"jsonData": stored.get("jsonData", {}) | wanted["jsonData"]}
            api.update_datasource_by_uid(NAME, stored | wanted | options | secrets)
        else:
            api.create_datasource(wanted | secrets)
    try:
        api.health(NAME)
    except GrafanaException as error:
        if error.status_code != 400:
            raise
        raise InputError(
            f"Grafana cannot read the database at {source.address} as {source.role}. Run "
            "`polarwatch grafana role` first, and pass --address if Grafana needs another address."
        ) from None
    return outcome or "unchanged"


def _folder(api: Any) -> str:
    if _find(api.get_folder, NAME):
        return "unchanged"
    api.create_folder(NAME, uid=NAME)
    return "created"


def _dashboard(api: Any, board: Json) -> str:
    stored = _find(api.get_dashboard, board["uid"])
    if outcome := _compare(stored, {"dashboard": board}):
        folder = stored["meta"].get("folderUid", "") if stored else NAME
        # With `overwrite`, a new dashboard would replace any other that has the same title.
        api.update_dashboard({"dashboard": board, "folderUid": folder, "overwrite": bool(stored)})
    return outcome or "unchanged"


def _contact_point(api: Any, contact: Contact) -> str:
    """An address that Grafana hides, such as Slack's, cannot be compared and is sent again."""
    wanted = {"name": NAME, **contact.as_json()}
    stored = next((one for one in api.get_contactpoints() if one["uid"] == NAME), None)
    if outcome := _compare(stored, wanted):
        write = partial(api.update_contactpoint, NAME) if stored else api.create_contactpoint
        write(wanted, disable_provenance=True)
    return outcome or "unchanged"


def _rule(api: Any, rule: Json) -> str:
    """One at a time, as writing the group would delete any rule that the user has added to it."""
    stored = _find(api.get_alertrule, rule["uid"])
    if stored:
        rule = stored | rule | {key: stored[key] for key in ("orgID", "isPaused") if key in stored}
    if outcome := _compare(stored, rule):
        write = partial(api.update_alertrule, rule["uid"]) if stored else api.create_alertrule
        write(rule, disable_provenance=True)
    return outcome or "unchanged"


def _find(get: Callable[[str], Json], uid: str) -> Json | None:
    try:
        return get(uid)
    except GrafanaException as error:
        if error.status_code == 404:
            return None
        raise


def _compare(stored: Json | None, wanted: Json) -> str | None:
    """The outcome that a write would have, or None if nothing differs."""
    if stored is None:
        return "created"
    return None if _matches(stored, wanted) else "updated"


def _matches(stored: Any, wanted: Any) -> bool:
    """Whether they are equal, ignoring fields that Grafana adds and empty ones that it drops."""
    if isinstance(wanted, dict) and isinstance(stored, dict | None):
        return all(_matches((stored or {}).get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(stored, list):
        return len(stored) == len(wanted) and all(map(_matches, stored, wanted))
    return bool(stored == wanted or (stored is None and not wanted))
