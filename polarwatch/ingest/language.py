"""Whether a record is in English. Other languages share words with it, as "la police" shows."""

import re
from functools import cache
from typing import Any

from polarwatch.records import ENGLISH

# The detector must name another language with this probability, and give English no more than that.
LEAST_CERTAINTY = 0.5
MOST_ENGLISH = 0.01

_TAG_OR_HANDLE = re.compile(r"[#@]\w+")


def is_english(lang: str | None, text: str) -> bool:
    """A language tag decides. Without one, text is English unless the detector is sure."""
    if lang:
        return lang == ENGLISH
    ranked = _detector().rank(_TAG_OR_HANDLE.sub(" ", text))
    return bool(ranked[0][1] < LEAST_CERTAINTY or dict(ranked)[ENGLISH] > MOST_ENGLISH)


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
