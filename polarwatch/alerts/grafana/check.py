"""Runs every query as Grafana would send it, and checks that its panel could draw the answer."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from time import perf_counter
from typing import Any

import psycopg
from psycopg.rows import dict_row

from polarwatch.alerts.grafana.dashboards import dashboards
from polarwatch.alerts.grafana.links import link_faults
from polarwatch.alerts.grafana.rules import rules
from polarwatch.alerts.grafana.settings import Json
from polarwatch.storage.database import Connection

# The types that Grafana reads as something other than raw text.
_KINDS = {"timestamptz": "time", "text": "text", "bool": "flag"} | dict.fromkeys(
    ("int4", "int8", "float4", "float8", "numeric"), "number"
)
# Grafana drops the columns of an answer that has no rows, and these cannot do without theirs.
_NEED_A_ROW = {
    "variable": "at least one field expected",
    "nodes": "id field is required",
    "edges": "id field is required",
}


@dataclass(frozen=True)
class Answer:
    """The result of one query."""

    place: str  # a dashboard's title, or "Rules"
    name: str
    columns: dict[str, str] = field(default_factory=dict)  # the kind of each
    rows: list[Json] = field(default_factory=list)
    seconds: float = 0
    fault: str | None = None

    def values(self, column: str) -> list[Any]:
        return [row[column] for row in self.rows]


@dataclass(frozen=True)
class Viewer:
    """Runs the queries as Grafana would.

    A value in `chosen` is kept even if it is not among the options, as one from a URL is. Any
    other variable takes its first option.
    """

    db: Connection
    since: datetime
    until: datetime
    chosen: Mapping[str, str] = field(default_factory=dict)

    def everything(self) -> list[Answer]:
        """Each query's answer, and an answer with no rows for each faulty link."""
        answers, boards = list[Answer](), dashboards()
        for board in boards:
            answers += self.open(board)
            for fault in link_faults(board, boards):
                answers.append(Answer(board["title"], "Links", fault=fault))
        return [*answers, *self.rules()]

    def open(self, board: Json) -> Iterator[Answer]:
        place, variables = board["title"], dict[str, str]()
        for variable in board["templating"]["list"]:
            name, sql = variable["name"], variable["query"]
            if variable["type"] == "custom":
                options = sql.split(",")
            else:
                yield (answer := self._run(place, f"${name}", "variable", sql, variables))
                options = [next(iter(row.values())) for row in answer.rows]
            variables[name] = self.chosen.get(name, next(iter(options), None) or "")
        for annotation in board["annotations"].get("list", []):
            sql = annotation["target"]["rawSql"]
            name = f"{annotation['name']} (annotation)"
            yield self._run(place, name, "annotation", sql, variables)
        for panel in board["panels"]:
            nodes: list[Json] = []
            for target in panel["targets"]:
                kind = panel["type"] if target["refId"] == "A" else target["refId"]
                name = panel["title"] + ("" if target["refId"] == "A" else f" ({kind})")
                answer = self._run(place, name, kind, target["rawSql"], variables)
                if kind == "nodes":
                    nodes = answer.rows
                elif kind == "edges" and not answer.fault:
                    answer = replace(answer, fault=edge_fault(nodes, answer.rows))
                styled = [one["matcher"]["options"] for one in _overrides(panel)]
                linked = re.findall(r"__data\.fields\.(\w+)", json.dumps(panel))
                yield _require_columns(answer, [*styled, *linked])

    def rules(self) -> Iterator[Answer]:
        for rule in rules(with_contact=False):
            sql = rule["data"][0]["model"]["rawSql"]
            labels = re.findall(r"\.Labels\.(\w+)", json.dumps(rule["annotations"]))
            yield _require_columns(self._run("Rules", rule["title"], "rule", sql, {}), labels)

    def expand(self, sql: str, variables: Mapping[str, str]) -> str:
        """Substitute variables, as the browser does, then the macros, as the server does."""

        def quoted(found: re.Match[str]) -> str:
            return "'" + variables[found[1]].replace("'", "''").replace('"', '\\"') + "'"

        since, until = (f"'{time.isoformat()}'" for time in (self.since, self.until))
        sql = re.sub(r"\$\{(\w+):sqlstring\}", quoted, sql)
        sql = re.sub(r"\$__timeFilter\(([^)]*)\)", rf"\1 BETWEEN {since} AND {until}", sql)
        return sql.replace("$__timeFrom()", since).replace("$__timeTo()", until)

    def _run(
        self, place: str, name: str, kind: str, sql: str, variables: Mapping[str, str]
    ) -> Answer:
        cursor, started = self.db.cursor(row_factory=dict_row), perf_counter()
        try:
            cursor.execute(self.expand(sql, variables))
        except psycopg.Error as error:
            return Answer(place, name, fault=str(error).partition("\n")[0])
        seconds = perf_counter() - started
        columns = {
            column.name: _KINDS.get(column.type_display, column.type_display)
            for column in cursor.description or ()
        }
        answer = Answer(place, name, columns, cursor.fetchall(), seconds)
        return replace(answer, fault=shape_fault(kind, answer))


