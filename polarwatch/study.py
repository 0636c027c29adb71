"""The study: which keywords to watch, and how a record comes to be on a side."""

import hashlib
import json
import tomllib
import unicodedata
from collections.abc import Sequence
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from polarwatch.channels import channel_named
from polarwatch.listed_feeds import MAX_FEEDS, WITH_ADDRESSES, ListedFeed
from polarwatch.records import InputError, Label, Record, Series, explain

ANY_MEDIUM = "*"
SOCIAL = "social"
SPEECH = "speech"  # transcribed by polarwatch, and so never compared with captions
MAX_STUDY_BYTES = 16 * 2**20  # some 500,000 accounts


def _phrase(text: str) -> str:
    if not any(character.isalnum() for character in text):
        raise ValueError(f"{text!r} has no letter or digit")
    return " ".join("".join(c for c in text if unicodedata.category(c) != "Cf").split())


def handle(account: str) -> str:
    """The spelling in which accounts are compared."""
    return account.removeprefix("@").casefold()


def aliases(record: Record, *accounts: str | None) -> set[str]:
    """These accounts by username and by number, as far as the record gives both."""
    given = {handle(account) for account in accounts if account}
    if not record.account_numbers:
        return given
    pairs = ({handle(username), number} for username, number in record.account_numbers)
    return given.union(*(pair for pair in pairs if pair & given))


def is_personal(record: Record) -> bool:
    """Whether a person may have posted it, rather than an outlet. See `Study.is_private`."""
    return bool(record.account or record.reply_to or record.mentions or record.medium == SOCIAL)


def precedence(record: Record) -> str:
    """What orders records of the same time. A person's id may not be stored, nor tell the order."""
    if not is_personal(record):
        return record.id
    return hashlib.blake2b(record.id.encode(), digest_size=4).hexdigest()


