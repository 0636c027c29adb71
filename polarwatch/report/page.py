"""Renders one view as the live page, or all that a file can hold as a report."""

from collections.abc import Iterator
from typing import Any

from markupsafe import Markup

from polarwatch.report.backlog import Backlog, sampled_backlog
from polarwatch.report.description import read_description
from polarwatch.report.pictures import picture
from polarwatch.report.provenance import read_provenance
from polarwatch.report.regard import read_scopes, shortlist
from polarwatch.report.site import Site
from polarwatch.report.templating import render_template
from polarwatch.report.views import Choice, View, read_view
from polarwatch.storage.database import Connection, snapshot

REFRESH_S = 10  # as often as scores can change


def render_page(site: Site, choice: Choice) -> str:
    """Raises InputError if the address names no view."""
    return _document(site, read_view(site, choice), choice)


def render_notice(site: Site, notice: str) -> str:
    return _document(site, _notice(notice), {})


def render_report(db: Connection, *, quotes: bool = True, backlog: Backlog | None = None) -> str:
    """A self-contained HTML file. `backlog` defaults to the workers' last lag sample."""
    with snapshot(db):
        site = Site(db, backlog or sampled_backlog(db), live=False, quotes=quotes)
        views = [(site.link(**x), read_view(site, x), x) for x in _saved_choices(site)]
        views.append(("", _notice("This file does not hold that page."), {}))
        saved = [(address, view.title, _body(site, view, x)) for address, view, x in views]
        return _document(site, read_view(site, {}), {}, saved)


def _saved_choices(site: Site) -> Iterator[dict[str, str]]:
    """Every address that a file links to, without its grain."""
    for alert in site.status.spikes:
        yield {"view": "alert", "id": str(alert.id)}
    for subject in site.subjects:
        yield (named := {"subject": str(subject)})
        for scope in shortlist(read_scopes(site.db, subject)):
            yield {"view": "regard", **named, "period": str(scope)}
        if site.quotes:
            yield {"view": "passages", **named}
            found = read_description(site.db, subject, quotes=True)
            for frame in found.frames if found else ():
                yield {"view": "passages", **named, "frame": str(frame.number)}


def _notice(notice: str) -> View:
    return View("notice.html", "Not found", {"notice": notice})


def _body(site: Site, view: View, choice: Choice) -> Markup:
    shared = {"site": site, "choice": choice, "subject": view.subject}
    pictures = {name: picture(drawing) for name, drawing in view.charts.items()}
    return Markup(render_template(view.template, **shared, **view.values, pictures=pictures))


def _document(site: Site, view: View, choice: Choice, saved: Any = ()) -> str:
    return render_template(
        "page.html",
        site=site,
        view=view,
        body=_body(site, view, choice),
        saved=saved,
        provenance=read_provenance(site.db),
        refresh_s=REFRESH_S,
    )
