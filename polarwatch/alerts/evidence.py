"""The evidence for a spike: which side and frames moved, distinctive words, and example quotes."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from polarwatch.alerts.window_tests import WindowTester
from polarwatch.analysis.corpus import Use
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
from polarwatch.periods import Period
from polarwatch.results import Quote
from polarwatch.storage.corpus import counted_uses
from polarwatch.storage.database import Connection
from polarwatch.storage.sealing import tests_sealed_before
from polarwatch.storage.spikes import MeasuredSubject
from polarwatch.storage.sums import VECTOR_TYPE

if TYPE_CHECKING:
    from polarwatch.analysis.frames import Move

WORDS = 10  # of each side
QUOTES = 3  # a side, each from another unit
FRAME_SAMPLE = 500  # mentions a side, of the window and of the baseline, so that an alert is prompt
BOTH = "both"


@dataclass(frozen=True)
class Evidence:
    moved: str | None  # a side, or BOTH
    words: dict[str, list[Word]]  # by side
    quotes: dict[str, list[Any]]  # by side, the keys of mentions
    frames: list["Move"]  # the largest change first


def gather_evidence(db: Connection, subject: MeasuredSubject, test: WindowTest) -> Evidence:
    """Use only the units that the test compared. Empty if any of them has been sealed."""
    if test.day < tests_sealed_before(db):
        return Evidence(None, {side: [] for side in subject.sides}, {}, [])
    tester = WindowTester(db, subject, test.day, test.day)
    sums_on = tester.sums_without(test.left_out)
    days = window_days(test.day, test.window_days)
    days_before = window_days(baseline_end(test.day, test.window_days), BASELINE_DAYS)
    window = UnitSums.join(map(sums_on, days))
    window = window.only(both_sides_active(window.on_a, window.times, test.baseline))
    baseline = UnitSums.join(map(sums_on, days_before))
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
    # Imported here because they are slow to import, and most runs of the job find no spike.
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    from polarwatch.analysis.frames import moved_frames

    # In a few short texts, stop words can rank first by chance.
    ranked = distinguishing_words(texts_a, texts_b, top=None, leave_out=[subject.keyword])
    words = [[one for one in its if one.word not in ENGLISH_STOP_WORDS][:WORDS] for its in ranked]
    return Evidence(
        moved=BOTH if a_moved == b_moved else subject.sides[b_moved],
        words=dict(zip(subject.sides, words, strict=True)),
        quotes={
            side: [key for _, key, _ in sorted(map(max, units.values()), reverse=True)[:QUOTES]]
            for side, units in by_unit.items()
        },
        frames=moved_frames(
            subject.keyword,
            _uses(db, subject, days_before, baseline),
            _uses(db, subject, days, window),
        ),
    )


def _uses(
    db: Connection, subject: MeasuredSubject, days: list[date], tested: UnitSums
) -> list[Use]:
    """A sample of the days' mentions in the tested units. Frames need no speaker."""
    sides = [subject.sides[not on_a] for on_a in tested.on_a]
    units, dates = set(zip(sides, tested.units, strict=True)), Period.between(days[0], days[-1])
    return [
        Use(quote, row.unit, False, row.fingerprint, np.frombuffer(row.vector, VECTOR_TYPE))
        for row in counted_uses(db, subject.keyword, subject.medium, dates, FRAME_SAMPLE)
        if (row.side, row.unit) in units
        for quote in [
            Quote(row.side, row.time, "", None, row.text, row.keyword_start, row.keyword_end)
        ]
    ]
