"""Find a study's keywords in records."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator, Set
from dataclasses import replace
from functools import lru_cache

from polarwatch.ingest.cleaning import plain_text, spoken_words
from polarwatch.ingest.forms import fold, near_pattern, phrase_pattern
from polarwatch.ingest.language import is_english
from polarwatch.records import BadRecord, Match, Mention, Passage, Record
from polarwatch.study import Keyword, Study, handle

PASSAGE_REACH = 600  # characters kept on each side of a mention; more than the encoder reads
FINGERPRINT_REACH = 5  # words on each side: a run of a dozen equal words is no coincidence
CLOSING_REACH = 7  # words before a keyword that ends a sentence, when none after it count
MAX_MENTIONS = 250  # of one keyword in one record; each costs a pass of the encoder
CASE_REACH = 40  # characters on each side that show whether a text is all in capitals

_WORD = re.compile(r"\w+")
_STEM = re.compile(r"[^\W\d_]+|\d+")
_SENTENCE_END = re.compile(r"\W*(?:[.?!]|$)")
_HANDLE = re.compile(r"(?<!\w)\.?@(\w+(?:[.-]\w+)*)")
_LEADING_HANDLES = re.compile(rf"(?:{_HANDLE.pattern} ?)*")
_SPACES = re.compile("  +")

Bounds = tuple[int, int]


class Matcher:
    """Turns records into mentions. With `raw`, text is matched and embedded exactly as given."""

    def __init__(self, study: Study, *, raw: bool = False) -> None:
        self.study = study
        self._raw = raw
        self._series = lru_cache(maxsize=4096)(study.series)
        self._finders = [_Finder(name, keyword, raw) for name, keyword in study.watched.items()]
        self._stems = {stem for finder in self._finders for stem in finder.stems}
        self._last_words = {word for finder in self._finders for word in finder.last_words}
        self._audiences = lru_cache(maxsize=64)(study.audiences)

    def match(self, record: Record) -> Match | None:
        """None if the record is deleted or on no side. Raises BadRecord for too many mentions."""
        if record.deleted or not (sides := self.study.sides_of(record)):
            return None
        side, text, in_english = sides[0] if len(sides) == 1 else None, record.text, True
        if not self._raw:
            plain = plain_text(record)
            text, record = spoken_words(plain, record.medium), self._archived(record, plain)
            in_english = is_english(record.lang, text)
        mentions = self.find(record, side) if side else []
        if not in_english:
            return Match(record, side, 0, [], not_english=len(mentions))
        return Match(record, side, len(text.split()), mentions)

    def mentions(self, record: Record) -> list[Mention]:
        """The mentions that count: none unless the record is in English, and on just one side."""
        return list(match.mentions) if (match := self.match(record)) else []

    def find(
        self, archived: Record, side: str, keywords: Container[str] | None = None
    ) -> list[Mention]:
        """The mentions, of these keywords or of all, in a record as the archive keeps it."""
        folded = fold(archived.text)
        stems = {stem for stem in self._stems if stem in folded}
        finders = [
            finder
            for finder in self._finders
            if stems & finder.stems and (keywords is None or finder.name in keywords)
        ]
        if not finders:
            return []
        record = archived if self._raw else self._finish_cleaning(archived)
        handles = self._side_handles(archived)
        return [
            Mention(
                record,
                self._series(finder.name, record.medium, side),
                ordinal,
                passage,
                _fingerprint(respelled),
                None if respelled == passage else respelled,
            )
            for finder in finders
            for text in [archived.text if self._raw else self._quoted(archived, finder.last_words)]
            for ordinal, (passage, respelled) in enumerate(finder.passages(text, handles))
        ]

    def missed_forms(self, text: str) -> Iterator[tuple[str, str]]:
        """Each keyword with a near form in the text, such as a plural, that the study lacks."""
        folded = fold(text)
        for finder in self._finders:
            if any(stem[:-3] in folded for stem in finder.stems):
                for near in finder.near.finditer(text):
                    if not any(one.pattern.match(text, near.start()) for one in self._finders):
                        yield finder.name, " ".join(near[0].lower().split())

    def clean(self, record: Record) -> Record:
        """Clean the text, and drop the handles that would by themselves tell the sides apart."""
        return self._finish_cleaning(self._archived(record, plain_text(record)))

    def with_clean_records(self, stored: Iterable[Mention]) -> list[Mention]:
        """Stored mentions come with the archive's text, but the regard model reads it cleaned."""
        return [replace(one, record=self._finish_cleaning(one.record)) for one in stored]

    def _finish_cleaning(self, archived: Record) -> Record:
        text = _for_models(self._quoted(archived, self._last_words), self._side_handles(archived))
        return archived.model_copy(update={"text": text.strip()})

    def _archived(self, record: Record, plain: str) -> Record:
        """The account replied to may be private, so the text only shows where its name stood."""
        if record.reply_to and "@" in plain:
            plain = _masked(plain, {handle(record.reply_to)} - self._side_handles(record))
        return record.model_copy(update={"text": plain})

    def _quoted(self, archived: Record, spare: Container[str]) -> str:
        """The text for quoting, which keeps a side's handle where it is a word of the sentence."""
        text = spoken_words(archived.text, archived.medium, spare)
        if "@" not in text:
            return text
        public = self._side_handles(archived)
        return _masked(text, {handle(archived.reply_to or "")} - public, leading=public)

    def _side_handles(self, record: Record) -> frozenset[str]:
        listed = self._audiences(record.medium)
        usernames = {handle(name) for name, number in record.account_numbers if number in listed}
        return listed | usernames if usernames - listed else listed


