"""The evidence for a spike: which side moved, its distinctive words, and example quotes."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from polarwatch.alerts.window_tests import WindowTester
from polarwatch.analysis.spikes import (
    BASELINE_DAYS,
    MEASURES,
    UnitSums,
    WindowTest,
    axis,
    baseline_end,
    both_sides_active,
    who_moved,
    window_days,
)
from polarwatch.analysis.words import Word, distinguishing_words
from polarwatch.storage.database import Connection
from polarwatch.storage.sealing import tests_sealed_before
from polarwatch.storage.spikes import MeasuredSubject

WORDS = 10  # of each side
QUOTES = 3  # a side, each from another unit
BOTH = "both"


@dataclass(frozen=True)
class Evidence:
    moved: str | None  # a side, or BOTH
    words: dict[str, list[Word]]  # by side
    quotes: dict[str, list[Any]]  # by side, the keys of mentions


def gather_evidence(db: Connection, subject: MeasuredSubject, test: WindowTest) -> Evidence:
    """Use only the units that the test compared. Empty if any of them has been sealed."""
    if test.day < tests_sealed_before(db):
        return Evidence(None, {side: [] for side in subject.sides}, {})
    tester = WindowTester(db, subject, test.day, test.day)
    sums_on = tester.sums_without(test.left_out)
    days, end = window_days(test.day, test.window_days), baseline_end(test.day, test.window_days)
    window = UnitSums.join(map(sums_on, days))
    window = window.only(both_sides_active(window.on_a, window.times, test.baseline))
    baseline = UnitSums.join(map(sums_on, window_days(end, BASELINE_DAYS)))
    a_moved, b_moved = who_moved(MEASURES[subject.measure], window, baseline)

    toward_a, compared = axis(window), set(zip(window.on_a, window.units, strict=True))
    by_unit: dict[str, dict[str, list[Any]]] = {side: defaultdict(list) for side in subject.sides}
    for day in days:
        for row, vector in tester.mentions(day, test.left_out, passages=True):
            on_a = row.series_id == subject.series[0]
            if (on_a, row.unit) in compared:
                projection = float(vector @ toward_a) * (1 if on_a else -1)
                by_unit[subject.sides[not on_a]][row.unit].append(
                    (projection, row[:5], row.passage)
                )
    texts_a, texts_b = (
        ["\n".join(passage for *_, passage in unit) for unit in units.values()]
        for units in by_unit.values()
    )
    # Imported here because it is slow. In a few short texts, stop words can rank first by chance.
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    ranked = distinguishing_words(texts_a, texts_b, top=None, leave_out=[subject.keyword])
    words = [[one for one in its if one.word not in ENGLISH_STOP_WORDS][:WORDS] for its in ranked]
    return Evidence(
        moved=BOTH if a_moved == b_moved else subject.sides[b_moved],
        words=dict(zip(subject.sides, words, strict=True)),
        quotes={
            side: [key for _, key, _ in sorted(map(max, units.values()), reverse=True)[:QUOTES]]
            for side, units in by_unit.items()
        },
    )
