"""The live page as a Flask application: who may read it, its three routes, and its errors."""

import hmac
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus
from io import BytesIO

import psycopg
from flask import Flask, Response, g, redirect, request, send_file
from flask.typing import ResponseReturnValue

from polarwatch.records import InputError
from polarwatch.report.backlog import sampled_backlog
from polarwatch.report.page import REFRESH_S, render_notice, render_page
from polarwatch.report.pictures import KINDS, chart_file
from polarwatch.report.site import NotFound, Site
from polarwatch.report.templating import content_security_policy
from polarwatch.report.views import read_view
from polarwatch.services.loopback import LOOPBACK
from polarwatch.storage.database import Connection, DatabaseUnreachable, open_database, snapshot
from polarwatch.study import keyword_name

COOKIE_LIFETIME = timedelta(days=365)

Watch = Callable[[Connection, str], object]  # adds a keyword to the study


@dataclass(frozen=True)
class Tokens:
    owner: str
    reader: str  # cannot change the study

    def derived(self, purpose: str) -> str:
        """A value that only the owner's token gives, and that does not give it away."""
        return hmac.new(self.owner.encode(), purpose.encode(), "sha256").hexdigest()[:32]


def create_app(database_url: str, tokens: Tokens, watch: Watch, *, any_host: bool) -> Flask:
    app = Flask(__name__, static_folder=None)
    cookie = f"polarwatch-{tokens.derived('cookie')[:8]}"  # monitors on one host share cookies

    @app.before_request
    def admit() -> ResponseReturnValue | None:
        if not any_host and request.host.partition(":")[0] not in (LOOPBACK, "localhost"):
            return _plain("Foreign Host header", HTTPStatus.FORBIDDEN)  # as in DNS rebinding
        given = request.args.get("token") or request.cookies.get(cookie, "")
        if not (_same(given, tokens.owner) or _same(given, tokens.reader)):
            return _plain(
                "This page needs its token. Open the address that `polarwatch status` prints, or "
                "ask whoever runs the monitor for it.",
                HTTPStatus.FORBIDDEN,
            )
        g.token, g.choice = given, {k: v for k, v in request.args.items() if k != "token" and v}
        g.form_token = tokens.derived("form") if _same(given, tokens.owner) else None
        return None

    @app.after_request
    def protect(response: Response) -> Response:
        if "token" in g and "token" in request.args:
            is_tls = request.headers.get("X-Forwarded-Proto") == "https"
            response.set_cookie(
                cookie, g.token, COOKIE_LIFETIME, secure=is_tls, httponly=True, samesite="Lax"
            )
        policy = f"{content_security_policy(live=True)}; frame-ancestors 'none'"
        response.headers["Content-Security-Policy"] = policy
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "no-referrer"
        response.headers["Cache-Control"] = "no-store"
        return response

    @contextmanager
    def database() -> Iterator[Connection]:
        try:
            db = open_database(database_url)
        except InputError as error:
            raise DatabaseUnreachable from error
        with db:
            yield db

    @contextmanager
    def reading() -> Iterator[Site]:
        with database() as db, snapshot(db):
            yield Site(db, sampled_backlog(db), live=True, form_token=g.form_token)

    @app.get("/")
    def page() -> ResponseReturnValue:
        with reading() as site:
            return render_page(site, g.choice)

    @app.get(f"/chart.<any({', '.join(KINDS)}):kind>")
    def chart(kind: str) -> ResponseReturnValue:
        with reading() as site:
            view, name = read_view(site, g.choice), g.choice.get("chart", "")
            if not (view.subject and name in view.charts):
                raise NotFound("There is no such chart.")
            words = f"{view.subject.keyword} {view.subject.medium} {name}"
            stem = re.sub(r"\W+", "-", words + " synthetic" * site.study.synthetic)
        file = BytesIO(chart_file(view.charts[name], kind))
        return send_file(file, KINDS[kind], as_attachment=True, download_name=f"{stem}.{kind}")

    @app.post("/watch")
    def watch_word() -> ResponseReturnValue:
        """Another site can make a browser post, but cannot read the form's token."""
        if not (g.form_token and _same(request.form.get("form_token", ""), g.form_token)):
            return _plain("Only the monitor's owner can change the study.", HTTPStatus.FORBIDDEN)
        with reading() as site:
            subject = site.subject(request.form.get("subject", ""))
            name = str(subject).replace(subject.keyword, keyword_name(subject.keyword), 1)
        with database() as db:
            watch(db, subject.keyword)
        return redirect(site.link(subject=name), HTTPStatus.SEE_OTHER)

    @app.errorhandler(DatabaseUnreachable)
    @app.errorhandler(psycopg.OperationalError)
    def unavailable(error: Exception) -> ResponseReturnValue:
        said = "The database is down, or not set up. This page will try again."
        response = _plain(said, HTTPStatus.SERVICE_UNAVAILABLE)
        response.headers["Refresh"] = str(REFRESH_S)
        return response

    @app.errorhandler(InputError)
    def notice(error: InputError) -> ResponseReturnValue:
        status = HTTPStatus.NOT_FOUND if isinstance(error, NotFound) else HTTPStatus.BAD_REQUEST
        with reading() as site:
            return render_notice(site, str(error)), status

    return app


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _plain(text: str, status: HTTPStatus) -> Response:
    return Response(text, status, mimetype="text/plain")
