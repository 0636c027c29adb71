"""Remove what is not speech, because captioning habits would otherwise pass for polarization."""

import html
import re
import unicodedata
from collections.abc import Container

from polarwatch.ingest.captions.speakers import without_labels
from polarwatch.records import Record

CAPTIONED_MEDIUM = "broadcast"
ON_SCREEN_MEDIUM = "chyron"

_ESCAPE = re.compile(r'\\(u[0-9a-fA-F]{4}|[nrt"\\/])')
_ENTITY = re.compile(r"&#?\w{1,10};")  # html.unescape alone would also rewrite "&not" and "&copy"
_MARKUP = re.compile(
    r"</?(?:[biucvp]|br|em|font|lang|ruby|rt|span|strong)(?:[. ][^<>]{0,100})?/?>"
    r"|<[\d:.]{5,12}>|\{\\[^{}]{1,50}\}",
    re.IGNORECASE,
)
_BLOCKS = (
    "article|blockquote|body|br|dd|div|dl|dt|figcaption|figure|footer|h[1-6]|head|header|hr|html|"
    "iframe|img|li|meta|ol|p|pre|section|table|tbody|td|th|thead|title|tr|ul"
)
_INLINE = "a|abbr|b|cite|code|del|em|font|i|ins|mark|q|s|small|span|strong|sub|sup|time|u|wbr"
# Only a tag of HTML's, and with attributes only if one has a value, so that "<a or b>" stays. No
# part of the pattern passes the next opening, or unclosed ones would take time in their square.
_HTML = re.compile(
    r"<(script|style)\b[^<>]*>(?:(?!<(?:script|style)\b).)*?</\1>|<!--(?:(?!<!--).)*?-->"
    r"|<!doctype [^<>]*>"
    rf"""|</?(?:{_BLOCKS}|(?P<inline>{_INLINE}))(?:\s[^<>=]*+=(?:"[^"<]*+"|[^<>])*+|\s*+/?)>""",
    re.IGNORECASE | re.DOTALL,
)
_LINK = re.compile(r"\b(?:https?://|www\.|pic\.twitter\.com/|t\.co/)\S+", re.IGNORECASE)
_RETWEET = re.compile(r"^(?:RT @\w+: ?)+")
# Soft hyphens, zero-width spaces and direction marks. A joiner stays where it may join two emoji.
_INVISIBLES = "\u00ad\u034f\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff"
_JOINERS = "\u200c\u200d"
_INVISIBLE = re.compile(f"[{_INVISIBLES}]|(?<![^\x00-\u024f])[{_JOINERS}]+")
_PILED_MARKS = re.compile(r"([^\w\x00-\x7f]{100})")  # NFC takes time in the square of a pile
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

_SOUND_CUE = re.compile(r"\[[^\[\]]{0,60}\]|\([^()]{0,60}\)|[♪♫]")
_SPEAKER_MARK = re.compile(r">>+|(?<!\S):(?!\S)")  # a colon is left over from "(sighing):"


def clean(record: Record, spare: Container[str] = ()) -> Record:
    """The record with only its words left in the text.

    A lower-case word in `spare` is not taken for a speaker label unless ">>" precedes it, so that
    a keyword stays in "Immigration: What Next".
    """
    text = spoken_words(plain_text(record), record.medium, spare)
    return record.model_copy(update={"text": text})


def plain_text(record: Record) -> str:
    """The first half of `clean`, which no study changes: no markup, links or control characters."""
    text = without_html(record.text)
    if record.medium == ON_SCREEN_MEDIUM:
        text = _ESCAPE.sub(_unescape, text)
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if text.isascii():  # most text, which is spared the slowest patterns
        text = _CONTROL.sub(" ", text)
    else:
        text = _CONTROL.sub(" ", _INVISIBLE.sub("", text))
        text = "".join(unicodedata.normalize("NFC", piece) for piece in _PILED_MARKS.split(text))
    return " ".join(_LINK.sub(" ", _MARKUP.sub(_drop_markup, _RETWEET.sub("", text))).split())


def without_html(text: str) -> str:
    """Without tags, scripts and comments. Entities stay as they are."""
    return _HTML.sub(lambda tag: "" if tag["inline"] else " ", text) if "<" in text else text


def spoken_words(text: str, medium: str, spare: Container[str] = ()) -> str:
    """The second half of `clean`: captions lose their speaker labels and sound cues."""
    if medium != CAPTIONED_MEDIUM:  # in a post or a headline, "Police: …" is content
        return text
    if ":" in text:
        text = without_labels(text, spare)
    text = _SOUND_CUE.sub(" ", text)
    if ">>" in text or ":" in text:  # the pattern is slow, and most text has neither
        text = _SPEAKER_MARK.sub(" ", text)
    return " ".join(text.split())


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if code.startswith("u"):
        return chr(int(code[1:], 16))
    return " " if code in "nrt" else code


def _drop_markup(tag: re.Match[str]) -> str:
    return " " if tag[0].lower().startswith(("<br", "<p", "</p")) else ""
