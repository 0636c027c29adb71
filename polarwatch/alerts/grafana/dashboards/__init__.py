"""One module for each dashboard."""

from polarwatch.alerts.grafana.dashboards import (
    discovered,
    evidence,
    health,
    keyword,
    lead_lag,
    overview,
    regard,
)
from polarwatch.alerts.grafana.settings import Json


def dashboards() -> list[Json]:
    modules = overview, keyword, discovered, regard, lead_lag, evidence, health
    return [module.build() for module in modules]
