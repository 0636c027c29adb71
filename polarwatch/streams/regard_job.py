"""The job that brings the regard gaps, and the paper's analyses, up to date."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from datetime import date
from itertools import combinations, groupby
from math import comb
from typing import Any, Self

from polarwatch.periods import Grain, Period, latest_day
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.regard_results import (
    ALL_KEYWORDS,
    counted_records,
    counted_regard,
    mark_regard_tomorrow,
    replace_results,
    stale_years,
    take_stale_regard,
)
from polarwatch.storage.sealing import REGARD_MODEL, unsealed
from polarwatch.storage.settings import setting, stored_study
from polarwatch.storage.years import put_off_years, turn_of, waiting_years
from polarwatch.study import Study

JOB = "regard"
ANALYSIS_GRAINS = (Grain.MONTH, Grain.YEAR)  # in less, few targets reach twenty occurrences
ANALYSIS_VIEWS = ("regard_rates", "regard_patterns", "regard_targets", "regard_pairs")


def has_stale_regard(db: Connection, *, thrifty: bool = False) -> bool:
    return bool(stale_years(db) or waiting_years(db, JOB, rested=thrifty))


def refresh_regard(db: Connection, *, thrifty: bool = False) -> None:
    """Each year of a medium is read from one snapshot. What arrives meanwhile leaves new marks.

    If `thrifty`, the figures for a whole year that has not rested wait for a later call.
    """
    for medium, number in stale_years(db):
        with snapshot(db):
            stale = take_stale_regard(db, medium, Period(Grain.YEAR, date(number, 1, 1)))
            if refresh := _Refresh.of(db, medium):
                refresh.days(stale)
    for waiting in waiting_years(db, JOB, rested=thrifty):
        with turn_of(db, waiting) as year:
            if refresh := _Refresh.of(db, waiting.medium):
                for keyword in waiting.keywords:
                    refresh.gaps(keyword, [year])
                refresh.analyses(year, waiting.keywords)


@dataclass(frozen=True)
class _Refresh:
    db: Connection
    study: Study
    medium: str
    model: str

    @classmethod
    def of(cls, db: Connection, medium: str) -> Self | None:
        study, model = stored_study(db), setting(db, REGARD_MODEL)
        return cls(db, study, medium, model) if study and model else None

    @property
    def sides(self) -> list[str]:
        return list(self.study.sides_in(self.medium))

    def families(self, keyword: str) -> int:
        """How many tables of one kind a period has side by side with this keyword's."""
        keywords = 1 if keyword == ALL_KEYWORDS else len(self.study.watched)
        return keywords * comb(len(self.sides), 2)

    def days(self, stale: dict[str, set[date]]) -> None:
        """All but the years that hold these days of each keyword. It reads a month at a time."""
        from polarwatch.analysis.series import periods_touching

        months = defaultdict(list)
        for keyword, days in stale.items():
            touched = unsealed(self.db, periods_touching(days, Grain))
            periods = put_off_years(self.db, JOB, keyword, self.medium, touched)
            for _, near in groupby(periods, lambda period: period.last.replace(day=1)):
                self.gaps(keyword, list(near))
            for month in (period for period in periods if period.grain is Grain.MONTH):
                months[month].append(keyword)
        for month, keywords in months.items():
            self.analyses(month, keywords)

    def gaps(self, keyword: str, periods: list[Period]) -> None:
        from polarwatch.analysis.regard import gap
        from polarwatch.analysis.regard_difference import Sample

        since, until = min(periods, key=lambda period: period.first).since, periods[-1].until
        mentions = counted_regard(self.db, keyword, self.medium, self.sides, since, until)
        ordinals, rows = mentions["day"].copy(), []
        for period in periods:
            bounds = period.first.toordinal(), period.last.toordinal() + 1
            held = mentions[slice(*ordinals.searchsorted(bounds))]
            by_side = {side: held[held["side"] == at] for at, side in enumerate(self.sides)}
            samples = {side: Sample.of(own["regard"], own["unit"]) for side, own in by_side.items()}
            for a, b in combinations(self.sides, 2):
                found = gap(samples[a], samples[b], self.families(keyword))
                if found.n_a or found.n_b:
                    rows.append(((keyword, period), (a, b, *astuple(found))))
        scopes = [(keyword, period) for period in periods]
        replace_results(self.db, "gaps", self.medium, self.model, scopes, rows)
        if (ordinals >= Period.containing(Grain.ROLLING, latest_day()).first.toordinal()).any():
            mark_regard_tomorrow(self.db, keyword, self.medium)

    def analyses(self, period: Period, keywords: list[str]) -> None:
        from polarwatch.analysis.regard import pairs, patterns, rates, targets
        from polarwatch.analysis.regard_spans import Spans

        members: dict[tuple[str, str], list[int]] = defaultdict(list)

        def records() -> Iterator[tuple[int, Any]]:
            for number, record in enumerate(counted_records(self.db, self.medium, period)):
                side, unit, its_keywords, *columns = record
                for keyword in (*its_keywords, ALL_KEYWORDS):
                    members[keyword, side].append(number)
                yield unit, zip(*columns, strict=True)

        scopes = [(keyword, period) for keyword in (*keywords, ALL_KEYWORDS)]
        watched = self.study.watched.items()
        spans = Spans.gather(records(), {x: name for name, its in watched for x in its.spellings})
        rows: dict[str, list[Any]] = {"rates": [], "pairs": [], "patterns": [], "targets": []}
        for scope in scopes:
            of = {side: spans.of_records(members[scope[0], side]) for side in self.sides}
            for side in self.sides:
                rows["rates"] += [(scope, (side, *astuple(x))) for x in rates(of[side])]
                rows["pairs"] += [(scope, (side, *astuple(x))) for x in pairs(of[side])]
            for a, b in combinations(self.sides, 2):
                both = of[a], of[b], self.families(scope[0])
                rows["patterns"] += [(scope, (a, b, *astuple(x))) for x in patterns(*both)]
                rows["targets"] += [(scope, (a, b, *astuple(x))) for x in targets(*both)]
        for table, found in rows.items():
            replace_results(self.db, table, self.medium, self.model, scopes, found)
