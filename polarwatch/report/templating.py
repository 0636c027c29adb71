"""Fills the templates, and gives them the page's style, script and Content-Security-Policy."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from polarwatch import wording
from polarwatch.report import numbers
from polarwatch.report.text import tame
from polarwatch.storage.leads import MEASURE_NAMES, VERDICT_MEASURES
from polarwatch.storage.stale import ALL_KEYWORDS
from polarwatch.subjects import Subject


def render_template(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


@cache
def asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


@cache
def content_security_policy(*, live: bool) -> str:
    directives = {
        "default-src": "'none'",
        "script-src": _hash(asset("page.js")),
        "style-src": _hash(asset("page.css")),
        "connect-src": "'self'" if live else "'none'",
        "form-action": "'self'" if live else "'none'",
        "img-src": "data:",
        "base-uri": "'none'",
    }
    return "; ".join(f"{name} {sources}" for name, sources in directives.items())


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _tamed(value: object) -> object:
    """All that a template prints is tamed, unless it is markup or has been escaped."""
    return value if isinstance(value, Markup) else tame(str(value))


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_tamed,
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
    moved_frame=wording.moved_frame,
)
_TEMPLATES.globals.update(
    asset=asset,
    make_subject=Subject,
    content_security_policy=content_security_policy,
    alert_titles=wording.ALERT_TITLES,
    grain_names=wording.GRAIN_NAMES,
    measure_names=MEASURE_NAMES,
    verdict_measures=VERDICT_MEASURES,
    all_keywords=ALL_KEYWORDS,
)
