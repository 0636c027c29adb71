"""The news channels, under the names that people give them."""

import unicodedata
from functools import lru_cache

# The Internet Archive's codes, which are replaced by their source. Other names stay as they are.
CODES = {
    "cnn": "cnn",
    "cnnw": "cnn",
    "foxnews": "foxnews",
    "foxnewsw": "foxnews",
    "msnbc": "msnbc",
    "msnbcw": "msnbc",
    "msnow": "msnbc",  # its name since 2025
}
_NAMES = CODES | {
    "cnnus": "cnn",
    "cablenewsnetwork": "cnn",
    "foxnewschannel": "foxnews",
    "fox": "foxnews",
    "fnc": "foxnews",
}


def source_of(channel: str) -> str:
    """The source for a channel code. A final W marks the West Coast feed of the same channel."""
    code = unicodedata.normalize("NFKC", channel).strip().lower()
    return CODES.get(code, code)


@lru_cache(maxsize=1024)  # a side asks for each record
def channel_named(source: str) -> str | None:
    """The channel that a source such as "Fox News" or "MS NOW" stands for, if any."""
    return _NAMES.get("".join(filter(str.isalnum, source.casefold())))
