"""One module for each dashboard."""

from polarwatch.alerts.grafana.dashboards import (
    evidence,
    health,
    keyword,
    lead_lag,
    overview,
    regard,
)
from polarwatch.alerts.grafana.settings import Json


def dashboards() -> list[Json]:
    return [module.build() for module in (overview, keyword, regard, lead_lag, evidence, health)]
