"""The Keyword dashboard's panels on ordinary words and frames, which are kept by month."""

from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.builders import timeseries

from polarwatch.alerts.grafana.panels import banded, estimate, lines, table
from polarwatch.alerts.grafana.sql import MONTHS, SUBJECT, chosen, matching, measured

_AGAINST_ORDINARY = f"""SELECT since AS time, CASE WHEN ended THEN divergence END AS divergence,
       CASE WHEN NOT ended THEN divergence END AS unfinished,
       lower_quartile, median, upper_quartile
FROM {MONTHS} LEFT JOIN (
    SELECT * FROM polarwatch.scores WHERE grain = 'month' AND {SUBJECT}
) scores USING (first_day) LEFT JOIN (
    SELECT * FROM polarwatch.ordinary_words
    WHERE grain = 'month' AND {matching("medium", "side_a", "side_b")}
      AND time <= $__timeTo() AND time > $__timeFrom()::timestamptz - interval '32 days'
) ordinary USING (first_day) ORDER BY 1"""

_FRAMES = f"""SELECT *, frame_id || '. ' || label AS frame FROM polarwatch.frames
WHERE {matching("keyword", "medium")} AND time <= $__timeTo()
  AND last_day >= ($__timeFrom()::timestamptz AT TIME ZONE 'UTC')::date"""

_LAST_FRAMES = f"""WITH shares AS (
    {_FRAMES} AND side IN ({chosen("side_a")}, {chosen("side_b")})
)
SELECT period || CASE WHEN last_day < (now() AT TIME ZONE 'UTC')::date THEN ''
                      ELSE ' (unfinished)' END AS period,
       frame, side, share, low, high, mentions, units
FROM shares WHERE first_day = (SELECT max(first_day) FROM shares) ORDER BY frame_id, side"""


def _shares(side: str) -> str:
    return f"""WITH shares AS ({_FRAMES} AND side = {chosen(side)})
SELECT since AS time, frame AS metric, CASE WHEN ended AND low IS NOT NULL THEN share END AS value
FROM {MONTHS} CROSS JOIN (SELECT DISTINCT frame FROM shares) names
LEFT JOIN shares USING (first_day, frame) ORDER BY 1, 2"""


def ordinary_word_panels() -> list[timeseries.Panel]:
    return [
        banded(
            "Against ordinary words, by month",
            "Each side's style makes every word diverge a little. The band holds the middle half "
            "of ordinary words, so a keyword inside it is no more divided than they are.",
            _AGAINST_ORDINARY,
            "divergence",
            band=("lower_quartile", "upper_quartile"),
            middle="median",
        ).span(12),
        estimate(
            "Percentile, by month",
            "The share of ordinary words that have a smaller divergence. Under 50, most ordinary "
            "words are as divided.",
            measured("percentiles", "percentile", periods=MONTHS),
            "percentile",
        )
        .min(0)
        .max(100)
        .span(12),
    ]


def frame_panels() -> list[timeseries.Panel | tables.Panel]:
    return [
        *(
            lines(
                f"Frames of ${{{side}}}, by month",
                "Each frame's share of the side's mentions, in finished months with enough data. "
                "A sealed month keeps the frames that it had.",
                _shares(side),
            )
            .unit("percentunit")
            .min(0)
            .max(1)
            .span(12)
            for side in ("side_a", "side_b")
        ),
        table(
            "Frames in the last month shown",
            "Each frame's share of a side's mentions, with its 95% interval. A share with no "
            "interval rests on too little data.",
            _LAST_FRAMES,
        ),
    ]