class _Finder:
    """Finds one keyword. Other keywords never change its passages, so a study can grow."""

    def __init__(self, name: str, keyword: Keyword, raw: bool) -> None:
        spellings = {name, *keyword.spellings}
        self.name = name
        self.stems = {_STEM.findall(fold(spelling))[0] for spelling in spellings}
        self.last_words = {spelling.split()[-1] for spelling in spellings}
        self.pattern = phrase_pattern(spellings, as_typed=keyword.as_typed)
        self.near = near_pattern(spellings)
        self._raw = raw
        self._exclusions = keyword.exclusions and phrase_pattern(keyword.exclusions)
        self._cases = {_letters(form) for form in keyword.exact_case}

    def passages(self, text: str, handles: Container[str]) -> Iterator[tuple[Passage, Passage]]:
        """Each mention in the author's words, and as the models read it, without `handles`."""
        spans = self._spans(text)
        if len(spans) > MAX_MENTIONS:
            raise BadRecord(
                f"too many mentions: {len(spans):,} of {self.name!r}, and the limit is "
                f"{MAX_MENTIONS}. Split the text into several records."
            )
        respelled, moved = (text, spans) if self._raw else self._respell(text, spans, handles)
        for span, moved_span in zip(spans, moved, strict=True):
            yield _passage(text, *span), _passage(respelled, *moved_span)

    def _spans(self, text: str) -> list[Bounds]:
        spans = [found.span() for found in self.pattern.finditer(text) if self._has_case(found)]
        if spans and self._exclusions:
            spans = _outside(spans, self._exclusions, text)
        if spans and "@" in text and not self._raw:  # "@police" is an account, not the word
            spans = _outside(spans, _HANDLE, text)
        return spans

    def _has_case(self, found: re.Match[str]) -> bool:
        """Text that is all in capitals, as captions often are, cannot show a word's case."""
        if not self._cases or _letters(found[0]) in self._cases:
            return True
        start, end = found.span()
        before, after = found.string[max(0, start - CASE_REACH) : start], found.string[end:]
        return found[0].isupper() and (before + after[:CASE_REACH]).isupper()

    def _respell(
        self, text: str, spans: list[Bounds], handles: Container[str]
    ) -> tuple[str, list[Bounds]]:
        """Write each occurrence as the keyword itself: other word pieces read as other meaning."""
        respelled, moved, copied = "", [], 0
        for start, end in spans:
            before = text[copied:start]
            if before.endswith("#"):  # in "#BLM#police" it is all that parts two words
                before = before[:-1] + (" " if text[start - 2 : start - 1].isalnum() else "")
            respelled = (respelled + _for_models(before, handles)).lstrip()
            word = text[start:end] if text[start:end].lower() == self.name else self.name
            moved.append((len(respelled), len(respelled) + len(word)))
            respelled, copied = respelled + word, end
        return (respelled + _for_models(text[copied:], handles)).rstrip(), moved


def handles_in(text: str) -> list[str]:
    return [handle(name) for name in _HANDLE.findall(text)]


def _masked(text: str, private: Set[str], leading: Set[str] = frozenset()) -> str:
    """Put "@…" for `private` handles. Among those that open the text, drop them and `leading`."""
    start = _LEADING_HANDLES.match(text).end()  # type: ignore[union-attr]
    dropped = {name for name in handles_in(text[:start]) if name in private or name in leading}
    opening = _without_handles(text[:start], dropped)
    return (opening + _without_handles(text[start:], private, "@…")).strip()


def _without_handles(text: str, handles: Container[str], stand_in: str = "") -> str:
    text = _HANDLE.sub(lambda at: stand_in if handle(at[1]) in handles else at[0], text)
    return _SPACES.sub(" ", text)


def _for_models(text: str, handles: Container[str]) -> str:
    return _without_handles(text.replace("@…", ""), handles) if "@" in text else text


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _outside(spans: list[Bounds], pattern: re.Pattern[str], text: str) -> list[Bounds]:
    """The spans that lie within no match of the pattern."""
    excluded = [(0, 0), *(match.span() for match in pattern.finditer(text))]
    return [
        (start, end)
        for start, end in spans
        if excluded[bisect_right(excluded, (start, len(text))) - 1][1] < end
    ]


def _passage(text: str, start: int, end: int) -> Passage:
    left = max(start - PASSAGE_REACH, 0)
    left = left and (text.find(" ", left, start) + 1 or left)
    right = end + PASSAGE_REACH
    if right < len(text) and (space := text.rfind(" ", end, right)) > 0:
        right = space
    return Passage(text[left:right], start - left, end - left)


def _fingerprint(passage: Passage) -> int:
    """A signed 64-bit hash of the words around the keyword, without case.

    A commercial or a clip that ends with the keyword is followed by other words each time.
    """
    before = _WORD.findall(passage.text[: passage.start].casefold())
    after = _WORD.findall(passage.text[passage.end :].casefold())
    if len(before) >= CLOSING_REACH and _SENTENCE_END.match(passage.text, passage.end):
        words = [*before[-CLOSING_REACH:], "|"]
    else:
        words = [*before[-FINGERPRINT_REACH:], "|", *after[:FINGERPRINT_REACH]]
    digest = hashlib.blake2b(" ".join(words).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
