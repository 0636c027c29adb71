"""The record, as it travels in files and on Kafka topics, and the mentions found in it."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

MAX_RECORD_BYTES = 256 * 1024  # six times the longest news article in the test corpora
MAX_NAME_LENGTH = 256  # so that the names of one record fit a PostgreSQL index entry together
CLOCK_SKEW = timedelta(minutes=10)  # how far a feed's clock may run ahead of ours
EARLIEST_TIME = datetime(1900, 1, 1, tzinfo=UTC)  # anything older is a placeholder or a typo
REPEAT_WINDOW = timedelta(hours=48)  # shows are re-aired overnight and over a weekend

# Stored with each mention. Raise it in a release that gives a file other records or passages, so
# that a passage which is read again is recognized, and counts once.
READING_VERSION = 3

ALL_POSTS = "*"  # as the id of a deletion, it means every post of the deletion's account
ENGLISH = "en"
SET_ASIDE = "set aside"  # as a series' version, for mentions that a changed study no longer counts

RecordKey = tuple[str, str, str]  # medium, source and id

# Tags that name no language: ISO's, X's for posts without words, and a table's for an empty cell.
_NO_LANGUAGE = re.compile(r"und\w*|zxx|mul|mis|art|q[a-t][a-z]|unk\w*|auto|none|null|nan?")

# PostgreSQL refuses NUL, and UTF-8 has no code for the half emoji that ends a cut-off post.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

_JSON = json.JSONDecoder(strict=False)  # which `json.loads` would make anew for each message


class InputError(Exception):
    """Something that the user can put right. The message names the cause and is shown as it is."""


class BadRecord(InputError):
    """One record is unusable; its neighbours are not affected."""


def _storable(value: object) -> object:
    return _UNSTORABLE.sub(" ", value) if isinstance(value, str) else value


def _name(value: object) -> object:
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    return _UNSTORABLE.sub(" ", value).strip() if isinstance(value, str) else value


def _iso_time(value: object) -> datetime:
    """Read ISO 8601 only: a bare number could be seconds, milliseconds or a year."""
    if isinstance(value, datetime):
        return value
    try:
        return datetime.fromisoformat(str(value).strip().upper())
    except ValueError:
        raise ValueError(f"{value!r:.60} is not ISO 8601, as 2019-06-03T21:15:00Z is") from None


def _past_utc(time: datetime) -> datetime:
    time = time if time.tzinfo else time.replace(tzinfo=UTC)
    if time < EARLIEST_TIME:
        raise ValueError(f"{time.isoformat()} is before {EARLIEST_TIME.year}")
    if time > datetime.now(UTC) + CLOCK_SKEW:
        raise ValueError(f"{time.isoformat()} is in the future")
    return time.astimezone(UTC)


def _language(tags: object) -> str | None:
    """One language for a tag or a list of tags, such as `en-US`. English wins among several."""
    if tags == ENGLISH:
        return ENGLISH
    words = re.findall(r"[\w-]*", str(tags).lower()[:MAX_NAME_LENGTH])
    codes = [re.split("[^a-z]", word)[0] for word in words]
    if {ENGLISH, "eng", "english"}.intersection(codes):
        return ENGLISH
    return next((code for code in codes if code[1:] and not _NO_LANGUAGE.fullmatch(code)), None)


Text = Annotated[str, BeforeValidator(_storable)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH), BeforeValidator(_name)]
Label = Annotated[Name, AfterValidator(lambda name: unicodedata.normalize("NFKC", name).lower())]
Time = Annotated[datetime, BeforeValidator(_iso_time), AfterValidator(_past_utc)]


class Wire(BaseModel):
    """What travels as one JSON object."""

    model_config = ConfigDict(frozen=True)

    @classmethod
    def from_fields(cls, fields: object) -> Self:
        """Validate a decoded object. Raises BadRecord."""
        if not isinstance(fields, dict):
            raise BadRecord("not a JSON object")
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise BadRecord(explain(error)) from None

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode()


class Record(Wire):
    """One caption turn, post or paragraph. `medium`, `source` and `id` together identify it."""

    id: Name
    time: Time
    medium: Label
    source: Label
    text: Text
    show: Name | None = None
    account: Name | None = None
    url: Text | None = None
    reply_to: Name | None = None  # the account replied to
    mentions: tuple[Name, ...] = ()  # the accounts named
    account_numbers: tuple[tuple[Name, Name], ...] = ()  # of those above: username, then number
    lang: Annotated[str | None, BeforeValidator(_language)] = None
    deleted: bool = False
    is_edit: bool = False  # it replaces the earlier versions of its post
    filtered: bool = False  # it was chosen for its words, so it says nothing about rates
    import_id: Name | None = None  # the run of `ingest` that sent it

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        given = {
            name: value
            for name, value in fields.items()
            if value is not None and (value != "" or name == "text")
        }
        if "langs" in given:
            given.setdefault("lang", given["langs"])
        if given.get("deleted") is True:  # a deletion has to say only which record it means
            return {"text": "", "time": datetime.now(UTC)} | given
        return given

    @classmethod
    def decode(cls, message: bytes) -> Self:
        """Read one Kafka message. Raises BadRecord."""
        return cls.from_fields(decode_json(message))

    @property
    def key(self) -> RecordKey:
        return self.medium, self.source, self.id

    @property
    def unit(self) -> str:
        """The group of records that this one is not independent of."""
        if self.show:
            return f"show:{self.source}:{self.show.casefold()}:{self.time:%Y-%m-%d}"
        if self.account:
            return f"account:{self.source}:{self.account.casefold().removeprefix('@')}"
        if self.url:
            return f"url:{self.url}"
        return f"hour:{self.time:%Y-%m-%dT%H}"


def decode_json(message: bytes) -> object:
    """Parse one message, within the limits on size and nesting. Raises BadRecord."""
    if len(message) > MAX_RECORD_BYTES:
        raise BadRecord(f"too large: {len(message):,} bytes, and the limit is {MAX_RECORD_BYTES:,}")
    try:
        return _JSON.decode(message.decode(json.detect_encoding(message), "surrogatepass"))
    except ValueError as error:
        raise BadRecord(f"not JSON: {error}") from None
    except RecursionError:
        raise BadRecord("nested too deeply") from None


def printable(text: str) -> str:
    """The text with no control character for a terminal to obey, or PostgreSQL to refuse."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def explain(error: ValidationError) -> str:
    """Say on one line which fields are wrong, and why."""
    faults = []
    for fault in error.errors():
        field = ".".join(map(str, fault["loc"]))
        reason = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            faults.append(f"no {field}")
        else:
            faults.append(f"{field}: {reason}" if field else reason)
    return "; ".join(faults)


