"""A study as rules for X's filtered stream, which charges for each post that they let through."""

import re
from collections.abc import Iterable, Iterator
from itertools import product

from polarwatch.records import InputError
from polarwatch.study import Study

MAX_RULES = 1000
MAX_RULE_LENGTH = 1024
_GROUP_LENGTH = 500  # so that keywords, accounts and `-is:retweet` fit one rule

_HANDLE = re.compile(r"\w{1,15}|\d{1,19}", re.ASCII)  # or an account's number, but not a DID


def rules_for(study: Study) -> list[str]:
    """Rules that ask for the posts which have a keyword and are on a side. Raises InputError."""
    sides = study.sides_in("social").values()
    authors = {name for side in sides for name in side.accounts if _HANDLE.fullmatch(name)}
    addressed = {name for side in sides for name in side.audience_of if _HANDLE.fullmatch(name)}
    audiences = _groups(term for name in addressed for term in (f"to:{name}", f"@{name}"))
    # A retweet of an audience's post is a repeat, and one of the account itself is on no side.
    scopes = [f"{group} -is:retweet" for group in audiences]
    scopes += _groups(f"from:{name}" for name in authors)
    if any("twitter" in side.sources for side in sides):
        scopes = [""]
    rules = [" ".join(parts).strip() for parts in product(_groups(_keyword_terms(study)), scopes)]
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


def _keyword_terms(study: Study) -> Iterator[str]:
    for name, keyword in study.watched.items():
        for spelling in (name, *keyword.spellings):
            yield '"' + re.sub(r'["\\]', " ", spelling).strip() + '"'  # so it is never an operator
            joined = spelling if keyword.as_typed else spelling.replace(" ", "")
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
