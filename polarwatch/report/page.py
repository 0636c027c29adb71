"""Renders the live page for the reader's choice, or a report file that holds every choice."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from polarwatch import wording
from polarwatch.periods import STORED_GRAINS, Grain
from polarwatch.report import assets, numbers
from polarwatch.report.alerts import read_status
from polarwatch.report.attention import latest_comparison, latest_without_rate
from polarwatch.report.backlog import Backlog, sampled_backlog
from polarwatch.report.charts import attention_chart, divergence_chart, regard_chart
from polarwatch.report.history import read_history
from polarwatch.report.lead_lag import read_leads, read_topic_words
from polarwatch.report.provenance import read_provenance
from polarwatch.report.quotes import latest_quotes
from polarwatch.report.ranking import read_ranking
from polarwatch.report.regard import Scope, read_analyses, read_coverage, read_scopes, shortlist
from polarwatch.storage.database import Connection, snapshot
from polarwatch.storage.leads import MEASURE_NAMES, VERDICT_MEASURES
from polarwatch.storage.page import scored_ranges
from polarwatch.storage.stale import ALL_KEYWORDS, being_filled
from polarwatch.storage.studies import stored_study
from polarwatch.study import load_study
from polarwatch.subjects import Subject

REFRESH_S = 10  # as often as scores can change
SHORT_HISTORY = timedelta(days=120)  # too few months to draw, so the page opens by day

T = TypeVar("T")

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    fixed=numbers.fixed,
    signed=numbers.signed,
    rounded=numbers.rounded,
    both_counts=numbers.both_counts,
    percent=numbers.percent,
    tally=wording.count,
    p=numbers.p,
    p_relation=numbers.p_relation,
    units=wording.units,
)
_TEMPLATES.globals.update(
    measure_names=MEASURE_NAMES, verdict_measures=VERDICT_MEASURES, all_keywords=ALL_KEYWORDS
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


@dataclass(frozen=True)
class Part:
    """The HTML of one slot of the page, for one choice of subject, grain or period."""

    slot: str
    choice: dict[str, str]
    html: Markup


def render_page(db: Connection, choice: Mapping[str, str]) -> str:
    """`choice` may name a `subject`, a `grain` and a `period`. An unknown one gives the default."""
    with snapshot(db):
        page = _Page(db, live=True, quotes=True)
        subject = _chosen(page.subjects, choice.get("subject"))
        grain = _chosen(page.grains, choice.get("grain")) or Grain.MONTH
        parts = page.parts(subject, [grain], choice.get("period")) if subject else ()
        return page.render(subject, grain, list(parts))


def render_report(db: Connection, *, quotes: bool = True, backlog: Backlog | None = None) -> str:
    """A self-contained HTML file. `backlog` defaults to the workers' last lag sample."""
    with snapshot(db):
        page = _Page(db, live=False, quotes=quotes)
        parts = [part for subject in page.subjects for part in page.parts(subject, page.grains)]
        return page.render(_chosen(page.subjects, None), page.grains[0], parts, backlog)


def render_template(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(assets=assets, **values)


def _chosen(options: list[T], name: str | None) -> T | None:
    return next((one for one in options if str(one) == name), options[0] if options else None)


class _Page:
    """In `subjects`, `grains` and each slot's parts, the default choice comes first."""

    def __init__(self, db: Connection, *, live: bool, quotes: bool) -> None:
        self._db, self._live, self._quotes = db, live, quotes
        self._study = stored_study(db) or load_study()
        self._ranking = read_ranking(db, self._study)
        self._filling = being_filled(db)
        self.subjects = [entry.subject for entry in self._ranking]
        ranges = scored_ranges(db, Grain.MONTH)
        days = [day for row in ranges for day in (row.first_day, row.last_day)]
        default = Grain.DAY if days and max(days) - min(days) < SHORT_HISTORY else Grain.MONTH
        self.grains = [default, *(grain for grain in STORED_GRAINS if grain is not default)]

    def parts(
        self, subject: Subject, grains: list[Grain], period: str | None = None
    ) -> Iterator[Part]:
        db, study = self._db, self._study

        def part(slot: str, choice: dict[str, object], **values: Any) -> Part:
            html = self._render_template(f"{slot}.html", subject=subject, **values)
            chosen = {name: str(value) for name, value in {"subject": subject, **choice}.items()}
            return Part(slot, chosen, Markup(html))

        coverage = read_coverage(db, subject)
        filling = any(
            one.medium == subject.medium and one.keyword in (subject.keyword, ALL_KEYWORDS)
            for one in self._filling
        )
        for grain in grains:
            history = read_history(db, study, subject, grain, "attention")
            yield part(
                "attention",
                {"grain": grain},
                history=history,
                figure=history and attention_chart(history),
                comparison=history and latest_comparison(history),
                unrated=history and latest_without_rate(history),
                filling=filling,
            )
            history = read_history(db, study, subject, grain, "divergence")
            figure = history and divergence_chart(history)
            yield part("trend", {"grain": grain}, history=history, figure=figure)
            history = read_history(db, study, subject, grain, "regard")
            figure = history and regard_chart(history)
            yield part("gap", {"grain": grain}, history=history, figure=figure, coverage=coverage)
        latest = latest_quotes(db, subject) if self._quotes else {}
        topics = read_topic_words(db, study, subject, quotes=self._quotes)
        yield part("talk", {}, latest=latest, topics=topics)
        scopes = read_scopes(db, subject) if self._live else shortlist(read_scopes(db, subject))
        shown: list[Scope | None] = [_chosen(scopes, period)]
        for scope in shown if self._live else [*shown, *scopes[1:]]:
            analyses = scope and read_analyses(db, subject, scope, quotes=self._quotes)
            yield part("regard", {"period": scope}, scope=scope, scopes=scopes, analyses=analyses)
        yield part("leads", {}, leads=read_leads(db, subject.keyword, quotes=self._quotes))

    def render(
        self,
        subject: Subject | None,
        grain: Grain,
        parts: list[Part],
        backlog: Backlog | None = None,
    ) -> str:
        mentioned = {one.keyword for one in (*self.subjects, *self._filling)}
        return self._render_template(
            "page.html",
            subject=subject,
            subjects=sorted(self.subjects),
            grain=grain,
            ranking=self._ranking,
            unmentioned=[keyword for keyword in self._study.watched if keyword not in mentioned],
            status=read_status(self._db, quotes=self._quotes),
            filling=self._filling,
            backlog=backlog or sampled_backlog(self._db),
            provenance=read_provenance(self._db),
            shown={part.slot: part.html for part in reversed(parts)},
            alternatives=[] if self._live else parts,
            alert_titles=wording.ALERT_TITLES,
            refresh_s=REFRESH_S,
        )

    def _render_template(self, template: str, **values: Any) -> str:
        return render_template(
            template,
            live=self._live,
            quotes=self._quotes,
            synthetic=self._study.synthetic,
            **values,
        )
