"""The English words that are no subject, from `lexicon.toml`."""

import re
import tomllib
from importlib.resources import files

_LISTS = tomllib.loads((files(__package__) / "lexicon.toml").read_text(encoding="utf-8"))
_ENDINGS = {"verbs": ("s", "ed", "ing"), "adjectives": ("ly",), "nouns": ("s",), "other_forms": ()}


def _spellings(word: str, ending: str) -> set[str]:
    """Every way in which English may join the two. The wrong ones are no words, and do no harm."""
    if ending == "s":
        return {word + "s", re.sub("(?<=[hsx])$", "e", word) + "s", re.sub("y$", "ie", word) + "s"}
    stems = word, word.removesuffix("e"), re.sub("y$", "i", word), word + word[-1]
    return {stem + ending for stem in stems}


FUNCTION_WORDS = frozenset(word for words in _LISTS["function"].values() for word in words.split())
_GENERAL_WORDS = frozenset(
    form
    for kind, words in _LISTS["general"].items()
    for word in words.split()
    for form in {word}.union(*(_spellings(word, ending) for ending in _ENDINGS[kind]))
)


def is_general(term: str) -> bool:
    """Whether it fits any subject, as "important" and "town hall" do."""
    return all(word in _GENERAL_WORDS or word in FUNCTION_WORDS for word in term.split())
