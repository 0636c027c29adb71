"""The regard paper's analyses, for one subject in one month or year."""

from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

from polarwatch.analysis.regard_spans import LABELS
from polarwatch.periods import Grain, Period, utc_today
from polarwatch.report.sharing import shown_rows
from polarwatch.storage.database import Connection
from polarwatch.storage.stale import ALL_KEYWORDS
from polarwatch.storage.views import select
from polarwatch.subjects import Subject

YOUNG_YEAR = timedelta(60)


@dataclass(frozen=True)
class Scope:
    """What an analysis covers: one period, and either the subject's keyword or all keywords."""

    period: Period
    all_keywords: bool

    def __str__(self) -> str:
        return self.period.label + ", all keywords" * self.all_keywords


@dataclass(frozen=True)
class Analyses:
    models: set[str]  # a sealed period may be an earlier model's
    rates: dict[str, dict[str, Any]]  # by label, then side
    patterns: list[Any]  # the most significant first
    targets: list[Any]
    pairs: dict[str, list[Any]]  # by side
    withheld: dict[str, int]  # pairs that `--no-quotes` leaves out, by side


def read_coverage(db: Connection, subject: Subject) -> tuple[int, int]:
    """How many of the subject's mentions are in the regard figures, and how many there are."""
    with_regard, total = (
        sum(row.n_a + row.n_b for row in select(db, view, **asdict(subject), grain="month"))
        for view in ("regard_gaps", "scores")
    )
    return with_regard, total


def read_scopes(db: Connection, subject: Subject) -> list[Scope]:
    """Sorted: the subject's keyword before all keywords, years before months, latest first."""
    return [
        Scope(Period(Grain(row.grain), row.first_day), all_keywords=keyword == ALL_KEYWORDS)
        for keyword in (subject.keyword, ALL_KEYWORDS)
        for row in select(
            db,
            "regard_rates",
            keyword=keyword,
            medium=subject.medium,
            side=list(subject.sides),
            distinct="grain first_day",
            order="-grain -first_day",
        )
    ]


def default_scope(scopes: list[Scope]) -> Scope | None:
    """The latest year, unless it has only just begun."""
    years = [x for x in scopes if x.period.grain is Grain.YEAR and not x.all_keywords]
    grown = [x for x in years if utc_today() - x.period.first >= YOUNG_YEAR]
    return next(iter(grown or scopes), None)


def shortlist(scopes: list[Scope]) -> list[Scope]:
    """The scopes that a report file holds: the keyword's years, and the latest of each kind."""
    latest = {(scope.all_keywords, scope.period.grain): scope for scope in reversed(scopes)}
    return [
        scope
        for scope in scopes
        if scope in latest.values() or (scope.period.grain is Grain.YEAR and not scope.all_keywords)
    ]


def read_analyses(db: Connection, subject: Subject, scope: Scope, *, quotes: bool) -> Analyses:
    where: dict[str, Any] = {
        "keyword": ALL_KEYWORDS if scope.all_keywords else subject.keyword,
        "medium": subject.medium,
        "grain": scope.period.grain.value,
        "first_day": scope.period.first,
    }
    each_side: dict[str, Any] = where | {"side": list(subject.sides)}
    both_sides: dict[str, Any] = where | {"side_a": subject.side_a, "side_b": subject.side_b}

    rates: dict[str, dict[str, Any]] = {label: {} for label in LABELS}
    for rate in select(db, "regard_rates", **each_side):
        rates[rate.label][rate.side] = rate
    stored = {x: select(db, "regard_pairs", **where, side=x, order="rank") for x in subject.sides}
    pairs = {side: shown_rows(rows, quotes=quotes) for side, rows in stored.items()}
    targets = shown_rows(select(db, "regard_targets", **both_sides, order="rank"), quotes=quotes)
    by_significance = "p_adjusted p_value p_fisher pattern"
    return Analyses(
        models={rate.model for by_side in rates.values() for rate in by_side.values()},
        rates=rates,
        patterns=select(db, "regard_patterns", **both_sides, order=by_significance),
        targets=targets,
        pairs=pairs,
        withheld={side: len(stored[side]) - len(pairs[side]) for side in subject.sides},
    )
