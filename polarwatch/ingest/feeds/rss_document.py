"""Parsing RSS, Atom and the HTML in them, in a process with limits on time and memory.

feedparser and `html.parser` take time in the square of some malformed input, and feedparser expands
entities. This module is that process's program too, so it imports little.
"""

import io
import pickle
import re
import resource
import subprocess
import sys
from calendar import timegm
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from html.parser import HTMLParser
from typing import Any, TypeVar
from xml.sax import SAXException

MAX_CPU_S = 60
MAX_MEMORY_BYTES = 2**30
MAX_ITEMS = 10_000  # a daily podcast of 25 years
MAX_TEXT_LENGTH = 2**20  # characters of one item or transcript: 20 hours of speech
MAX_PARAGRAPH = 4000  # characters, as a caption turn

_BLOCKS = {
    *("p", "div", "li", "ul", "ol", "dd", "dt", "tr", "td", "th", "pre", "blockquote", "hr"),
    *("section", "article", "h1", "h2", "h3", "h4", "h5", "h6"),
}
_NOT_TEXT = {"script", "style", "title", "svg", "iframe", "figcaption", "button", "noscript"}
_LABELS = {"cite", "time"}  # the speakers and times of a transcript
_PIECE = re.compile(
    rf".{{1,{MAX_PARAGRAPH}}}$|.{{1,{MAX_PARAGRAPH - 2}}}[.?!] |.{{1,{MAX_PARAGRAPH - 1}}} "
    rf"|.{{{MAX_PARAGRAPH}}}"
)
# What publishing software adds to each item. WordPress's line repeats the headline.
_FOOTER = re.compile(
    r"The post .+ (appeared first|first appeared) on .+|(Continue reading|Read more)\W*",
    re.IGNORECASE,
)
_END = re.compile(rb"</(\w+:)?(rss|feed|RDF)\s*>")

T = TypeVar("T")


class Unreadable(Exception):
    """The message says what the document is, as in "not an RSS or Atom feed"."""


@dataclass(frozen=True)
class Entry:
    """An item as its feed has it. Links may be relative, and what is missing is empty."""

    guid: str
    link: str
    timestamp: int | None
    title: str
    paragraphs: list[str] | None  # None if there is over MAX_TEXT_LENGTH
    language: str
    audio: str
    transcripts: dict[str, str]  # links, by media type


def within_limits(parse: Callable[..., T], *arguments: object) -> T:
    """Call a function of this module in a process of its own. Raises Unreadable."""
    done = subprocess.run(
        [sys.executable, "-c", f"import {__name__} as m; m._serve({MAX_CPU_S})"],
        input=pickle.dumps((parse, arguments)),
        capture_output=True,
    )
    if done.returncode:
        raise Unreadable(f"a document that cannot be parsed within {MAX_CPU_S} s and 1 GiB")
    result: T | Unreadable = pickle.loads(done.stdout)
    if isinstance(result, Unreadable):
        raise result
    return result


def _serve(cpu_s: int) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_s, cpu_s))
    with suppress(ValueError):  # macOS refuses it
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    parse, arguments = pickle.load(sys.stdin.buffer)
    try:
        result = parse(*arguments)
    except Unreadable as error:
        result = error
    except MemoryError:
        raise
    except Exception as error:  # the parsers let through whatever bad input makes them raise
        result = Unreadable(f"a document that cannot be parsed ({type(error).__name__})")
    pickle.dump(result, sys.stdout.buffer)


