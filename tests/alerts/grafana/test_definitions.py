"""The dashboards and rules, and the files that hold them."""

import json
import re
from copy import deepcopy
from itertools import combinations
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from polarwatch.alerts.grafana.check import Answer, edge_fault, shape_fault
from polarwatch.alerts.grafana.dashboards import dashboards
from polarwatch.alerts.grafana.links import link_faults
from polarwatch.alerts.grafana.rules import rules
from polarwatch.cli import app

BOARDS = {board["uid"]: board for board in dashboards()}
RULES = rules(with_contact=True)


def variables_of(board):
    return {variable["name"] for variable in board["templating"]["list"]}


@pytest.mark.parametrize("uid", BOARDS)
def test_a_dashboard_fits_grafanas_schema(schema_faults, uid):
    assert schema_faults("dashboard", "Dashboard", BOARDS[uid]) == []
    assert schema_faults("dashboard", "Dashboard", BOARDS[uid] | {"panels": [{"id": 1}]})


def test_the_rules_fit_grafanas_schemas(schema_faults):
    for rule in [*RULES, *rules(with_contact=False)]:
        assert schema_faults("alerting", "Rule", rule) == []
        assert schema_faults("expr", "TypeThreshold", rule["data"][1]["model"]) == []


@pytest.mark.parametrize("uid", BOARDS)
def test_panels_are_from_the_core_and_do_not_overlap(uid):
    panels = BOARDS[uid]["panels"]
    core = {"timeseries", "table", "stat", "state-timeline", "nodeGraph"}
    assert {panel["type"] for panel in panels} <= core
    for a, b in combinations([panel["gridPos"] for panel in panels], 2):
        assert not all(a[p] < b[p] + b[s] and b[p] < a[p] + a[s] for p, s in ("xw", "yh"))


@pytest.mark.parametrize("uid", BOARDS)
def test_a_dashboard_uses_only_variables_that_it_has(uid):
    used = set(re.findall(r"\$\{([a-z]\w*)", json.dumps(BOARDS[uid])))
    assert used <= variables_of(BOARDS[uid])


def test_every_link_leads_to_a_dashboard_that_has_its_variables():
    assert all("d/polarwatch-" in rule["annotations"]["evidence"] for rule in RULES)
    for uid, query in re.findall(r'd/(polarwatch-\w+)([^"]*)', json.dumps([BOARDS, RULES])):
        assert set(re.findall(r"var-(\w+)", query)) <= variables_of(BOARDS[uid])


@pytest.mark.parametrize(
    ("kind", "columns", "rows"),
    [
        ("timeseries", {"time": "time", "value": "number"}, [(2, 0), (1, 0)]),
        ("timeseries", {"day": "time", "value": "number"}, []),
        ("rule", {"lag": "number", "value": "number"}, []),
        ("rule", {"subject": "text", "value": "number"}, [("a", 1), ("a", 0)]),
        ("edges", {"id": "text", "source": "text"}, [("1", "a")]),
        ("edges", {"id": "text", "source": "text", "target": "text"}, []),
        ("nodes", {"id": "text"}, []),
        ("variable", {"keyword": "text"}, []),
        ("stat", {"count": "number"}, []),
        ("table", {"sides": "text[]"}, []),
    ],
)
def test_the_check_refuses_a_wrong_shape(kind, columns, rows):
    rows = [dict(zip(columns, row, strict=True)) for row in rows]
    assert shape_fault(kind, Answer("", "", columns, rows))


def test_the_check_refuses_an_edge_that_grafana_would_not_draw():
    nodes, edge = [{"id": "a"}, {"id": "b"}], {"source": "a", "mainstat": "helps"}
    assert edge_fault(nodes, [edge | {"target": "b"}]) is None
    assert "to itself" in edge_fault(nodes, [edge | {"target": "a"}])
    assert "does not have" in edge_fault(nodes, [edge | {"target": "c"}])


def test_the_check_refuses_a_link_that_loses_the_time_or_carries_what_its_target_lacks():
    overview, boards = BOARDS["polarwatch-overview"], deepcopy(BOARDS)
    assert list(link_faults(overview, [*boards.values()])) == []
    broken = json.loads(json.dumps(overview).replace("${__url_time_range}&var-alert", "var-id"))
    broken["links"][0]["keepTime"] = False
    boards["polarwatch-leads"]["templating"]["list"][1]["query"] = "month,week,day,rolling30"
    assert list(link_faults(broken, [*boards.values()])) == [
        "The links to the other dashboards lose the time range",
        "A link can carry grain=year to Lead, lag and words",
        "A table's link to Evidence loses the time range",
        "A table's link sets id, which Evidence does not have",
    ]


def test_the_first_releases_addresses_still_work():
    subject = {"keyword", "medium", "side_a", "side_b", "grain"}
    released = {
        "overview": subject - {"keyword"},
        "keyword": subject,
        "regard": subject | {"period"},
        "leads": {"keyword", "grain"},
        "evidence": {"alert"},
        "health": set(),
    }
    for name, variables in released.items():
        assert variables_of(BOARDS[f"polarwatch-{name}"]) >= variables | {"data"}


@pytest.mark.parametrize("uid", BOARDS)
def test_no_variable_reaches_a_description_as_that_is_markdown(uid):
    assert not any("$" in panel["description"] for panel in BOARDS[uid]["panels"])


def test_provisioning_files_hold_the_definitions_and_no_secret(site, tmp_path):
    folder, hook = tmp_path / "$ café", "https://hooks.invalid/hunter2"
    settings = {
        "POLARWATCH_DATABASE": site.url,
        "POLARWATCH_GRAFANA_PASSWORD": site.password,
        "POLARWATCH_GRAFANA_CONTACT": hook,
    }
    command = ["grafana", "write", str(folder), "--address", "db:5432", "--contact-type", "slack"]
    printed = CliRunner().invoke(app, command, env=settings, catch_exceptions=False).stdout

    everything = "".join(Path(file).read_text() for file in printed.splitlines())
    assert not any(secret in everything for secret in (hook, site.password))
    read = {file.parent.name: yaml.safe_load(file.read_text()) for file in folder.glob("*/*.yaml")}
    assert {content["apiVersion"] for content in read.values()} == {1}
    [source] = read["datasources"]["datasources"]
    assert (source["url"], source["jsonData"]["database"]) == ("db:5432", site.db.info.dbname)
    assert source["secureJsonData"] == {"password": "$POLARWATCH_GRAFANA_PASSWORD"}
    [provider] = read["dashboards"]["providers"]
    assert provider["options"]["path"] == f"{tmp_path}/$$ café/dashboards/polarwatch"
    found = (folder / "dashboards/polarwatch").iterdir()
    assert {file.stem: json.loads(file.read_text()) for file in found} == BOARDS
    [group], [contact] = read["alerting"]["groups"], read["alerting"]["contactPoints"]
    assert "policies" not in read["alerting"]
    assert contact["receivers"][0]["settings"] == {"url": "$POLARWATCH_GRAFANA_CONTACT"}
    for written, rule in zip(group["rules"], RULES, strict=True):
        assert {"uid", "title", "condition", "data", "for"} <= written.keys()
        assert written.items() <= rule.items()
        assert written["notification_settings"]["receiver"] == contact["name"]
        assert written["data"][0]["datasourceUid"] == source["uid"]
