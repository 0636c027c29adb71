"""Every subject, ranked by its recent divergence."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Any

from polarwatch.analysis.verdicts import Label, verdicts
from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection
from polarwatch.storage.leads import seconds_lost
from polarwatch.storage.page import scored_ranges
from polarwatch.storage.views import select
from polarwatch.study import Study
from polarwatch.subjects import Subject


@dataclass(frozen=True)
class RankedSubject:
    """A subject's score in the last 30 days in which its medium has any mention."""

    subject: Subject
    window: Period
    score: Any  # a row of `polarwatch.scores`, or None if neither side used the keyword
    has_outage: bool
    verdict: Label
    p_adjusted: float | None  # over the whole ranking


def read_ranking(db: Connection, study: Study) -> list[RankedSubject]:
    """Every subject that has scores: significant ones first, then by descending divergence."""
    windows = {
        row.medium: Period.containing(Grain.ROLLING, row.last_day)
        for row in scored_ranges(db, Grain.DAY)
    }
    scores = {
        Subject.of(row): row
        for medium, window in windows.items()
        for row in select(
            db, "scores", grain=Grain.ROLLING.value, medium=medium, first_day=window.first
        )
    }
    rows = select(db, "scores", grain="month", distinct="keyword medium side_a side_b")
    subjects, ranking = sorted(map(Subject.of, rows)), []
    shown = [scores.get(subject) for subject in subjects]
    for subject, score, verdict in zip(subjects, shown, verdicts(shown), strict=True):
        window, lost = windows[subject.medium], outage_seconds(db, study, subject)
        has_outage = any(lost[day] for day in window.days)
        ranking.append(
            RankedSubject(subject, window, score, has_outage, verdict.label, verdict.p_adjusted)
        )
    return sorted(ranking, key=_sort_key)


def _sort_key(entry: RankedSubject) -> tuple[int, float]:
    if entry.verdict == "too little data":
        return 2, 0
    return entry.verdict == "no clear gap", -entry.score.divergence


def outage_seconds(db: Connection, study: Study, subject: Subject) -> Counter[date]:
    sides = study.sides_in(subject.medium)
    return seconds_lost(db, subject.medium, (sides[name] for name in subject.sides))
