"""Find a study's keywords in records."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache

from polarwatch.ingest.cleaning import clean, may_join
from polarwatch.records import BadRecord, Mention, Passage, Record
from polarwatch.study import Keyword, Study, handle

PASSAGE_REACH = 600  # characters kept on each side of a mention; more than the encoder reads
FINGERPRINT_REACH = 5  # words on each side: a run of a dozen equal words is no coincidence
CLOSING_REACH = 7  # words before a keyword that ends a sentence, when none after it count
MAX_MENTIONS = 250  # of one keyword in one record; each costs a pass of the encoder

_WORD = re.compile(r"\w+")
_SENTENCE_END = re.compile(r"\W*(?:[.?!]|$)")
_HANDLE = re.compile(r"(?<!\w)\.?@(\w+(?:[.-]\w+)*)")


class Matcher:
    """Turns records into mentions. With `raw`, text is matched and embedded exactly as given."""

    def __init__(self, study: Study, *, raw: bool = False) -> None:
        self.study = study
        self._raw = raw
        self._series = lru_cache(maxsize=4096)(study.series)
        self._finders = [_Finder(name, keyword, raw) for name, keyword in study.watched.items()]
        self._stems = {stem.casefold() for finder in self._finders for stem in finder.stems}
        self._last_words = {
            spelling.split()[-1] for finder in self._finders for spelling in finder.spellings
        }

    def mentions(self, record: Record) -> list[Mention]:
        """Every mention in the record; none if it is deleted, or on no side, or on several.

        Raises BadRecord if there are too many.
        """
        if record.deleted or not self.may_match(record.text):
            return []
        if len(sides := self.study.sides_of(record)) != 1:
            return []
        record = record if self._raw else self.clean(record)
        lowered = record.text.lower()
        return [
            Mention(
                record,
                self._series(finder.name, record.medium, sides[0]),
                ordinal,
                passage,
                _fingerprint(passage),
            )
            for finder in self._finders
            if any(stem in lowered for stem in finder.stems)
            for ordinal, passage in enumerate(finder.passages(record.text))
        ]

    def may_match(self, text: str) -> bool:
        """A glance that spares most text its cleaning. It is never false where that would match."""
        folded = text.casefold()
        return any(stem in folded for stem in self._stems) or may_join(text)

    def clean(self, record: Record) -> Record:
        """Clean the text, and drop the handles that would by themselves tell the sides apart."""
        record = clean(record, spare=self._last_words)
        if "@" not in record.text:
            return record
        sides = self.study.sides_in(record.medium).values()
        telling = {account for side in sides for account in side.audience_of}
        telling.add(handle(record.reply_to or ""))  # private, and stored nowhere else
        text = _HANDLE.sub(lambda at: "" if handle(at[1]) in telling else at[0], record.text)
        return record.model_copy(update={"text": " ".join(text.split())})


class _Finder:
    """Finds one keyword. Other keywords never change its passages, so a study can grow."""

    def __init__(self, name: str, keyword: Keyword, raw: bool) -> None:
        self.spellings = spellings = {name, *keyword.spellings}
        self.name = name
        self.stems = {_WORD.findall(spelling)[0] for spelling in spellings}
        self._raw = raw
        # "@police" is an account, not a use of the word.
        self._pattern = _pattern(spellings, keyword.as_typed, not_after=r"\w" if raw else r"\w@")
        self._exclusions = keyword.exclusions and _pattern(keyword.exclusions, False, r"\w")

    def passages(self, text: str) -> Iterator[Passage]:
        spans = self._spans(text)
        if len(spans) > MAX_MENTIONS:
            raise BadRecord(
                f"too many mentions: {len(spans):,} of {self.name!r}, and the limit is "
                f"{MAX_MENTIONS}. Split the text into several records."
            )
        if not self._raw:
            text, spans = self._respell(text, spans)
        for start, end in spans:
            left = max(start - PASSAGE_REACH, 0)
            left = left and (text.find(" ", left, start) + 1 or left)
            right = end + PASSAGE_REACH
            if right < len(text) and (space := text.rfind(" ", end, right)) > 0:
                right = space
            yield Passage(text[left:right], start - left, end - left)

    def _spans(self, text: str) -> list[tuple[int, int]]:
        spans = [match.span() for match in self._pattern.finditer(text)]
        if not (spans and self._exclusions):
            return spans
        excluded = [(0, 0), *(match.span() for match in self._exclusions.finditer(text))]
        return [
            (start, end)
            for start, end in spans
            if excluded[bisect_right(excluded, (start, len(text))) - 1][1] < end
        ]

    def _respell(
        self, text: str, spans: list[tuple[int, int]]
    ) -> tuple[str, list[tuple[int, int]]]:
        """Write each occurrence as the keyword itself: other word pieces read as other meaning."""
        pieces, moved, copied, length = [], [], 0, 0
        for start, end in spans:
            before = text[copied:start]
            if before.endswith("#"):  # in "#BLM#police" it is all that parts two words
                before = before[:-1] + (" " if text[start - 2 : start - 1].isalnum() else "")
            word = text[start:end] if text[start:end].lower() == self.name else self.name
            pieces += [before, word]
            length += len(before) + len(word)
            moved.append((length - len(word), length))
            copied = end
        return "".join(pieces) + text[copied:], moved


def _pattern(phrases: Iterable[str], as_typed: bool, not_after: str) -> re.Pattern[str]:
    gap = r"\s+" if as_typed else r"[\s\-‐‑–_]{0,3}"
    longest_first = sorted(phrases, key=lambda phrase: (-len(phrase), phrase))
    choices = "|".join(gap.join(map(re.escape, phrase.split())) for phrase in longest_first)
    return re.compile(rf"(?<![{not_after}])(?:{choices})(?!\w)", re.IGNORECASE)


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
