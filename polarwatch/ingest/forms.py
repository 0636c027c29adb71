"""The written forms of a phrase, as regular expressions."""

import re
from collections.abc import Iterable

_APOSTROPHES = "'’‘ʼ`´"
_HYPHEN = r"[\-‐‑–]"
_SEPARATOR = r"[\s\-‐‑–_]"
# A space, a hyphen inside a word, the place between a letter and a digit, or any one character.
_PIECE = re.compile(
    rf"(?P<space> )|(?P<hyphen>(?<=\w){_HYPHEN}(?=\w))"
    r"|(?P<digit>(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d]))"
    "|i\u0307|."
)
_LETTERS = {"i\u0307": "i\u0307?", "ß": "(?:ß|ss)"}  # "İ" in lower case, and "ß" in capitals


def fold(text: str) -> str:
    """Fold case in the same way as the patterns do."""
    return text.casefold().replace("\u0307", "").replace("ı", "i")


def phrase_pattern(phrases: Iterable[str], *, as_typed: bool = False) -> re.Pattern[str]:
    """Matches any of the lower-case phrases as whole words, in any case.

    Words run together only in a hashtag or in CamelCase, because "nowhere" is not "now here".
    A phrase that is `as_typed` keeps its spaces.
    """
    forms = []
    for phrase in sorted(phrases, key=lambda phrase: (-len(phrase), phrase)):
        space = r"\s+" if as_typed else f"{_SEPARATOR}{{1,3}}"
        forms.append(_form(phrase, space, joined=False))
        if not (as_typed and " " in phrase):
            forms.append("(?<=#)" + _form(phrase, f"{_SEPARATOR}{{0,3}}", joined=True))
            first, *rest = re.split(_SEPARATOR, re.sub(f"[{_APOSTROPHES}]", "", phrase))
            if first and rest and all(word[:1].isalpha() for word in rest):
                camel = re.escape(first[1:] + "".join(map(str.capitalize, rest)))
                forms.append(f"{re.escape(first[0])}(?-i:{camel})")
    return re.compile(rf"(?<!\w)(?:{'|'.join(forms)})(?!\w)", re.IGNORECASE)


def near_pattern(phrases: Iterable[str]) -> re.Pattern[str]:
    """Matches the phrases in the singular or plural, and with their words joined in any way."""
    forms = [
        _form(form, f"{_SEPARATOR}{{0,3}}", joined=True)
        for phrase in phrases
        for form in {
            *(phrase, f"{phrase}s", f"{phrase}es", re.sub("y$", "ies", phrase)),
            *(re.sub("(?<=..)ies$", "y", phrase), re.sub("(?<=..[^s])s$", "", phrase)),
        }
    ]
    return re.compile(rf"(?<![\w@/])(?:{'|'.join(forms)})(?!\w)", re.IGNORECASE)


def _form(phrase: str, space: str, *, joined: bool) -> str:
    """If `joined`, hyphens and apostrophes may be left out. Beside a digit a hyphen always may."""

    def pattern_of(piece: re.Match[str]) -> str:
        if piece.lastgroup == "space":
            return space
        if piece.lastgroup == "digit":
            return f"{_HYPHEN}?"
        if piece.lastgroup == "hyphen":
            before, after = phrase[piece.start() - 1], phrase[piece.end()]
            is_optional = joined or before.isdigit() != after.isdigit()
            return f"{_SEPARATOR}{{{int(not is_optional)},3}}"
        if piece[0] in _APOSTROPHES:
            return f"[{_APOSTROPHES}]" + "?" * joined
        return _LETTERS.get(piece[0]) or re.escape(piece[0])

    return _PIECE.sub(pattern_of, phrase)
