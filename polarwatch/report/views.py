"""The views. Each reads stored results for one address, and names its template and its charts."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from polarwatch.analysis.corpus import MOST_MENTIONS
from polarwatch.analysis.summary import caveat, how_they_differ, leading_frames, phrase
from polarwatch.periods import ALWAYS, STORED_GRAINS, Grain, Period, read_period
from polarwatch.records import InputError
from polarwatch.report import charts, regard
from polarwatch.report.alerts import read_evidence
from polarwatch.report.attention import latest_comparison, latest_without_rate
from polarwatch.report.description import read_description
from polarwatch.report.divided import found_words, once_each, read_bands, watched_word
from polarwatch.report.figures import by_side, frames_chart
from polarwatch.report.graph import graph_chart
from polarwatch.report.history import read_history, read_spike_history
from polarwatch.report.lead_lag import read_leads, read_significant_leads, read_topic_words
from polarwatch.report.passages import END, Wanted, read_column
from polarwatch.report.pictures import Drawing
from polarwatch.report.quotes import latest_quotes
from polarwatch.report.site import NotFound, Site
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.views import select
from polarwatch.subjects import Subject

CARDS = 3  # of the watched words, and of the found ones
MAX_PARAMETER = 2_000  # characters

Choice = Mapping[str, str]  # an address's query


@dataclass(frozen=True)
class View:
    template: str
    title: str
    values: dict[str, Any]
    charts: dict[str, Drawing] = field(default_factory=dict)
    subject: Subject | None = None


def read_view(site: Site, choice: Choice) -> View:
    """Raises NotFound, or InputError for an address that makes no sense."""
    if any(len(value) > MAX_PARAMETER or "\0" in value for value in choice.values()):
        raise InputError("This address is too long, or damaged.")
    name = choice.get("view") or ("keyword" if "subject" in choice else "overview")
    if name not in _VIEWS:
        raise NotFound("There is no such page.")
    return _VIEWS[name](site, choice)


def _overview(site: Site, _: Choice) -> View:
    db, status, watched = site.db, site.status, []
    for entry in once_each(site.ranking, lambda entry: entry.subject.keyword)[:CARDS]:
        found = entry.verdict == "apart" and read_description(db, entry.subject, quotes=site.quotes)
        leading = (
            [x and (x.number, phrase(x.label)) for x in leading_frames(found)] if found else []
        )
        watched.append((watched_word(db, entry), entry, leading))
    spikes = [event[0] for event in status.events if event[0].side_a]
    mentioned = {one.keyword for one in (*site.subjects, *site.filling)}
    values = {
        "status": status,
        "evidence": {row.id: read_evidence(db, row, quotes=site.quotes) for row in spikes},
        "histories": {row.id: read_spike_history(db, site.study, row) for row in spikes},
        "watched": watched,
        "found": found_words(db, site.study, quotes=site.quotes),
        "cards": CARDS,
        "unmentioned": [keyword for keyword in site.study.watched if keyword not in mentioned],
        "leads": read_significant_leads(db),
    }
    return View("overview.html", "", values)


def _keyword(site: Site, choice: Choice) -> View:
    """The live page has the chosen grain. A file has all, and its script shows one."""
    db, study, subject = site.db, site.study, site.watched_subject(choice.get("subject", ""))
    if (name := choice.get("grain") or site.default_grain(subject.medium)) not in STORED_GRAINS:
        raise NotFound(f"There are no results by “{name:.40}”.")
    grain, drawings, histories = Grain(name), dict[str, Drawing](), {}
    bands = read_bands(db, subject, grain=Grain.MONTH.value)
    for one in [grain] if site.live else STORED_GRAINS:
        rates, scores, gaps = (
            read_history(db, study, subject, one, measure)
            for measure in ("attention", "divergence", "regard")
        )
        histories[one] = {"attention": rates, "divergence": scores, "regard": gaps}
        if rates:
            drawings[f"attention-{one}"] = partial(charts.attention_chart, rates)
        if scores:
            drawings[f"divergence-{one}"] = partial(charts.divergence_chart, scores, bands)
        if gaps:
            drawings[f"regard-{one}"] = partial(charts.regard_chart, gaps)
    found = read_description(db, subject, quotes=site.quotes)
    if found and found.frames:
        drawings["frames"] = partial(frames_chart, found, study.synthetic)
    entry = next((entry for entry in site.ranking if entry.subject == subject), None)
    is_apart = found and (found.score.low or 0) > 0
    values = {
        "grain": grain,
        "histories": histories,
        "entry": entry,
        "word": entry and watched_word(db, entry),
        "spikes": [row for row in site.status.spikes if Subject.of(row) == subject],
        "found": found,
        "frames": by_side(found.frames) if found else [],
        "is_sample": found and MOST_MENTIONS in (found.score.n_a, found.score.n_b),
        "how": f"{how_they_differ(found)} {caveat(found)}".strip() if found and is_apart else "",
        "latest_comparison": latest_comparison,
        "latest_without_rate": latest_without_rate,
        "latest": latest_quotes(db, subject) if site.quotes else {},
        "topics": read_topic_words(db, study, subject, quotes=site.quotes),
        "coverage": regard.read_coverage(db, subject),
        "scope": regard.default_scope(regard.read_scopes(db, subject)),
        "leads": read_leads(db, subject.keyword, quotes=site.quotes),
    }
    return View("keyword.html", str(subject), values, drawings, subject)


def _regard(site: Site, choice: Choice) -> View:
    subject = site.watched_subject(choice.get("subject", ""))
    scopes = regard.read_scopes(site.db, subject)
    name = choice.get("period") or str(regard.default_scope(scopes))
    if not (scope := next((one for one in scopes if str(one) == name), None)):
        raise NotFound(f"There are no results on regard for “{subject.keyword}” in that period.")
    analyses = regard.read_analyses(site.db, subject, scope, quotes=site.quotes)
    about = "any keyword" if scope.all_keywords else f"“{subject.keyword}”"
    drawings = {
        f"pairs-{number}": partial(graph_chart, pairs, about, scope.period, site.study.synthetic)
        for number, pairs in enumerate(analyses.pairs.values(), 1)
        if pairs
    }
    offered = scopes if site.live else regard.shortlist(scopes)
    values = {"scope": scope, "analyses": analyses, "scopes": offered}
    values["lacking"] = [one for one in scopes if one not in offered]
    return View("regard.html", f"Regard: {subject}, {scope}", values, drawings, subject)


def _alert(site: Site, choice: Choice) -> View:
    rows = select(site.db, "alerts", id=_number(choice, "id") or 0)
    if not (rows and (row := rows[0]).side_a):
        raise NotFound("There is no such spike. A change of study may have set it aside.")
    stands = row.state != "withdrawn"
    history = read_spike_history(site.db, site.study, row) if stands else None
    closed = select(site.db, "alerts", event=row.event, order="id")
    event = next((its for its in site.status.events if row in its), closed)
    values = {
        "alert": row,
        "evidence": read_evidence(site.db, row, quotes=site.quotes) if stands else None,
        "others": [one for one in event if one != row],
    }
    drawings = {"spike": partial(charts.spike_chart, history, row)} if history else {}
    return View("alert.html", f"Spike: {row.subject}", values, drawings, Subject.of(row))


def _passages(site: Site, choice: Choice) -> View:
    db, subject = site.db, site.subject(choice.get("subject", ""))
    # Other words than these would let a reader search private posts that have no mention.
    is_watched = subject.keyword in site.study.watched
    if not (is_watched or select(db, "terms", term=subject.keyword, limit=1)):
        raise NotFound(f"The monitor does not watch “{subject.keyword:.200}”.")
    wanted, frames = _wanted(site, subject, choice), {}
    if found := read_description(db, subject, quotes=True):
        frames = {frame.number: frame.label for frame in found.frames}
    if wanted.frame and wanted.frame not in frames:
        raise NotFound(f"“{subject.keyword}” no longer has this frame, as its frames have changed.")
    columns = {
        side: read_column(db, site.study, wanted, side, choice.get(f"from_{end}", ""))
        for side, end in zip(subject.sides, "ab", strict=True)
    }
    a, b = (column.next for column in columns.values())
    values = {
        "wanted": wanted,
        "frames": frames,
        "columns": columns,
        "sealed_before": sealed if (sealed := sealed_before(db)) > ALWAYS.first else None,
        "first": {name: value for name, value in choice.items() if not name.startswith("from_")},
        "older": None if a == b == END else {**choice, "from_a": a, "from_b": b},
    }
    return View("passages.html", f"Passages: {subject}", values, subject=subject)


def _wanted(site: Site, subject: Subject, choice: Choice) -> Wanted:
    since, until, search = (choice.get(name, "").strip() for name in ("since", "until", "search"))
    first = read_period(since, "From").first if since else ALWAYS.first
    last = read_period(until, "To").last if until else ALWAYS.last
    if last < first:
        raise InputError(f"The last day, {last}, is before the first, {first}.")
    if search and not re.search(r"[^\W_]", search):
        raise InputError("A search needs a letter or a digit.")
    actor, relation, recipient = (choice.get(x, "") for x in ("actor", "relation", "recipient"))
    dates = Period.between(max(first, sealed_before(site.db)), last)
    if subject.keyword not in site.study.watched:
        return Wanted(subject, dates, search=search)
    return Wanted(
        subject,
        dates,
        all_keywords="all" in choice,
        search=search,
        account=choice.get("account", ""),
        frame=_number(choice, "frame"),
        target=choice.get("target", ""),
        pair=(actor, relation, recipient) if relation in ("harm", "help") else None,
    )


def _number(choice: Choice, name: str) -> int | None:
    if (text := choice.get(name)) and not re.fullmatch("[0-9]{1,15}", text):
        raise InputError(f"In this address, {name} should be a number.")
    return int(text) if text else None


_VIEWS: dict[str, Callable[[Site, Choice], View]] = {
    "overview": _overview,
    "keyword": _keyword,
    "regard": _regard,
    "alert": _alert,
    "passages": _passages,
}
