"""Puts panels together into a dashboard, with its variables, annotations and links."""

from collections.abc import Sequence
from typing import Any

from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.models import dashboard as models

from polarwatch.alerts.grafana.panels import GREY, ORANGE, PURPLE, SOURCE, Sql, as_json, table
from polarwatch.alerts.grafana.settings import NAME, Json
from polarwatch.alerts.grafana.sql import PERIODS, SUBJECT, as_html, matching, or_else

SCORED = "(SELECT * FROM polarwatch.scores WHERE grain = 'month') scored"


def path(name: str) -> str:
    return f"d/{NAME}-{name}"


def link(column: str, name: str, *variables: str) -> tuple[str, str]:
    """A link from a table's column to a dashboard. It sets these variables from the row."""
    values = "&".join(f"var-{one}=${{__data.fields.{one}:percentencode}}" for one in variables)
    return column, f"/{path(name)}?${{__url_time_range}}&{values}"


def alert_table(title: str, sql: str) -> tables.Panel:
    about = "Click an alert's number to see its evidence."
    return table(title, about, sql, wrap="summary", link=link("alert", "evidence", "alert"))


def variable(name: str, label: str, sql: str) -> builders.QueryVariable:
    """The query gives `__value` and `__text`."""
    return (
        builders.QueryVariable(name)
        .label(label)
        .datasource(SOURCE)
        .query(or_else(sql, "'', 'none yet'"))
        .refresh(models.VariableRefresh.ON_DASHBOARD_LOAD)
        .allow_custom_value(False)
    )


def subject_variables(*names: str, source: str = SCORED) -> list[builders.QueryVariable]:
    """Each variable offers only the values that the source has, given the variables before it."""
    labels = {"keyword": "Keyword", "medium": "Medium", "side_a": "Side", "side_b": "against"}
    variables = []
    for at, name in enumerate(names):
        where = matching(*names[:at]) or "true"
        columns = f"{name} AS __value, {name} AS __text"
        sql = f"SELECT DISTINCT {columns} FROM {source} WHERE {where} ORDER BY 1"
        variables.append(variable(name, labels[name], sql))
    return variables


def grain_variable() -> builders.CustomVariable:
    """The same on every dashboard, as links carry its value."""
    grains = "month,week,day,year,rolling30"
    return builders.CustomVariable("grain").label("By").values(grains).allow_custom_value(False)


def chart_annotations(kind: str) -> list[builders.AnnotationQuery]:
    """Shaded spans for the alerts of one kind, outages, and the unfinished period."""
    alerts = f"""SELECT opened AS time, coalesce(resolved, now()) AS timeend,
       {as_html("summary")} AS text
FROM polarwatch.alerts WHERE kind = '{kind}' AND state <> 'withdrawn' AND {SUBJECT}
  AND opened <= $__timeTo() AND coalesce(resolved, now()) >= $__timeFrom()"""
    unfinished = f"""SELECT since AS time, until AS timeend, 'This period is unfinished' AS text
FROM {PERIODS} WHERE NOT ended"""
    return [
        _annotation("Alerts", PURPLE, alerts),
        outage_annotation(),
        _annotation("Unfinished", ORANGE, unfinished),
    ]


def outage_annotation(condition: str = matching("medium")) -> builders.AnnotationQuery:
    sql = f"""SELECT since AS time, coalesce(until, now()) AS timeend,
       'Outage of ' || {as_html("feed")} AS text
FROM polarwatch.outages
WHERE {condition} AND since <= $__timeTo() AND coalesce(until, now()) >= $__timeFrom()"""
    return _annotation("Outages", GREY, sql)


def dashboard(
    name: str,
    title: str,
    panels: Sequence[Any],
    variables: Sequence[Any] = (),
    annotations: Sequence[builders.AnnotationQuery] = (),
    since: str = "now-5y",
) -> Json:
    origin = (
        "SELECT origin AS __value, origin AS __text FROM ("
        "SELECT CASE WHEN bool_or(synthetic) THEN 'synthetic' ELSE 'real' END AS origin "
        "FROM polarwatch.watched HAVING count(*) > 0) found"
    )
    others = builders.DashboardLink(NAME).type(models.DashboardLinkType.DASHBOARDS).tags([NAME])
    board = (
        builders.Dashboard(title)
        .uid(f"{NAME}-{name}")
        .tags([NAME])
        .timezone("utc")  # as periods are
        .time(since, "now")
        .refresh("1m")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.include_vars(True).keep_time(True))
        .variables([*variables, variable("data", "Data", origin)])
        .annotations(list(annotations))
    )
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number))
    built = as_json(board)
    for control in built["links"] + built["annotations"]["list"]:
        del control["placement"]  # by default the SDK hides it in a menu
    # Grafana would keep an old URL's `Data`, and so call synthetic records real.
    built["templating"]["list"][-1]["skipUrlSync"] = True
    return built


def _annotation(name: str, colour: str, sql: str) -> builders.AnnotationQuery:
    named = builders.AnnotationQuery().name(name).icon_color(colour)
    return named.datasource(SOURCE).target(Sql(sql))