def shape_fault(kind: str, answer: Answer) -> str | None:
    """Why Grafana could not use the answer for this kind of query, or None if it could."""
    columns, rows, kinds = answer.columns, answer.rows, list(answer.columns.values())
    texts = [name for name in columns if columns[name] == "text"]

    def has(**wanted: str) -> bool:
        return wanted.items() <= columns.items()

    def distinct(*names: str) -> bool:
        return len({tuple(row[name] for name in names) for row in rows}) == len(rows)

    def in_order() -> bool:
        times: list[Any] = answer.values("time") if has(time="time") else [None]
        return None not in times and times == sorted(times) and distinct("time", *texts)

    if unknown := set(kinds) - set(_KINDS.values()):
        return f"Grafana cannot use a column of type {min(unknown)}"
    if not rows and kind in _NEED_A_ROW:
        return f'With no rows, Grafana fails with "{_NEED_A_ROW[kind]}"'
    match kind:
        case "timeseries":
            fits = in_order() and "number" in kinds and texts in ([], ["metric"])
        case "state-timeline":
            fits = in_order() and len(texts) == 1
        case "stat":
            fits = kinds == ["number"] and len(rows) == 1
        case "nodes":
            fits = has(id="text") and "source" not in columns and distinct("id")
        case "edges":
            fits = has(id="text", source="text", target="text") and distinct("id")
        case "annotation":
            fits = has(time="time", timeend="time", text="text")
        case "variable":
            named = kinds == ["text"] or list(columns) == texts == ["__value", "__text"]
            fits = named and all(map(distinct, texts))
        case "rule":
            fits = kinds == ["text"] * len(texts) + ["number"] and distinct(*texts)
        case _:
            fits = kind == "table"
    return None if fits else f"The answer has the wrong shape for a {kind}"


def edge_fault(nodes: list[Json], edges: list[Json]) -> str | None:
    """An edge from a node to itself is not drawn, so it may only stand in for an empty answer."""
    known = {node.get("id") for node in nodes}
    if any(not {edge["source"], edge["target"]} <= known for edge in edges):
        return "An edge ends at a node that the graph does not have"
    if any(edge["source"] == edge["target"] and edge.get("mainstat") for edge in edges):
        return "Grafana does not draw an edge from a node to itself"
    return None


def _overrides(panel: Json) -> list[Json]:
    return list(panel.get("fieldConfig", {}).get("overrides", []))


def _require_columns(answer: Answer, columns: list[str]) -> Answer:
    missing = set(columns) - set(answer.columns)
    if answer.fault or not missing:
        return answer
    return replace(answer, fault=f"The answer has no column {min(missing)}")
