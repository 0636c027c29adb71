"""The kinds of panel that the dashboards are made of. None needs a plugin."""

import json
from dataclasses import dataclass
from typing import Any, TypeVar

from grafana_foundation_sdk.builders import common, nodegraph, stat, statetimeline, timeseries
from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.runtime import UnknownDataquery
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import common as choices
from grafana_foundation_sdk.models import dashboard as models

from polarwatch.alerts.grafana.settings import NAME, PLUGIN, Json

SOURCE = choices.DataSourceRef(type_val=PLUGIN, uid=NAME)

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, SKY, ORANGE, RED, PURPLE = "#0072B2", "#56B4E9", "#E69F00", "#D55E00", "#CC79A7"
GREY = "#999999"

_COVERAGE = {
    "scored": BLUE,
    "too little data": SKY,
    "no mentions": GREY,
    "sealed with no score": PURPLE,
    "sealed by an earlier model": PURPLE,
    "waiting for the new model": ORANGE,
    "unfinished": ORANGE,
    "outage": RED,
}

P = TypeVar("P", timeseries.Panel, tables.Panel, stat.Panel, statetimeline.Panel, nodegraph.Panel)


@dataclass(frozen=True)
class Sql(Builder[Dataquery]):
    """A PostgreSQL query, for which the SDK has no builder."""

    text: str
    name: str = "A"
    format: str = "table"

    def build(self) -> Dataquery:
        fields = {"refId": self.name, "rawSql": self.text, "format": self.format}
        return UnknownDataquery(
            fields | {"datasource": SOURCE, "rawQuery": True, "editorMode": "code"}
        )


def as_json(builder: Builder[Any]) -> Json:
    return dict(json.loads(json.dumps(builder.build(), cls=JSONEncoder)))


def lines(title: str, about: str, sql: str) -> timeseries.Panel:
    """A line for each `metric` of (time, metric, value) rows."""
    return _chart(title, about, Sql(sql, format="time_series"))


def estimate(title: str, about: str, sql: str, measure: str) -> timeseries.Panel:
    """One measure, with its unfinished period as a lone orange point."""
    point = {"custom.drawStyle": "points", "custom.pointSize": 10}
    return (
        _chart(title, about, Sql(sql))
        .override_by_name(measure, _properties({"color": _fixed(BLUE), "custom.lineWidth": 2}))
        .override_by_name("unfinished", _properties({"color": _fixed(ORANGE), **point}))
    )


def banded(
    title: str,
    about: str,
    sql: str,
    measure: str,
    *,
    band: tuple[str, str] = ("low", "high"),
    middle: str = "",
) -> timeseries.Panel:
    """An estimate, with a band between two columns, and perhaps a grey line for a third."""
    low, high = band
    edge = {"color": _fixed(SKY), "custom.lineWidth": 0, "custom.showPoints": "never"}
    fill = {"custom.fillBelowTo": low, "custom.fillOpacity": 25}
    panel = (
        estimate(title, about, sql, measure)
        .axis_soft_min(0)
        .override_by_name(low, _properties(edge))
        .override_by_name(high, _properties(edge | fill))
    )
    if middle:
        panel.override_by_name(middle, _properties({"color": _fixed(GREY)}))
    return panel


def coverage_strip(sql: str) -> statetimeline.Panel:
    results = {
        state: models.ValueMappingResult(color=colour, index=index)
        for index, (state, colour) in enumerate(_COVERAGE.items())
    }
    about = "Why a period has no value, or a doubtful one. A missing value is never drawn as 0."
    return (
        _panel(statetimeline.Panel(), "Coverage", about, Sql(sql))
        .mappings([models.ValueMap(options=results)])
        .color_scheme(builders.FieldColor().mode(models.FieldColorModeId.FIXED))
        .merge_values(True)
        .legend(_legend())
        .height(4)
    )


def table(
    title: str, about: str, sql: str, *, wrap: str = "", link: tuple[str, str] | None = None
) -> tables.Panel:
    """`wrap` names a column of long text to wrap, and `link` is a (column, URL) pair."""
    panel = _panel(tables.Panel(), title, about, Sql(sql)).no_value("–")
    if wrap:
        panel.override_by_name(wrap, _properties({"custom.wrapText": True, "custom.width": 640}))
    if link:
        column, url = link
        panel.override_by_name(column, _properties({"links": [{"title": "Open", "url": url}]}))
    return panel


def number(title: str, about: str, sql: str) -> stat.Panel:
    plain = _panel(stat.Panel(), title, about, Sql(sql)).color_mode(choices.BigValueColorMode.NONE)
    return plain.reduce_options(common.ReduceDataOptions().calcs(["last"])).height(4)


def graph(title: str, about: str, nodes: str, edges: str) -> nodegraph.Panel:
    queries = Sql(nodes, "nodes"), Sql(edges, "edges")
    return _panel(nodegraph.Panel(), title, about, *queries).height(14)


def _panel(panel: P, title: str, about: str, *queries: Sql) -> P:
    described = panel.title(title).description(about).datasource(SOURCE)
    return described.targets(list(queries)).span(24).height(9)


def _chart(title: str, about: str, query: Sql) -> timeseries.Panel:
    return (
        _panel(timeseries.Panel(), title, about, query)
        .span_nulls(False)
        .show_points(choices.VisibilityMode.ALWAYS)  # or an isolated period is invisible
        .point_size(3)
        .legend(_legend())
        .tooltip(common.VizTooltipOptions().mode(choices.TooltipDisplayMode.MULTI))
    )


def _legend() -> common.VizLegendOptions:
    return common.VizLegendOptions().show_legend(True).placement(choices.LegendPlacement.BOTTOM)


def _fixed(colour: str) -> Json:
    return {"mode": "fixed", "fixedColor": colour}


def _properties(values: Json) -> list[models.DynamicConfigValue]:
    return [models.DynamicConfigValue(name, value) for name, value in values.items()]
