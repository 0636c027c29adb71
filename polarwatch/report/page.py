"""The live page, which holds the reader's choice, and the report, which holds every choice."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from polarwatch import wording
from polarwatch.periods import Grain
from polarwatch.report import assets, numbers
from polarwatch.report.alerts import read_situation
from polarwatch.report.backlog import Backlog, sampled_backlog
from polarwatch.report.charts import divergence_chart, regard_chart
from polarwatch.report.history import read_history
from polarwatch.report.leads import read_leads, read_topic_words
from polarwatch.report.provenance import read_provenance
from polarwatch.report.quotes import latest_quotes
from polarwatch.report.regard import Scope, read_analyses, read_coverage, read_scopes, shortlist
from polarwatch.report.subjects import Subject, read_standings, verdict
from polarwatch.storage.database import Connection, scalar, snapshot
from polarwatch.storage.studies import stored_study
from polarwatch.study import load_study

REFRESH_S = 10  # as often as scores can change
YOUNG = timedelta(days=120)  # a shorter history opens by day: it has too few months to draw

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
    percent=numbers.percent,
    tally=wording.count,
    p=numbers.p,
    p_relation=numbers.p_relation,
    verdict=verdict,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


@dataclass(frozen=True)
class Part:
    """What fills one slot of the page, and the choice for which it does."""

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
    """One file that needs nothing else. Without a `backlog`, the workers' last sample gives it."""
    with snapshot(db):
        page = _Page(db, live=False, quotes=quotes)
        parts = [part for subject in page.subjects for part in page.parts(subject, page.grains)]
        return page.render(_chosen(page.subjects, None), page.grains[0], parts, backlog)


def _chosen(options: list[T], name: str | None) -> T | None:
    return next((one for one in options if str(one) == name), options[0] if options else None)


class _Page:
    """Its lists of choices, and the parts that it makes for each, begin with the default."""

    def __init__(self, db: Connection, *, live: bool, quotes: bool) -> None:
        self._db, self._live, self._quotes = db, live, quotes
        self._study = stored_study(db) or load_study()
        self._standings = read_standings(db, self._study)
        self.subjects = [standing.subject for standing in self._standings]
        age = scalar(
            db, "SELECT max(last_day) - min(first_day) FROM polarwatch.scores WHERE grain = 'month'"
        )
        default = Grain.DAY if age is not None and age < YOUNG.days else Grain.MONTH
        self.grains = [default, *(grain for grain in Grain if grain is not default)]

    def parts(
        self, subject: Subject, grains: list[Grain], period: str | None = None
    ) -> Iterator[Part]:
        db, study = self._db, self._study

        def part(slot: str, choice: dict[str, object], **values: Any) -> Part:
            html = self._fill(f"{slot}.html", subject=subject, **values)
            chosen = {name: str(value) for name, value in {"subject": subject, **choice}.items()}
            return Part(slot, chosen, Markup(html))

        coverage = read_coverage(db, subject)
        for grain in grains:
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
        mentioned = {one.keyword for one in self.subjects}
        return self._fill(
            "page.html",
            subject=subject,
            subjects=sorted(self.subjects),
            grain=grain,
            standings=self._standings,
            unmentioned=[keyword for keyword in self._study.watched if keyword not in mentioned],
            situation=read_situation(self._db, quotes=self._quotes),
            backlog=backlog or sampled_backlog(self._db),
            provenance=read_provenance(self._db),
            shown={part.slot: part.html for part in reversed(parts)},
            spare=[] if self._live else parts,
            alert_titles=wording.ALERT_TITLES,
            assets=assets,
            refresh_s=REFRESH_S,
        )

    def _fill(self, template: str, **values: Any) -> str:
        return _TEMPLATES.get_template(template).render(
            live=self._live, quotes=self._quotes, synthetic=self._study.synthetic, **values
        )
