"""The regard paper's analyses, for one subject in one month or year."""

from dataclasses import astuple, dataclass, replace
from typing import Any

from polarwatch.analysis.regard_spans import LABELS
from polarwatch.periods import Grain, Period
from polarwatch.report.graph import Graph, lay_out
from polarwatch.report.sharing import shown_rows
from polarwatch.report.subjects import Subject
from polarwatch.storage.database import Connection, scalar
from polarwatch.storage.regard_results import ALL_KEYWORDS


@dataclass(frozen=True)
class Scope:
    period: Period
    all_keywords: bool

    def __str__(self) -> str:
        return self.period.label + ", all keywords" * self.all_keywords


@dataclass(frozen=True)
class Analyses:
    rates: dict[str, dict[str, Any]]  # by label, then side
    patterns: list[Any]  # the most significant first
    targets: list[Any]
    graphs: dict[str, Graph | None]  # by side


def read_coverage(db: Connection, subject: Subject) -> tuple[int, int]:
    """How many of the subject's mentions are in the regard figures, and how many there are."""
    with_regard, in_all = (
        scalar(
            db,
            f"SELECT coalesce(sum(n_a + n_b), 0)::bigint FROM polarwatch.{view} "
            "WHERE (keyword, medium, side_a, side_b, grain) = (%s, %s, %s, %s, 'month')",
            *astuple(subject),
        )
        for view in ("regard_gaps", "scores")
    )
    return with_regard, in_all


def read_scopes(db: Connection, subject: Subject) -> list[Scope]:
    """The keyword's own before all keywords', years before months, and the latest first."""
    rows = db.execute(
        "SELECT keyword = %(all)s AS all_keywords, grain, first_day FROM polarwatch.regard_rates "
        "WHERE keyword IN (%(keyword)s, %(all)s) AND medium = %(medium)s "
        "AND side = ANY (%(sides)s) GROUP BY 1, 2, 3 ORDER BY 1, 2 DESC, 3 DESC",
        {"all": ALL_KEYWORDS, "keyword": subject.keyword, "medium": subject.medium}
        | {"sides": list(subject.sides)},
    )
    return [Scope(Period(Grain(row.grain), row.first_day), row.all_keywords) for row in rows]


def shortlist(scopes: list[Scope]) -> list[Scope]:
    """For a file, which holds all that it offers: the keyword's years, and each kind's latest."""
    latest = {(scope.all_keywords, scope.period.grain): scope for scope in reversed(scopes)}
    return [
        scope
        for scope in scopes
        if scope in latest.values() or (scope.period.grain is Grain.YEAR and not scope.all_keywords)
    ]


def read_analyses(db: Connection, subject: Subject, scope: Scope, *, quotes: bool) -> Analyses:
    if scope.all_keywords:
        subject = replace(subject, keyword=ALL_KEYWORDS)

    def rows(view: str, sides: str, order: str) -> list[Any]:
        period = scope.period
        return db.execute(
            f"SELECT * FROM polarwatch.regard_{view} WHERE {sides} (%s, %s) "
            f"AND (keyword, medium, grain, first_day) = (%s, %s, %s, %s) ORDER BY {order}",
            [*subject.sides, subject.keyword, subject.medium, period.grain.value, period.first],
        ).fetchall()

    rates: dict[str, dict[str, Any]] = {label: {} for label in LABELS}
    for rate in rows("rates", "side IN", "label"):
        rates[rate.label][rate.side] = rate
    pairs = shown_rows(rows("pairs", "side IN", "rank"), quotes=quotes)
    patterns = rows("patterns", "(side_a, side_b) =", "p_adjusted, p_value, p_fisher, pattern")
    return Analyses(
        rates=rates,
        patterns=patterns,
        targets=shown_rows(rows("targets", "(side_a, side_b) =", "rank"), quotes=quotes),
        graphs={side: lay_out([x for x in pairs if x.side == side]) for side in subject.sides},
    )
