"""A feed's items: which are the same item, and their records."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit, urlunsplit

from polarwatch.ids import may_be_shared
from polarwatch.ingest.feeds.rss_document import Entry
from polarwatch.records import MAX_NAME_LENGTH, Record

MAX_LINK_LENGTH = 2000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_REVISION = re.compile(r"#\d{1,2}$")  # some publishers count an article's edits in its guid
_TRACKING = re.compile(r"utm_|at_", re.IGNORECASE)
_CREDENTIAL = re.compile(r"token|key|auth|secret|pass|sig", re.IGNORECASE)
_TOKEN = re.compile(r"(?=.*\d|.*[a-z].*[A-Z]).{8,}")  # unlike a word


@dataclass(frozen=True, repr=False)
class Item:
    entry: Entry
    keys: tuple[str, ...]  # it has been read if any of these has; the first begins its records' ids
    time: datetime
    url: str | None  # safe to show

    def records(
        self, texts: Iterable[str], medium: str, source: str, is_episode: bool
    ) -> list[Record]:
        """All have the time of publication, and form one unit. Raises BadRecord."""
        title = self.entry.title[:MAX_NAME_LENGTH] or None
        shared = {"time": self.time, "medium": medium, "source": source, "url": self.url}
        shared |= {
            "lang": self.entry.language,
            "show": title if is_episode or not self.url else None,
        }
        return [
            Record.from_fields(shared | {"id": f"{self.keys[0]}#p{number:03}", "text": text})
            for number, text in enumerate(texts)
        ]


def items_of(entries: list[Entry], given: str, base: str, now: datetime) -> list[Item]:
    """`given` is the feed's address, and `base` that to which it was redirected."""
    secrets = _secrets(given) | _secrets(base)
    links = [_cleaned(entry.link, base) for entry in entries]
    guids = [
        entry.guid if "#" in link else _REVISION.sub("", entry.guid)
        for entry, link in zip(entries, links, strict=True)
    ]
    owners = defaultdict(set)
    for entry, guid, link in zip(entries, guids, links, strict=True):
        owners[link].add(guid or entry.title)
    items = []
    for entry, guid, link in zip(entries, guids, links, strict=True):
        own_link = link if len(owners[link]) == 1 else ""  # and not the site's front page
        safe = not any(secret in unquote(own_link) for secret in secrets)
        keys = _keys(entry, guid, own_link, given)
        items.append(Item(entry, keys, _time(entry, now), own_link if own_link and safe else None))
    return items


def _keys(entry: Entry, guid: str, link: str, feed: str) -> tuple[str, ...]:
    """An edit may change the text, the title, the time or the link, and another feed the guid."""
    names: list[object] = []
    if guid:
        names.append((guid, feed) if may_be_shared(guid) else guid)
    elif entry.audio:
        names.append((entry.audio.partition("?")[0], entry.timestamp))
    else:
        names.append(link or (entry.timestamp, entry.title or entry.paragraphs))
    if link and entry.timestamp and not entry.audio:
        names.append((link, entry.timestamp))
    return tuple(
        hashlib.blake2b(ascii(name).encode(), digest_size=12).hexdigest() for name in names
    )


def _time(entry: Entry, now: datetime) -> datetime:
    """An item with no date, a placeholder or a future date is dated by its arrival."""
    if entry.timestamp and 0 < entry.timestamp < now.timestamp():
        return _EPOCH + timedelta(seconds=entry.timestamp)
    return now


def _cleaned(link: str, base: str) -> str:
    """The link without a login, and without parameters that track or admit the reader."""
    with suppress(ValueError):
        parts = urlsplit(urljoin(base, link))
        if 0 < len(link) <= MAX_LINK_LENGTH and parts.scheme in ("http", "https"):
            query = [
                pair
                for pair in parts.query.split("&")
                if not (_TRACKING.match(pair) or _CREDENTIAL.search(pair.partition("=")[0]))
            ]
            host = parts.netloc.rpartition("@")[2]
            return urlunsplit(parts._replace(netloc=host, query="&".join(query)))
    return ""


def _secrets(url: str) -> set[str]:
    """The parts of a feed's address that may be secret. A private feed repeats them in links."""
    parts = urlsplit(url[:MAX_LINK_LENGTH])
    query = parse_qsl(parts.query)
    words = [*re.split("[/.]", unquote(parts.path)), *(value for _, value in query)]
    named = [unquote(parts.password or ""), *(v for name, v in query if _CREDENTIAL.search(name))]
    return {*filter(_TOKEN.fullmatch, words), *filter(None, named)}
