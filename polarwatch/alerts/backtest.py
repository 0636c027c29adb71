"""The alerts that the stored tests give at any sensitivity. It writes nothing."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from polarwatch.alerts.evidence import gather_evidence
from polarwatch.alerts.spikes import Episode, episodes
from polarwatch.alerts.window_tests import stored_tests
from polarwatch.analysis.frames import Move
from polarwatch.analysis.spikes import MEASURES
from polarwatch.records import InputError
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.spikes import MeasuredSubject, keywords_by_medium, measured_subjects
from polarwatch.storage.studies import stored_study

COLUMNS = [
    *("keyword", "medium", "measure", "side_a", "side_b", "opened", "last_day"),
    *("window_last_day", "window_days", "baseline", "value", "rise", "low", "high", "strength"),
    *("moved", "words_a", "words_b", "frame"),
]
WORDS = 5  # a side, so that a row fits a wide terminal


def replay(
    db: Connection, sensitivity: float, keywords: Sequence[str]
) -> tuple[list[tuple[Any, ...]], int]:
    """A row of `COLUMNS` for each alert, and the number of (keyword, medium, day)s with a test."""
    rows: list[tuple[Any, ...]] = []
    tested = set()
    with snapshot(db):
        if not (study := stored_study(db)):
            return [], 0
        chosen = {" ".join(keyword.lower().split()) for keyword in keywords} or set(study.watched)
        if unknown := chosen - study.watched.keys():
            watched = ", ".join(study.watched)
            raise InputError(f"The study has no keyword {min(unknown)!r}. It has: {watched}.")
        used = keywords_by_medium(db)
        for keyword, medium in sorted((k, m) for m in used for k in chosen.intersection(used[m])):
            subjects = (measured_subjects(db, study, keyword, medium, m) for m in MEASURES)
            for subject in chain.from_iterable(subjects):
                tests = stored_tests(db, subject)
                tested |= {(keyword, medium, test.day) for test in tests}
                found = episodes(tests, sensitivity)
                rows += (_row(db, subject, one) for one in found if one.strong_days)
    return rows, len(tested)


def _row(db: Connection, subject: MeasuredSubject, episode: Episode) -> tuple[Any, ...]:
    peak = episode.peak
    evidence = gather_evidence(db, subject, peak)
    return (
        *(subject.keyword, subject.medium, subject.measure, *subject.sides),
        *(episode.strong_days[0], episode.last_day, peak.day, peak.window_days),
        *(peak.baseline.value, peak.window.value, peak.rise, peak.low, peak.high, peak.strength),
        evidence.moved,
        *(" ".join(one.word for one in words[:WORDS]) for words in evidence.words.values()),
        next((_in_brief(move) for move in evidence.frames), None),
    )


def _in_brief(move: Move) -> str:
    return f"{move.label} ({move.side}, {move.before:.0%} to {move.after:.0%})"
