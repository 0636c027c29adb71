"""One module for each dashboard."""

from polarwatch.alerts.grafana.dashboards import evidence, health, keyword, leads, overview, regard
from polarwatch.alerts.grafana.settings import Json


def dashboards() -> list[Json]:
    return [module.build() for module in (overview, keyword, regard, leads, evidence, health)]