Phrase = Annotated[Label, AfterValidator(_phrase)]
Handle = Annotated[Label, AfterValidator(handle)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Keyword(_Section):
    spellings: frozenset[Phrase] = frozenset()  # besides the keyword itself
    exclusions: frozenset[Phrase] = frozenset()  # phrases inside which it does not count
    as_typed: bool = False  # if set, neither hyphenated nor run-together hashtag forms match
    # If any, the only cases in which it matches. `true` in a study file means those written there.
    exact_case: frozenset[str] = Field(frozenset(), exclude_if=lambda forms: not forms)


class Side(_Section):
    """A record fits the side if it meets any one of these rules."""

    sources: frozenset[Label] = frozenset()
    accounts: frozenset[Handle] = frozenset()
    audience_of: frozenset[Handle] = frozenset()  # replies to, or mentions, one of these accounts

    @model_validator(mode="after")
    def _has_a_rule(self) -> Self:
        if not (self.sources or self.accounts or self.audience_of):
            raise ValueError("a side needs sources, accounts or audience_of")
        return self

    def fits(self, record: Record) -> bool:
        if record.source in self.sources or (
            self.accounts and self.accounts & aliases(record, record.account)
        ):
            return True
        return bool(self.audience_of & aliases(record, record.reply_to, *record.mentions))

    def has_source(self, source: str) -> bool:
        """Whether the side lists this source, or the same channel under another name."""
        channel = channel_named(source)
        return channel in map(channel_named, self.sources) if channel else source in self.sources


class Public(_Section):
    """Whose posts keep their account, id and link, besides the accounts that the sides list."""

    accounts: frozenset[Handle] = frozenset()
    sources: frozenset[Label] = frozenset()


class Study(_Section):
    synthetic: bool = False
    topics: Annotated[dict[Label, tuple[Phrase, ...]], Field(min_length=1)]
    keywords: dict[Phrase, Keyword] = {}
    sides: Annotated[
        dict[Label, Annotated[dict[Label, Side], Field(min_length=2)]], Field(min_length=1)
    ]
    public: Public = Public()
    # What `up` follows. No series depends on it, and a study without it keeps its digest.
    feeds: tuple[ListedFeed, ...] = Field((), max_length=MAX_FEEDS, exclude_if=lambda its: not its)

    @field_validator("keywords", mode="before")
    @classmethod
    def _keep_exact_case(cls, keywords: Any) -> Any:
        """Names and spellings are about to be put in lower case."""
        if not isinstance(keywords, dict):
            return keywords
        return {name: _with_case(name, keyword) for name, keyword in keywords.items()}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if empty := [topic for topic, keywords in self.topics.items() if not keywords]:
            raise ValueError(f"the topic {empty[0]!r} has no keywords")
        if strays := self.keywords.keys() - self.watched.keys():
            raise ValueError(f"the keyword {min(strays)!r} is in no topic")
        for name, keyword in self.keywords.items():
            cased = {_phrase(form).lower() for form in keyword.exact_case}
            if cased and (lacking := {name, *keyword.spellings} - cased):
                raise ValueError(f"add {min(lacking)!r}, in its case, to exact_case of {name!r}")
        names = [feed.name for feed in self.feeds]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the feed {twice[0]} is listed twice")
        if self.synthetic and self.feeds:
            raise ValueError("a synthetic study cannot list real feeds")
        return self

    @property
    def watched(self) -> dict[str, Keyword]:
        """Every keyword of every topic, with its definition."""
        names = (name for keywords in self.topics.values() for name in keywords)
        return {name: self.keywords.get(name, Keyword()) for name in names}

    def sides_in(self, medium: str) -> dict[str, Side]:
        """Speech that the study gives no sides has those of broadcast: the same channels speak."""
        otherwise = self.sides.get("broadcast", {}) if medium == SPEECH else {}
        return self.sides.get(medium) or self.sides.get(ANY_MEDIUM, otherwise)

    def sides_of(self, record: Record) -> list[str]:
        """The sides that a record fits. It is on a side only if it fits exactly one.

        A channel's other names count only if no side fits otherwise, so that a study can compare
        `fox`, the broadcast network, with `foxnews`.
        """
        sides = self.sides_in(record.medium).items()
        fitting = [name for name, side in sides if side.fits(record)]
        return fitting or [name for name, side in sides if side.has_source(record.source)]

    def has_source(self, medium: str, source: str) -> bool:
        """Whether a side of the medium takes all that this source says."""
        return any(side.has_source(source) for side in self.sides_in(medium).values())

    def audiences(self, medium: str) -> frozenset[str]:
        """The accounts whose audiences are sides."""
        return frozenset().union(*(side.audience_of for side in self.sides_in(medium).values()))

    def is_private(self, record: Record) -> bool:
        if not is_personal(record) or record.source in self.public.sources:
            return False
        author, sides = aliases(record, record.account), self.sides_in(record.medium).values()
        listed = any(author & side.accounts or author & side.audience_of for side in sides)
        return not (listed or author & self.public.accounts)

    def series(self, keyword: str, medium: str, side: str) -> Series:
        """Name a series. Its version changes with the keyword's spellings or the side's rules."""
        parts = self.watched[keyword], self.sides_in(medium)[side]
        definition = [part.model_dump(exclude_defaults=True) for part in parts]
        digest = hashlib.sha256(json.dumps(definition, default=sorted, sort_keys=True).encode())
        return Series(keyword, medium, side, digest.hexdigest()[:12])

    def keyword_named(self, typed: str) -> str | None:
        """The keyword that has this name, or else this spelling. Raises InputError."""
        name, watched = keyword_name(typed), self.watched
        spelt = (keyword for keyword, its in watched.items() if name in its.spellings)
        return name if name in watched else next(spelt, None)

    def watching(self, keyword: str) -> "Study":
        """With one more keyword, as typed, in a topic of its name. Raises InputError."""
        fields, name = self.to_dict(), keyword_name(keyword)
        if name not in self.watched:
            fields["topics"].setdefault(name, []).append(name)
            fields.setdefault("keywords", {})[name] = {"as_typed": True}
        return Study.model_validate(fields)

    def to_dict(self) -> dict[str, Any]:
        """As a study file would have it. The addresses of its feeds may be secret."""
        fields = self.model_dump(exclude_defaults=True, context=WITH_ADDRESSES)
        return dict(json.loads(json.dumps(fields, default=sorted)))


def keyword_name(typed: str) -> str:
    """As a study would name it. Raises InputError."""
    [name] = load_study(keywords=typed).watched
    return name


def _with_case(name: str, keyword: Any) -> Any:
    if not isinstance(keyword, dict) or not isinstance(keyword.get("exact_case"), bool):
        return keyword
    spellings = keyword.get("spellings")
    written = [name, *spellings] if isinstance(spellings, list) else [name]
    return keyword | {"exact_case": written if keyword["exact_case"] else []}


def load_study(
    path: str | PathLike[str] | None = None,
    *,
    keywords: str | Sequence[str] = (),
    sides: str | Sequence[str] = (),
    default: Study | None = None,
) -> Study:
    """Read a study file, or else take `default` or the built-in study.

    `keywords` and `sides` replace their parts of it.
    As on the command line, one string is one keyword, or the sides with commas between.
    """
    file = Path(path) if path else files("polarwatch") / "study.toml"
    keywords = [keywords] if isinstance(keywords, str) else list(keywords)
    sides = sides.split(",") if isinstance(sides, str) else list(sides)
    origin = "--keyword or --sides" if keywords or sides else str(file)
    try:
        with file.open("rb") as opened:
            content = opened.read(MAX_STUDY_BYTES + 1)
        if len(content) > MAX_STUDY_BYTES:
            raise ValueError(f"over {MAX_STUDY_BYTES // 2**20} MiB")
        fields = tomllib.loads(content.decode("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read the study {file}: {error}") from None
    if default and not path:
        fields = default.to_dict()
    if keywords:
        fields["topics"] = {keyword: [keyword] for keyword in keywords}
        fields["keywords"] = {keyword: {"as_typed": True} for keyword in keywords}
    if sides:
        fields["sides"] = {ANY_MEDIUM: {side: {"sources": [side]} for side in sides}}
    try:
        return Study.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{origin}: {explain(error)}") from None
