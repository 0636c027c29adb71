"""A study as rules for X's filtered stream, which charges for each post that they let through."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import product

from polarwatch.records import InputError
from polarwatch.study import Study

MAX_RULES = 1000
MAX_RULE_LENGTH = 1024
_GROUP_LENGTH = 499  # so that keywords, accounts, `-is:retweet` and `lang:en` fit one rule

_HANDLE = re.compile(r"\w{1,15}|\d{1,19}", re.ASCII)  # or an account's number, but not a DID


def audience_numbers(study: Study) -> list[str]:
    """The accounts that need a username, as `@` takes no number, though `from:` and `to:` do."""
    return sorted(name for name in _addressed(study) if name.isdecimal())


def rules_for(study: Study, usernames: Mapping[str, str] = {}) -> list[str]:
    """Rules that ask for the English posts which have a keyword and are on a side.

    `usernames` are those of the `audience_numbers`. Raises InputError.
    """
    sides = study.sides_in("social").values()
    authors = {name for side in sides for name in side.accounts if _HANDLE.fullmatch(name)}
    addressed = _addressed(study)
    named = {usernames.get(name, name).lower() for name in addressed}
    mentions = [f"@{name}" for name in named if _HANDLE.fullmatch(name) and not name.isdecimal()]
    audiences = _groups([*mentions, *(f"to:{name}" for name in addressed)])
    # A retweet of an audience's post is a repeat, and one of the account itself is on no side.
    scopes = [f"{group} -is:retweet" for group in audiences]
    scopes += _groups(f"from:{name}" for name in authors)
    if any("twitter" in side.sources for side in sides):
        scopes = [""]
    pairs = product(_groups(_keyword_terms(study)), scopes)
    rules = [f"{words} {scope}".strip() + " lang:en" for words, scope in pairs]
    if not rules:
        raise InputError(
            "The study puts no X post on a side. Give its social sides `audience_of` or `accounts`."
        )
    if len(rules) > MAX_RULES or max(map(len, rules)) > MAX_RULE_LENGTH:
        raise InputError(
            f"The study needs more than X's {MAX_RULES:,} rules of {MAX_RULE_LENGTH:,} characters. "
            "Watch fewer keywords or accounts."
        )
    return rules


def _addressed(study: Study) -> set[str]:
    sides = study.sides_in("social").values()
    return {name for side in sides for name in side.audience_of if _HANDLE.fullmatch(name)}


def _keyword_terms(study: Study) -> Iterator[str]:
    for name, keyword in study.watched.items():
        for spelling in (name, *keyword.spellings):
            yield '"' + re.sub(r'["\\]', " ", spelling).strip() + '"'  # so it is never an operator
            joined = spelling if keyword.as_typed else re.sub("[ '’-]", "", spelling)
            if joined.isalnum():
                yield from (f'"{joined}"', f"#{joined}")


def _groups(terms: Iterable[str]) -> list[str]:
    groups: list[str] = []
    for term in sorted(set(terms)):
        if groups and len(longer := f"{groups[-1]} OR {term}") <= _GROUP_LENGTH:
            groups[-1] = longer
        else:
            groups.append(term)
    return [f"({group})" for group in groups]
