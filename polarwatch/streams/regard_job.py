"""The job that brings the regard gaps, and the paper's analyses, up to date."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from datetime import date
from itertools import combinations
from math import comb
from typing import Any

from polarwatch.periods import Grain, Period, latest_day
from polarwatch.storage.database import Connection
from polarwatch.storage.regard import MODEL
from polarwatch.storage.regard_results import (
    ALL_KEYWORDS,
    Scope,
    counted_records,
    counted_regard,
    mark_regard_tomorrow,
    replace_results,
    stale_years,
    take_stale_regard,
)
from polarwatch.storage.sealing import sealed_before, unsealed
from polarwatch.storage.settings import setting, stored_study
from polarwatch.study import Study

ANALYSIS_GRAINS = (Grain.MONTH, Grain.YEAR)  # in less, few targets reach twenty occurrences
ANALYSIS_VIEWS = ("regard_rates", "regard_patterns", "regard_targets", "regard_pairs")


def has_stale_regard(db: Connection) -> bool:
    return bool(stale_years(db))


def refresh_regard(db: Connection) -> None:
    """Each year of a medium is read from one snapshot. What arrives meanwhile leaves new marks."""
    for medium, number in stale_years(db):
        with db.transaction():
            db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            year = Period(Grain.YEAR, date(number, 1, 1))
            stale = take_stale_regard(db, medium, year)
            study, model = stored_study(db), setting(db, MODEL)
            if not (study and model):
                continue
            refresh = _Refresh(db, study, medium, model)
            for keyword, days in stale.items():
                refresh.gaps(keyword, days)
            refresh.analyses(year, stale)


@dataclass(frozen=True)
class _Refresh:
    db: Connection
    study: Study
    medium: str
    model: str

    @property
    def sides(self) -> list[str]:
        return list(self.study.sides_in(self.medium))

    def families(self, keyword: str) -> int:
        """How many tables of one kind a period has side by side with this keyword's."""
        keywords = 1 if keyword == ALL_KEYWORDS else len(self.study.watched)
        return keywords * comb(len(self.sides), 2)

    def gaps(self, keyword: str, days: set[date]) -> None:
        from polarwatch.analysis.regard import gap
        from polarwatch.analysis.regard_difference import Sample
        from polarwatch.analysis.series import periods_touching

        if not (periods := unsealed(self.db, periods_touching(days, Grain))):
            return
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

    def analyses(self, year: Period, stale: dict[str, set[date]]) -> None:
        from polarwatch.analysis.regard import pairs, patterns, rates, targets
        from polarwatch.analysis.regard_spans import Spans

        sealed = sealed_before(self.db)
        touched = {x for word, days in stale.items() for day in days for x in _scopes([word], day)}
        if not (scopes := {scope for scope in touched if scope[1].first >= sealed}):
            return
        members: dict[tuple[Scope, str], list[int]] = defaultdict(list)

        def records() -> Iterator[tuple[int, Any]]:
            for number, record in enumerate(counted_records(self.db, self.medium, year)):
                day, side, unit, keywords, *columns = record
                for scope in _scopes(keywords, day):
                    members[scope, side].append(number)
                yield unit, zip(*columns, strict=True)

        watched = self.study.watched.items()
        spans = Spans.gather(records(), {x: name for name, its in watched for x in its.spellings})
        rows: dict[str, list[Any]] = {"rates": [], "pairs": [], "patterns": [], "targets": []}
        for scope in scopes:
            of = {side: spans.of_records(members[scope, side]) for side in self.sides}
            for side in self.sides:
                rows["rates"] += [(scope, (side, *astuple(x))) for x in rates(of[side])]
                rows["pairs"] += [(scope, (side, *astuple(x))) for x in pairs(of[side])]
            for a, b in combinations(self.sides, 2):
                both = of[a], of[b], self.families(scope[0])
                rows["patterns"] += [(scope, (a, b, *astuple(x))) for x in patterns(*both)]
                rows["targets"] += [(scope, (a, b, *astuple(x))) for x in targets(*both)]
        for table, found in rows.items():
            replace_results(self.db, table, self.medium, self.model, list(scopes), found)


def _scopes(keywords: list[str], day: date) -> list[Scope]:
    """The figures in which a record with these keywords counts, once in each."""
    periods = [Period.containing(grain, day) for grain in ANALYSIS_GRAINS]
    return [(keyword, period) for keyword in [*keywords, ALL_KEYWORDS] for period in periods]
