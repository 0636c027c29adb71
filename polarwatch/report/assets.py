"""The page's style and scripts, and the Content-Security-Policy that allows only them."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files


@cache
def asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


@cache
def plotly_js() -> str:
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs())


@cache
def plotly_style_ids() -> list[str]:
    """Ids to put on the page, or Plotly adds styles for its maps, which the policy refuses."""
    return re.findall(r'getElementById\("([0-9a-f]{64})"\)', plotly_js())


@cache
def content_security_policy(*, live: bool) -> str:
    """Plotly fills an empty style element rule by rule, so the empty string's hash is allowed."""
    directives = {
        "default-src": "'none'",
        "script-src": f"{_hash(asset('page.js'))} " + ("'self'" if live else _hash(plotly_js())),
        "style-src": f"{_hash(asset('page.css'))} {_hash('')}",
        "connect-src": "'self'" if live else "'none'",
        "img-src": "data:",
        "base-uri": "'none'",
        "form-action": "'none'",
    }
    return "; ".join(f"{name} {sources}" for name, sources in directives.items())


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
