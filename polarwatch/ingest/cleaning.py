"""Remove what is not speech, because captioning habits would otherwise pass for polarization."""

import html
import re
import unicodedata
from collections.abc import Container
from functools import partial

from polarwatch.records import Record

# Part of the encoder identity: raise it when a record would give another passage or fingerprint.
CLEANER_VERSION = 2

CAPTIONED_MEDIUM = "broadcast"
ON_SCREEN_MEDIUM = "chyron"

_ESCAPE = re.compile(r'\\(u[0-9a-fA-F]{4}|[nrt"\\/])')
_ENTITY = re.compile(r"&#?\w{1,10};")  # html.unescape alone would also rewrite "&not" and "&copy"
_MARKUP = re.compile(
    r"</?(?:[biucvp]|br|em|font|lang|ruby|rt|span|strong)(?:[. ][^<>]{0,100})?/?>"
    r"|<[\d:.]{5,12}>|\{\\[^{}]{1,50}\}",
    re.IGNORECASE,
)
_LINK = re.compile(r"\b(?:https?://|www\.|pic\.twitter\.com/|t\.co/)\S+", re.IGNORECASE)
_RETWEET = re.compile(r"^(?:RT @\w+: ?)+")
_INVISIBLES = "\u00ad\u200b\u2060\ufeff"
_INVISIBLE = re.compile(f"[{_INVISIBLES}]")
_JOINING = "\\&<{" + _INVISIBLES  # how all starts that is replaced by anything but a space
_PILED_MARKS = re.compile(r"([^\w\x00-\x7f]{100})")  # NFC takes time in the square of a pile
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

_SOUND_CUE = re.compile(r"\[[^\[\]]{0,60}\]|\([^()]{0,60}\)|[♪♫]")
_NAME = r"[^\W\d][\w'’-]{0,30}"
_ROLE = r"(?:unidentified|unknown|male|female|mr|mrs|ms|dr|sen|rep|gov|pres|president)\.?"
_SPEAKER_LABEL = re.compile(
    rf"(?:(?<!>)>>++ ?(?:{_NAME} )?|(?<![^\s>]))(?:{_ROLE} )?{_NAME}(?: #?\d)? ?:(?=\s|$)",
    re.IGNORECASE,
)
# In mixed-case captions, capitals show where a longer label starts: "ACTOR AS EINSTEIN: What…".
_CAPITAL_LABEL = re.compile(
    r"(?:^|(?<=[.?!>] ))(?:[A-Z]{2,20} ){0,3}[A-Z]{2,20} ?:(?= ?[A-Z][a-z])"
)
_SPEAKER_MARK = re.compile(r">>+|(?<!\S):(?!\S)")  # a colon is left over from "(sighing):"


def clean(record: Record, spare: Container[str] = ()) -> Record:
    """The record with only its words left in the text.

    A lower-case word in `spare` is not taken for a speaker label in mid-text, as "warming" would
    be in "our special, Global Warming: Trick or Truth".
    """
    text = record.text
    if record.medium == ON_SCREEN_MEDIUM:
        text = _ESCAPE.sub(_unescape, text)
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    text = "".join(unicodedata.normalize("NFC", piece) for piece in _PILED_MARKS.split(text))
    text = _CONTROL.sub(" ", _INVISIBLE.sub("", text))
    text = _LINK.sub(" ", _MARKUP.sub(_drop_markup, _RETWEET.sub("", text)))
    if record.medium == CAPTIONED_MEDIUM:  # in a post or a headline, "Police: …" is content
        text = " ".join(_SOUND_CUE.sub(" ", text).split())
        if ":" in text:
            text = _CAPITAL_LABEL.sub(partial(_drop_label, spare), text)
            text = _SPEAKER_LABEL.sub(partial(_drop_label, spare), text)
        text = _SPEAKER_MARK.sub(" ", text)
    return record.model_copy(update={"text": " ".join(text.split())})


def may_join(text: str) -> bool:
    """Whether cleaning could make a run of letters that the text lacks, as from "pol&#105;ce"."""
    return any(mark in text for mark in _JOINING) or not unicodedata.is_normalized("NFC", text)


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if code.startswith("u"):
        return chr(int(code[1:], 16))
    return " " if code in "nrt" else code


def _drop_markup(tag: re.Match[str]) -> str:
    return " " if tag[0].lower().startswith(("<br", "<p", "</p")) else ""


def _drop_label(spare: Container[str], label: re.Match[str]) -> str:
    name = label[0].rstrip(" :").lower()
    is_spared = not name.startswith(">") and name.rpartition(" ")[2] in spare
    return label[0] if is_spared else " "
