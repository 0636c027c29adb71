"""Which medium moves first, and the words that tell the sides apart."""

from polarwatch.alerts.grafana.dashboards import layout
from polarwatch.alerts.grafana.panels import lines, table
from polarwatch.alerts.grafana.settings import Json
from polarwatch.alerts.grafana.sql import chosen, divergences, matching
from polarwatch.storage.leads import MEASURE_NAMES

_KEYWORD = matching("keyword")
_SIDES = "side_a || ' and ' || side_b AS sides"
_NAMES = " ".join(f"WHEN '{measure}' THEN '{name}'" for measure, name in MEASURE_NAMES.items())
_MEASURE = f"CASE measure {_NAMES} END AS measure"
_TOPIC = f"topic IN (SELECT topic FROM polarwatch.watched WHERE {_KEYWORD})"
# Years and rolling windows are never tested, but a link can bring them.
_TESTED = f"""{_KEYWORD} AND grain = CASE WHEN {chosen("grain")} IN ('week', 'day')
    THEN {chosen("grain")} ELSE 'month' END"""

_VERDICTS = f"""SELECT {_MEASURE}, grain, medium_a, medium_b, {_SIDES}, verdict, reason, periods,
       first_day || ' to ' || last_day AS span
FROM polarwatch.lead_lag WHERE measure <> 'sp' AND {_KEYWORD}
ORDER BY significant DESC, id"""

_MEDIA = divergences("format('%s, %s and %s', medium, side_a, side_b)", _KEYWORD)

_LAGS = f"""SELECT {_MEASURE}, cause, effect, {_SIDES}, lag, grain,
       f, p_value, p_adjusted, significant
FROM polarwatch.lag_tests WHERE {_TESTED} ORDER BY measure, id, cause, lag"""

_WORDS = f"""SELECT topic, medium, {_SIDES}, side, method,
       string_agg(word, ', ' ORDER BY rank) AS words
FROM polarwatch.topic_words WHERE {_TOPIC} GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 5, 4"""

_LAG_WORDS = f"""SELECT cause, effect, lag, grain, medium, {_SIDES}, side, method,
       string_agg(word || CASE WHEN shared THEN '*' ELSE '' END, ', ' ORDER BY rank) AS words
FROM polarwatch.lag_words WHERE {_TESTED}
GROUP BY id, 1, 2, 3, 4, 5, 6, 7, 8 ORDER BY cause, lag, medium = effect, id, method, side"""

_CLASSIFIERS = f"""SELECT topic, medium, {_SIDES}, lag || ' by ' || grain AS lag,
       balanced_accuracy, p_value, n_test, reason, computed
FROM polarwatch.word_classifiers WHERE {_TOPIC} AND (keyword IS NULL OR {_KEYWORD}) ORDER BY id"""


def build() -> Json:
    panels = [
        table(
            "Who leads",
            "Whether one medium forecasts another, in divergence or in share of attention: one "
            "side's mentions per 10,000 words less the other's. It is adjusted for every lag, "
            "direction, keyword and measure tried. A forecast is not a cause.",
            _VERDICTS,
            wrap="verdict",
        ).height(7),
        lines("Divergence in each medium", "Finished periods with enough data.", _MEDIA),
        table(
            "Every lag",
            "Granger tests. Among so many, some unadjusted p-values are small by chance. Years "
            "and rolling windows are not tested, and show the tests by month.",
            _LAGS,
        ),
        table(
            "Words that tell the sides apart",
            "For the keyword's whole topic, strongest first.",
            _WORDS,
            wrap="words",
        ),
        table(
            "Words behind a lead",
            "A star marks a word that is in both media's lists.",
            _LAG_WORDS,
            wrap="words",
        ),
        table(
            "How well the words separate the sides",
            "On held-out passages. A balanced accuracy of 0.5 is chance.",
            _CLASSIFIERS,
        ).height(7),
    ]
    variables = [*layout.subject_variables("keyword"), layout.grain_variable()]
    annotations = [layout.outage_annotation("true")]
    return layout.dashboard("leads", "Lead, lag and words", panels, variables, annotations)