@dataclass(frozen=True, slots=True)
class Rejected:
    """A piece of input that gave no record."""

    origin: str  # "posts.csv, line 14", or a Kafka topic, partition and offset
    reason: str
    content: bytes = b""


@dataclass(frozen=True, slots=True, order=True)
class Series:
    """One side's use of one keyword in one medium, under one version of their definitions."""

    keyword: str
    medium: str
    side: str
    version: str


@dataclass(frozen=True, slots=True)
class Passage:
    """The text around one occurrence of a keyword, which is `text[start:end]`."""

    text: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Mention:
    """One occurrence of a keyword in a record that is on a side."""

    record: Record
    series: Series
    ordinal: int  # among the record's mentions of this keyword
    passage: Passage  # in the author's words
    fingerprint: int  # of the words around the keyword; equal in repeats
    respelled: Passage | None = None  # with the keyword's own spelling, where the passage differs
    reading_version: int = READING_VERSION

    @property
    def model_input(self) -> Passage:
        """What the models read, so that a side's habit of spelling cannot pass for meaning."""
        return self.respelled or self.passage

    def with_id(self, record_id: str) -> Self:
        return replace(self, record=self.record.model_copy(update={"id": record_id}))

    @property
    def key(self) -> tuple[RecordKey, Series]:
        """What the ledger holds: a record counts toward a series once, with all its mentions."""
        return self.record.key, self.series


@dataclass(frozen=True, slots=True)
class Match:
    """A record that fits a side, and what a study finds in it."""

    record: Record  # with its text as the archive keeps it
    side: str | None  # None if it fits several
    words: int  # 0 if it is not in English
    mentions: Sequence[Mention]
    not_english: int = 0  # the mentions that were left out for the record's language


@dataclass(frozen=True, slots=True)
class Span:
    """A character or topic at `[start:end]` of a text, and the author's regard for it."""

    start: int
    end: int
    text: str
    kind: Literal["character", "topic"]
    oppose_advocate: float  # each score is in [-1, 1]
    harmful_helpful: float | None  # None for a topic: these two are trained on characters only
    victimized_aided: float | None
