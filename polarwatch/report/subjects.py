"""What the page can be asked about, and where the gap is widest."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, Self

from polarwatch.periods import Grain, Period
from polarwatch.storage.database import Connection
from polarwatch.storage.leads import seconds_lost
from polarwatch.study import Study

LEVEL = 0.05

Verdict = Literal["apart", "probably apart", "no clear gap", "too little data"]


@dataclass(frozen=True, order=True)
class Subject:
    """One keyword in one medium, between two sides."""

    keyword: str
    medium: str
    side_a: str
    side_b: str

    @classmethod
    def of(cls, row: Any) -> Self:
        return cls(row.keyword, row.medium, row.side_a, row.side_b)

    @property
    def sides(self) -> tuple[str, str]:
        return self.side_a, self.side_b

    def __str__(self) -> str:
        return f"{self.keyword} in {self.medium}, {self.side_a} and {self.side_b}"


@dataclass(frozen=True)
class Standing:
    """A subject's score in the last 30 days in which its medium has any mention."""

    subject: Subject
    window: Period
    score: Any  # a row of `polarwatch.scores`, or None if neither side used the keyword
    interrupted: bool  # by an outage

    @property
    def verdict(self) -> Verdict:
        return verdict(self.score)


def verdict(score: Any) -> Verdict:
    """Near 0 the interval is the more cautious of the two tests, so it has the last word."""
    if score is None or score.low is None:
        return "too little data"
    if score.p_value > LEVEL:
        return "no clear gap"
    return "apart" if score.low > 0 else "probably apart"


def read_standings(db: Connection, study: Study) -> list[Standing]:
    """Every subject that has scores, the widest first.

    A gap that stands out from the noise ranks above a larger figure that does not.
    """
    ends = db.execute(
        "SELECT medium, max(last_day) FROM polarwatch.scores WHERE grain = 'day' GROUP BY medium"
    )
    windows = {medium: Period.containing(Grain.ROLLING, day) for medium, day in ends}
    scores = {
        Subject.of(row): row
        for medium, window in windows.items()
        for row in db.execute(
            "SELECT * FROM polarwatch.scores WHERE (grain, medium, first_day) = (%s, %s, %s)",
            [Grain.ROLLING.value, medium, window.first],
        )
    }
    rows = db.execute(
        "SELECT DISTINCT keyword, medium, side_a, side_b FROM polarwatch.scores "
        "WHERE grain = 'month'"
    )
    standings = []
    for subject in sorted(map(Subject.of, rows)):
        window, lost = windows[subject.medium], outage_seconds(db, study, subject)
        interrupted = any(lost[day] for day in window.days)
        standings.append(Standing(subject, window, scores.get(subject), interrupted))
    return sorted(standings, key=_rank)


def _rank(standing: Standing) -> tuple[int, float]:
    if standing.verdict == "too little data":
        return 2, 0
    return standing.verdict == "no clear gap", -standing.score.divergence


def outage_seconds(db: Connection, study: Study, subject: Subject) -> Counter[date]:
    sides = study.sides_in(subject.medium)
    return seconds_lost(db, subject.medium, (sides[name] for name in subject.sides))
