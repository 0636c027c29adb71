"""The news channels, under the names that people give them."""

from functools import lru_cache

_NAMES = {
    "cnn": "cnn cnnw cnnus cablenewsnetwork",
    "foxnews": "foxnews foxnewsw foxnewschannel fox fnc",
    "msnbc": "msnbc msnbcw msnow",
}
_CHANNELS = {name: channel for channel, names in _NAMES.items() for name in names.split()}


@lru_cache(maxsize=1024)  # a side asks for each record
def channel_named(source: str) -> str | None:
    """The channel that a source such as "Fox News" or "MS NOW" stands for, if any."""
    return _CHANNELS.get("".join(filter(str.isalnum, source.casefold())))
