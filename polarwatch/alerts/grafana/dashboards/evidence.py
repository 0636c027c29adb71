"""Why one alert was raised."""

from polarwatch.alerts.grafana.dashboards import layout
from polarwatch.alerts.grafana.panels import table
from polarwatch.alerts.grafana.settings import Json
from polarwatch.alerts.grafana.sql import QUOTE_COLUMNS, chosen

_ID = rf"substring({chosen('alert')} FROM '^[0-9]{{1,18}}\Z')::bigint"  # a URL can hold anything

_ALERTS = """SELECT id::text AS __value, format('%s. %s: %s', id, kind, subject) AS __text
FROM polarwatch.alerts ORDER BY state = 'open' DESC, opened DESC, id DESC"""

_ALERT = f"""SELECT summary, state, opened, resolved, model, study, software
FROM polarwatch.alerts WHERE id = {_ID}"""

_FRAMES = f"""SELECT label AS frame, side, before, after, low, high, p_adjusted
FROM polarwatch.alert_frames WHERE alert_id = {_ID} ORDER BY rank"""

_WORDS = f"""SELECT side, string_agg(word, ', ' ORDER BY rank) AS words
FROM polarwatch.alert_words WHERE alert_id = {_ID} GROUP BY side ORDER BY side"""

_QUOTES = f"""SELECT side, {QUOTE_COLUMNS}
FROM polarwatch.alert_quotes WHERE alert_id = {_ID} ORDER BY side, rank"""

_TESTS = f"""SELECT t.day::text, t.value, t.baseline,
       CASE WHEN measure = 'regard' AND t.value * t.baseline < 0 THEN 'changed sides'
            WHEN t.rise > 0 THEN 'widened' WHEN t.rise < 0 THEN 'narrowed' END AS change,
       t.rise AS by, t.low, t.high, t.strength, t.units_a, t.units_b
FROM polarwatch.alerts a
JOIN polarwatch.spike_tests t USING (keyword, medium, side_a, side_b, window_days)
WHERE id = {_ID} AND measure = kind AND day BETWEEN window_last_day - 14 AND window_last_day + 14
ORDER BY t.day"""


def build() -> Json:
    panels = [
        table(
            "Alert", "The panels below are filled only for a spike.", _ALERT, wrap="summary"
        ).height(6),
        table(
            "Frames that moved",
            "Each one's share of a side's mentions in the baseline and in the window, with the 95% "
            "interval of the change.",
            _FRAMES,
        ).height(6),
        table(
            "Words", "The words that differ most between the sides.", _WORDS, wrap="words"
        ).height(6),
        table(
            "Quotes", "Deleted records and sealed periods have no quotes.", _QUOTES, wrap="quote"
        ).height(14),
        table(
            "The tests around it",
            "Each window against its baseline, with the 95% interval of the change. A regard gap "
            "that changed sides is measured from 0. A strength of 1 opens an alert.",
            _TESTS,
        ),
    ]
    variables = [layout.variable("alert", "Alert", _ALERTS)]
    return layout.dashboard("evidence", "Evidence", panels, variables)