def parse_feed(body: bytes, content_type: str) -> list[Entry]:
    """Raises Unreadable."""
    import feedparser

    for parser in (feedparser.api.StrictFeedParser, feedparser.api.LooseFeedParser):
        parser._start_podcast_transcript = _add_transcript  # by default, only the last is kept
        # By default, a photo's caption can take the place of the article.
        parser._start_media_description = parser._end_media_description = lambda *_: None
        parser._start_media_title = parser._end_media_title = lambda *_: None
    parsed = feedparser.parse(
        io.BytesIO(body),  # it would take plain bytes for the name of a file
        response_headers={"content-type": content_type or "application/xml"},
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    if not parsed.get("version"):
        raise Unreadable("an answer that is not an RSS or Atom feed")
    if isinstance(parsed.get("bozo_exception"), SAXException) and not _END.search(body):
        raise Unreadable("a feed that is cut off")
    if len(parsed.entries) > MAX_ITEMS:
        raise Unreadable(f"a feed of over {MAX_ITEMS:,} items")
    return [_entry(entry, parsed.feed.get("language") or "") for entry in parsed.entries]


def _add_transcript(parser: Any, attributes: dict[str, str]) -> None:
    if parser.inentry:
        parser.entries[-1].setdefault("podcast transcripts", []).append(attributes)


def _entry(entry: Any, language: str) -> Entry:
    bodies = [*entry.get("content", ()), entry.get("summary_detail")]
    texts = [_paragraphs(body) for body in bodies]
    text = max(texts, key=lambda paragraphs: sum(map(len, paragraphs)))
    title = " ".join(_paragraphs(entry.get("title_detail")))
    time = entry.get("published_parsed") or dict(entry).get("updated_parsed")
    links = [link for link in entry.get("links", ()) if link.get("href")]
    pages = [link.href for link in links if link.get("rel") == "alternate"]
    audio = [
        link.href
        for link in links
        if link.get("rel") == "enclosure" and link.get("type", "").startswith("audio/")
    ]
    guid = entry.get("id") or ""
    return Entry(
        guid=guid,
        link=next(iter(pages), guid if entry.get("guidislink") and "://" in guid else ""),
        timestamp=timegm(time) if time else None,
        title=title[:MAX_PARAGRAPH],
        paragraphs=(
            [one for one in text if not _FOOTER.fullmatch(one)]
            if sum(map(len, text)) <= MAX_TEXT_LENGTH
            else None
        ),
        language=language,
        audio=next(iter(audio), ""),
        transcripts={
            one.get("type", "").partition(";")[0].strip().lower(): one["url"]
            for one in reversed(entry.get("podcast transcripts", ()))
            if one.get("url") and _same_language(one.get("language"), language or "en")
        },
    )


def _same_language(tag: str | None, other: str) -> bool:
    return not tag or tag[:2].lower() == other[:2].lower()


def _paragraphs(detail: Any) -> list[str]:
    if not detail:
        return []
    if "html" in detail["type"]:
        return html_paragraphs(detail["value"])
    return plain_paragraphs(detail["value"]) if detail["type"].startswith("text/") else []


def plain_paragraphs(text: str) -> list[str]:
    """Split at blank lines, and a long paragraph at the end of a sentence."""
    blocks = (" ".join(block.split()) for block in re.split(r"\n[^\S\n]*\n", text))
    return [piece.strip() for block in blocks for piece in _PIECE.findall(block)]


def html_paragraphs(html: str, is_transcript: bool = False) -> list[str]:
    reader = _HtmlReader(_NOT_TEXT | _LABELS if is_transcript else _NOT_TEXT)
    reader.feed(html)
    reader.close()
    return plain_paragraphs("".join(reader.pieces()))


class _HtmlReader(HTMLParser):
    def __init__(self, left_out: set[str]) -> None:
        super().__init__()
        self._left_out = left_out
        self._skipping: str | None = None
        self._pieces: list[tuple[str, bool]] = []  # with whether it is text, rather than a break
        self._has_blocks = False

    def pieces(self) -> Iterator[str]:
        """Line breaks in the source count only where no tags make the paragraphs."""
        for piece, is_text in self._pieces:
            yield piece.replace("\n", " ") if is_text and self._has_blocks else piece

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in self._left_out:
            self._skipping = self._skipping or tag
        self._pieces.append(("\n\n" if tag in _BLOCKS else "\n" * (tag == "br"), False))
        self._has_blocks |= tag in _BLOCKS

    def handle_endtag(self, tag: str) -> None:
        if tag == self._skipping:
            self._skipping = None
        self._pieces.append(("\n\n" * (tag in _BLOCKS), False))

    def handle_data(self, data: str) -> None:
        if not self._skipping:
            self._pieces.append((data, True))
