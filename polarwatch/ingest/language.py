"""Whether a record is in English. Other languages share words with it, as "la police" shows."""

import re
from functools import cache
from typing import Any

from polarwatch.records import ENGLISH

# Text is not English only if the detector's probabilities pass both limits.
MIN_OTHER_PROBABILITY = 0.5
MAX_ENGLISH_PROBABILITY = 0.01
SAMPLE_LENGTH = 2000  # characters

_TAG_OR_HANDLE = re.compile(r"[#@]\w+")
# Two of these settle it, which spares most English text the detector's half millisecond.
_ENGLISH_WORD = re.compile(
    r"\b(?:the|and|that|this|with|have|are|you|they|for|from|about|our|your|their|his|she|who|what"
    r"|when|why|how|not|its|been|would|should|must|need|just|more|today|thank|thanks|people|to|of)\b"
)


def is_english(lang: str | None, text: str) -> bool:
    """A language tag decides. Without one, text is English unless the detector is sure."""
    if lang:
        return lang == ENGLISH
    text = text[:SAMPLE_LENGTH]
    if len(set(_ENGLISH_WORD.findall(text.lower()))) >= 2:
        return True
    ranked = _detector().rank(_TAG_OR_HANDLE.sub(" ", text))
    return bool(
        ranked[0][1] < MIN_OTHER_PROBABILITY or dict(ranked)[ENGLISH] > MAX_ENGLISH_PROBABILITY
    )


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
