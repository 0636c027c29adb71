"""Checks that a dashboard's links keep the time range, and set only what their targets offer."""

import json
import re
from collections.abc import Iterator, Sequence

from polarwatch.alerts.grafana.settings import Json


def link_faults(board: Json, boards: Sequence[Json]) -> Iterator[str]:
    """Grafana keeps a value from a URL even if the variable does not offer it."""
    for link in board["links"]:
        if not link["keepTime"]:
            yield "The links to the other dashboards lose the time range"
        for target in boards if link["includeVars"] else ():
            theirs = _fixed_options(target)
            for name, options in _fixed_options(board).items():
                if lacking := options - theirs.get(name, options):
                    yield f"A link can carry {name}={min(lacking)} to {target['title']}"
    by_uid = {target["uid"]: target for target in boards}
    for uid, query in re.findall(r'"/d/([\w-]+)([^"]*)', json.dumps(board["panels"])):
        target = by_uid[uid]
        if "${__url_time_range}" not in query:
            yield f"A table's link to {target['title']} loses the time range"
        names = {variable["name"] for variable in target["templating"]["list"]}
        for name in sorted(set(re.findall(r"var-(\w+)", query)) - names):
            yield f"A table's link sets {name}, which {target['title']} does not have"


def _fixed_options(board: Json) -> dict[str, set[str]]:
    return {
        variable["name"]: set(variable["query"].split(","))
        for variable in board["templating"]["list"]
        if variable["type"] == "custom"
    }
