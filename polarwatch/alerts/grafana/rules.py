"""Alert rules. They relay polarwatch's own alerts, so that the two can never disagree."""

from grafana_foundation_sdk.builders import alerting, expr
from grafana_foundation_sdk.models.alerting import RelativeTimeRange

from polarwatch.alerts.grafana.dashboards.layout import path
from polarwatch.alerts.grafana.panels import Sql, as_json
from polarwatch.alerts.grafana.settings import NAME, Json
from polarwatch.wording import ALERT_TITLES

INTERVAL = "1m"  # also the interval of a rule group that is created through the API
REMINDER = "1d"  # an alert can stay open for weeks, and Grafana's default is every four hours
SILENCE_S = 300  # a worker checks Kafka every five seconds
STARTUP_GRACE = "5m"  # time for a new worker to fetch and compile its models

_EVIDENCE = path("evidence") + "?var-alert={{ .Labels.alert }}"
_HEALTH = path("health")
_KEYWORD_LINKS = {  # the other kinds of alert are about the monitor itself
    "divergence": _EVIDENCE,
    "regard": _EVIDENCE,
    "lead": path("leads") + "?var-keyword={{ urlquery .Labels.keyword }}",
}


def rules(*, with_contact: bool) -> list[Json]:
    """The rules as the API takes them. Without a contact point, the user's policy routes them."""
    found = [*map(_relay, ALERT_TITLES), _down()]
    if with_contact:
        for rule in found:
            settings = alerting.NotificationSettings().receiver(NAME).repeat_interval(REMINDER)
            rule.notification_settings(settings)
    return [as_json(rule) for rule in found]


def _relay(kind: str) -> alerting.Rule:
    """Text columns become labels. The summary is left out, as a changed label is a new alert."""
    title, link = ALERT_TITLES[kind], _KEYWORD_LINKS.get(kind, _HEALTH)
    keyword = "keyword, " if kind in _KEYWORD_LINKS else ""
    sql = (
        f"SELECT id::text AS alert, subject, {keyword}firing::int AS value "
        f"FROM polarwatch.alerts WHERE kind = '{kind}' AND state = 'open'"
    )
    return (
        _rule(kind, title, sql, 0, title + ": {{ .Labels.subject }}", link)
        .for_val("0s")
        .no_data_state("OK")
        .exec_err_state("KeepLast")  # only the rule below reports that the database is down
    )


def _down() -> alerting.Rule:
    summary = "No worker is running, or Kafka or the database does not answer."
    sql = "SELECT silence_s AS value FROM polarwatch.pulse"
    return (
        _rule("down", "polarwatch is down", sql, SILENCE_S, summary, _HEALTH)
        .for_val(STARTUP_GRACE)
        .no_data_state("Alerting")
        .exec_err_state("Alerting")
    )


def _rule(name: str, title: str, sql: str, above: int, summary: str, link: str) -> alerting.Rule:
    # The queries ignore the time range, but Grafana refuses an empty one.
    query = alerting.Query("A").datasource_uid(NAME).relative_time_range(RelativeTimeRange(600, 0))
    evaluator = expr.ExprTypeThresholdConditionsEvaluator().type("gt").params([above])
    condition = expr.ExprTypeThresholdConditions().evaluator(evaluator)
    threshold = expr.TypeThreshold().ref_id("B").expression("A").conditions([condition])
    return (
        alerting.Rule(title)
        .uid(f"{NAME}-{name}")
        .org_id(1)  # required, though the API uses the token's organization
        .folder_uid(NAME)
        .rule_group(NAME)
        .with_query(query.model(Sql(sql)))
        .with_query(alerting.Query("B").datasource_uid("__expr__").model(threshold))
        .condition("B")
        .labels({"app": NAME})
        .annotations({"summary": summary, "evidence": "{{ externalURL }}" + link})
    )
