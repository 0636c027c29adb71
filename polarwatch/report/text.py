"""Keeps a name or a word from disturbing the text around it."""

import re
import unicodedata
from itertools import groupby

MAX_MARKS = 3  # on one letter; no script needs more

# Control characters, those that turn the direction of what follows, and those that XML refuses.
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def tame(text: str) -> str:
    """Without control characters and piles of accents. A quote is left whole, in a box."""
    if (text := _CONTROLS.sub("", text)).isascii():
        return text
    runs = groupby(text, lambda character: unicodedata.category(character) in ("Mn", "Me"))
    return "".join("".join(run)[: MAX_MARKS if are_marks else None] for are_marks, run in runs)
