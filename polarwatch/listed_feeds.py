"""A feed as a study lists it, for `up` to follow. Its address may hold a secret."""

import hashlib
from contextlib import suppress
from operator import not_
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializationInfo,
    field_serializer,
    model_validator,
)

from polarwatch.channels import source_of
from polarwatch.records import Label, Name

MAX_FEEDS = 40  # each is a process, and takes one of PostgreSQL's 100 connections
MAX_URL_LENGTH = 8000  # a stream's signed address can take thousands of characters
WITH_ADDRESSES = "with addresses"  # as the context of `model_dump`

_SCHEMES = {"rss": "http", "stream": "http", "bluesky": "ws", "third-eye": "http"}
_NEEDED = {"rss": {"url", "source"}, "stream": {"url", "source"}}
_OPTIONAL = {
    "rss": {"speech"},
    "stream": {"speech", "show"},
    "bluesky": {"url"},
    "third-eye": {"url"},
    "x": set(),  # or a study from someone else could have the token sent to them
}


class ListedFeed(BaseModel):
    """The keys are the options of `follow`."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    kind: Literal["rss", "stream", "bluesky", "x", "third-eye"]
    url: str = Field("", max_length=MAX_URL_LENGTH, repr=False)
    source: Label = Field("", exclude_if=not_)
    show: Name = Field("", exclude_if=not_)
    speech: bool = False

    @property
    def name(self) -> str:
        """As `status` and the views have it. One source may have several RSS feeds."""
        kind = "speech" if self.kind == "stream" and self.speech else self.kind
        source = source_of(self.source) if self.kind == "stream" else self.source
        parts = kind, source, _fingerprint(self.url) if self.kind == "rss" else ""
        return ":".join(filter(None, parts))

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        given, needed = {key for key, value in self if value}, _NEEDED.get(self.kind, set())
        if missing := needed - given:
            raise ValueError(f"a feed of the kind {self.kind} needs a {min(missing)}")
        if strays := given - needed - _OPTIONAL[self.kind] - {"kind"}:
            raise ValueError(f"a feed of the kind {self.kind} takes no {min(strays)}")
        if self.url and not host_of(self.url, scheme := _SCHEMES[self.kind]):
            raise ValueError(f"the url must look like {scheme}s://host/path")
        return self

    @field_serializer("url")
    def _hidden(self, url: str, info: SerializationInfo) -> str:
        """Only the stored study, which is JSON, and the study file have the address itself."""
        is_shown = info.mode_is_json() or info.context == WITH_ADDRESSES
        return url if is_shown or not url else f"hidden:{_fingerprint(url)}"


def host_of(url: str, scheme: str = "http") -> str | None:
    """None unless it is a usable address, with the scheme or with its secure form."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in (scheme, f"{scheme}s") and parts.port != 0 and url.isprintable():
            return parts.hostname
    return None


def _fingerprint(url: str) -> str:
    return hashlib.blake2b(url.encode(), digest_size=3).hexdigest()
