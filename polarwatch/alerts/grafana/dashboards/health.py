"""The health of the monitor itself."""

from polarwatch.alerts.grafana.dashboards import layout
from polarwatch.alerts.grafana.panels import lines, number, table
from polarwatch.alerts.grafana.settings import Json

_PULSE = "SELECT CASE WHEN last_seen IS NOT NULL THEN silence_s END AS s FROM polarwatch.pulse"

_FAULTS = """SELECT kind, opened, summary FROM polarwatch.alerts
WHERE state = 'open' AND keyword IS NULL ORDER BY opened DESC"""

# A week holds 600,000 samples, so this reads one for each point that it draws. A link can
# bring a range of years, so the points start at the first sample that is kept.
_LAG = """SELECT tick AS time, lane AS metric, (
    SELECT waiting FROM polarwatch.consumer_lag
    WHERE lane = lanes.lane AND time <= tick AND time > tick - step - interval '30 seconds'
    ORDER BY time DESC LIMIT 1
) AS value
FROM greatest($__timeFrom(), (SELECT min(time) FROM polarwatch.consumer_lag)) AS start,
     greatest(($__timeTo()::timestamptz - start) / 300, '1 second') AS step,
     generate_series(start, least($__timeTo(), now()), step) AS tick,
     (SELECT lane FROM polarwatch.consumer_lag
      WHERE time = (SELECT last_seen FROM polarwatch.pulse)) lanes
ORDER BY 1, 2"""

_FEEDS = """SELECT feed, CASE WHEN silent THEN 'silent' ELSE 'live' END AS state,
       last_message, last_contact
FROM polarwatch.feeds ORDER BY silent DESC, feed"""

_OUTAGES = """SELECT feed, medium, since, until FROM polarwatch.outages
WHERE since <= $__timeTo() AND coalesce(until, now()) >= $__timeFrom() ORDER BY since DESC"""

_MISSED = """SELECT lane, messages, sent_after, sent_before, noticed FROM polarwatch.gaps
ORDER BY noticed DESC LIMIT 50"""

_REJECTS = """SELECT split_part(reason, ':', 1) AS reason, count(*) AS messages, max(time) AS last
FROM polarwatch.rejects WHERE $__timeFilter(time) GROUP BY 1 ORDER BY 2 DESC LIMIT 50"""

_JOBS = """SELECT job, started, finished,
       coalesce(error, CASE WHEN finished IS NULL THEN 'not finished' ELSE 'done' END) AS outcome
FROM polarwatch.jobs ORDER BY job"""

_WORKERS = "SELECT worker, backend, alive, seen FROM polarwatch.workers ORDER BY seen DESC"


def build() -> Json:
    panels = [
        number("Time since the last check", "When a worker last checked Kafka.", _PULSE)
        .unit("s")
        .no_value("never")
        .span(6)
        .height(6),
        table("Faults", "Open alerts about the monitor.", _FAULTS, wrap="summary")
        .span(18)
        .height(6),
        lines("Lag", "Messages waiting in Kafka. A break means that no worker checked.", _LAG),
        table("Feeds", "Every feed that is followed.", _FEEDS).span(8),
        table("Outages", "Times when a feed lost records for good.", _OUTAGES).span(8),
        table("Missed messages", "Kafka dropped them before they were read.", _MISSED).span(8),
        table("Rejects", "Messages that were not valid records.", _REJECTS).span(8),
        table("Jobs", "Each job's last run. The worker's log explains an error.", _JOBS).span(8),
        table("Workers", "Workers seen in the last day.", _WORKERS).span(8),
    ]
    annotations = [layout.outage_annotation("true")]
    return layout.dashboard("health", "Health", panels, annotations=annotations, since="now-24h")
