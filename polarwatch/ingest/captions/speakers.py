"""Tell a speaker's label in captions, as in ">> Reporter: …", from speech before a colon."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from datetime import datetime

from polarwatch.ingest.captions.cues import MAX_SPEAKER_LENGTH, Cue

MAX_SPEAKERS = 20  # whose names are remembered

_ROLES = "unidentified unknown male female mr mrs ms dr sen rep gov pres president"
# Words that open a sentence before a colon, or show that what precedes the colon is no name.
_SPEECH = """
a about advice again alert also an analysis and another answer attention bad beware bonus bottom
breaking but caution coming conclusion correction developing example exclusive fact final finally
first for fourth goal good headline here here's hint his her how i idea imagine important in is
issue it it's last lesson line listen live look meanwhile message more my new news next no note now
number of ok okay on one our plus point poll problem question quick quote reality reason remember
reminder report result second see simple so solution spoiler story take that that's the their then
thing things think third this three tip to today tomorrow tonight translation truth two up update
verdict warning watch we well what who why yes yesterday you your
"""
ROLES, SPEECH = frozenset(_ROLES.split()), frozenset(_SPEECH.split())

_NAME = r"[^\W\d][\w'’-]{0,30}"
# A label stands where a turn can begin: first, or after ">>", a sentence, a dash or a sound cue.
_CANDIDATE = re.compile(
    rf"(?:^|(?P<mark>(?<=>>) ?)|(?<=[.?!…♪\])\"”–—-] )|(?<=[.?!]['’] ))"
    rf"(?P<name>(?:(?:{'|'.join(sorted(ROLES))})\. )?(?:{_NAME} ){{0,3}}{_NAME})"
    r"(?: #?\d)?(?: ?\([^()]{0,60}\))? ?:(?=\s|$|(?-i:[A-Z][a-z]))",
    re.IGNORECASE,
)
_ABBREVIATION = re.compile(r"(?:\.\w|\b(?:mr|mrs|ms|dr|sen|rep|gov|st|vs))\. $", re.IGNORECASE)
# What starts a line: a transcriber's "[SPEAKER_00]:" or a name, with or without ">>" before it.
LEADING_LABEL = re.compile(
    rf"(?P<mark>>>+ ?)?(?:\[(?P<tag>[^\[\]]{{1,{MAX_SPEAKER_LENGTH}}})\]"
    r"|(?P<name>[^\W\da-z][\w.'’-]{0,30}(?:,? [^\sa-z:][^\s:]{0,30}){0,3})):(?: |$)"
)


@dataclass(slots=True)
class Speakers:
    """Follows who speaks, where captions name the speaker on every cue. Saved in a `Joiner`."""

    current: str | None = None
    recent: list[str] = field(default_factory=list)  # named since the last cue without a name
    on_every_cue: bool = False  # whether one of those was named twice
    last_start: datetime | None = None

    def follow(self, line: Cue) -> tuple[bool | None, str, str]:
        """Take a line. Returns whether it has a new speaker, and its words in two forms.

        The first is None if no label tells. The words are for the start of a turn, with a label
        only if cleaning will remove it, and for the middle of one.
        """
        starts_cue, self.last_start = line.start != self.last_start, line.start
        label = LEADING_LABEL.match(line.text)
        if not label or (label["name"] and label["name"].split()[0].lower() in SPEECH):
            if starts_cue:
                self.recent, self.on_every_cue = [], False
            if line.text.startswith(">>"):
                self.current = None
            return None, line.text, line.text
        name, words = label["tag"] or label["name"], line.text[label.end() :]
        self.on_every_cue |= name in self.recent
        self.recent = [*(one for one in self.recent if one != name), name][-MAX_SPEAKERS:]
        is_new, self.current = name != self.current, name
        if label["tag"]:
            return is_new, label["mark"] + words if label["mark"] else line.text, words
        if not self.on_every_cue:
            return None, line.text, line.text
        return is_new, without_name(line.text, name), words


def without_name(text: str, name: str) -> str:
    """Remove this speaker's label from the start of a text, if cleaning would leave it there."""
    label = LEADING_LABEL.match(text)
    if label and label["name"] == name and name in without_labels(text[:200], ())[: label.end()]:
        return (label["mark"] or "") + text[label.end() :]
    return text


def without_labels(text: str, keywords: Container[str]) -> str:
    """A name that ends in one of the lower-case `keywords` is a label only after ">>"."""
    return _CANDIDATE.sub(lambda found: " " if _is_label(found, keywords) else found[0], text)


def _is_label(found: re.Match[str], keywords: Container[str]) -> bool:
    text, name, is_marked = found.string, found["name"], found["mark"] is not None
    words = name.lower().replace("’", "'").replace(".", "").split()
    if not SPEECH.isdisjoint(words) or (words[-1] in keywords and not is_marked):
        return False
    if _ABBREVIATION.search(text[max(0, found.start() - 6) : found.start()]):
        return False
    speech = text[found.end() : found.end() + 20].lstrip()
    if name.isupper() and speech != speech.upper():  # capitals set it apart from the speech
        return len(words) == 1 or not speech[0].islower()
    if name[0].isupper() and not is_marked and speech[:1].islower():  # as in "Prices: up again"
        return False
    if words[0] in ROLES:
        return len(words) <= 2 + is_marked
    is_name = name.istitle() or name.isupper() or name.islower()
    return len(words) == 1 or (len(words) == 2 and is_marked and is_name)
