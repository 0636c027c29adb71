"""The job that brings the regard gaps, and the paper's analyses, up to date."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from itertools import chain, combinations, groupby
from math import comb
from typing import Any, Self

from polarwatch.jobs.job import job_by_period
from polarwatch.periods import STORED_GRAINS, Grain, Period, latest_day
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.regard_results import counted_records, counted_regard
from polarwatch.storage.scores import replace_periods
from polarwatch.storage.sealing import unsealed
from polarwatch.storage.settings import REGARD_MODEL, setting
from polarwatch.storage.stale import ALL_KEYWORDS, Input, mark_for, stale_work, take_days
from polarwatch.storage.studies import stored_study
from polarwatch.storage.years import put_off_years, refreshing_year, stale_years
from polarwatch.study import Study

JOB = "regard"
# In shorter periods, few targets reach twenty occurrences.
ANALYSIS_GRAINS = (Grain.MONTH, Grain.YEAR)
ANALYSIS_VIEWS = ("regard_rates", "regard_patterns", "regard_targets", "regard_pairs")

Rows = list[tuple[Period, dict[str, Any]]]


def refresh_regard(db: Connection, *, scheduled: bool = False) -> None:
    """Read each medium's year from one snapshot. `scheduled` skips years in their cooldown."""
    stale = stale_work(db, JOB, Input.REGARD, last=latest_day())
    for medium, year in dict.fromkeys((one.medium, one.year) for one in stale):
        with snapshot(db):
            first, last = date(year, 1, 1), min(date(year, 12, 31), latest_day())
            changed = take_days(db, JOB, Input.REGARD, medium, first=first, last=last)
            if refresh := _Refresh.of(db, medium):
                refresh.days(changed)
    for medium, first in stale_years(db, JOB, rested=scheduled):
        with refreshing_year(db, JOB, medium, first) as keywords:
            if refresh := _Refresh.of(db, medium):
                for keyword in keywords:
                    refresh.gaps(keyword, [Period(Grain.YEAR, first)])
                refresh.analyses(Period(Grain.YEAR, first), keywords)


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
        """The number of comparisons in a period that the p-values are adjusted for."""
        keywords = 1 if keyword == ALL_KEYWORDS else len(self.study.watched)
        return keywords * comb(len(self.sides), 2)

    def days(self, stale: dict[str, set[date]]) -> None:
        """Refresh the periods that hold each keyword's stale days. Years are deferred."""
        from polarwatch.analysis.series import periods_touching

        months = defaultdict(list)
        for keyword, days in stale.items():
            touched = unsealed(self.db, periods_touching(days, STORED_GRAINS))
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
                    key = {"keyword": keyword, "side_a": a, "side_b": b}
                    rows.append((period, key | asdict(found)))
        self._replace("gaps", [(keyword, period) for period in periods], rows)
        if (ordinals >= Period.containing(Grain.ROLLING, latest_day()).first.toordinal()).any():
            # Tomorrow's rolling window needs a result even if no record comes.
            mark_for(
                self.db, JOB, Input.REGARD, keyword, self.medium, [latest_day() + timedelta(1)]
            )

    def analyses(self, period: Period, keywords: list[str]) -> None:
        from polarwatch.analysis.regard import analyses
        from polarwatch.analysis.regard_spans import Spans, mention_row

        members: dict[tuple[str, str], list[int]] = defaultdict(list)

        def records() -> Iterator[tuple[int, Any]]:
            for number, record in enumerate(counted_records(self.db, self.medium, period)):
                side, unit, its_keywords, regards, *columns = record
                for keyword in {*its_keywords, ALL_KEYWORDS}:
                    members[keyword, side].append(number)
                tagged = zip(*(column or () for column in columns), strict=True)
                yield unit, chain(map(mention_row, its_keywords, regards), tagged)

        scopes = [(keyword, period) for keyword in (*keywords, ALL_KEYWORDS)]
        watched = self.study.watched.items()
        spans = Spans.gather(records(), {x: name for name, its in watched for x in its.spellings})
        rows: dict[str, Rows] = defaultdict(list)
        for keyword, _ in scopes:
            by_side = {side: members[keyword, side] for side in self.sides}
            for table, own in analyses(spans, by_side, self.families(keyword)).items():
                rows[table] += [(period, {"keyword": keyword} | row) for row in own]
        for table, found in rows.items():
            self._replace(table, scopes, found)

    def _replace(self, table: str, scopes: list[tuple[str, Period]], rows: Rows) -> None:
        named = ((period, row | {"model": self.model}) for period, row in rows)
        replace_periods(self.db, f"period_regard_{table}", self.medium, scopes, named)


REGARD = job_by_period(
    JOB,
    timedelta(seconds=30),
    refresh_regard,
    reads=(Input.REGARD,),
    writes=("regard_*",),
)
