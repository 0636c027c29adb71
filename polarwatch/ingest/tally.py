"""What a run over some input read, matched and rejected, as told on standard error."""

import sys
from array import array
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field

from polarwatch.ingest.filtering import mark_filtered
from polarwatch.ingest.matching import Matcher
from polarwatch.records import (
    REPEAT_WINDOW,
    BadRecord,
    InputError,
    Match,
    Record,
    Rejected,
    printable,
)

SHOWN_PER_FILE = 20  # rejected rows; the rest are only counted
SHOWN_REASONS = 5
SHOWN_SOURCES = 8
MAX_SOURCES = 1000  # that are counted, as a wrongly chosen column may hold millions
LEAST_MISSED_SHARE = 0.05  # of a keyword's mentions, for a form that it misses to be named


@dataclass
class Tally:
    read: int = 0
    without_text: int = 0
    sources: Counter[str] = field(default_factory=Counter)
    matched: int = 0
    mentions: int = 0
    on_no_side: int = 0
    on_both_sides: int = 0
    not_english: int = 0
    filtered: int = 0
    commercial_words: int = 0
    keywords: Counter[str] = field(default_factory=Counter)
    missed_forms: Counter[tuple[str, str]] = field(default_factory=Counter)  # by keyword and form
    rejected: Counter[str] = field(default_factory=Counter)
    _seen: "array[int]" = field(default_factory=lambda: array("q"))  # 32 bytes a mention, no text

    def match(
        self, origin: str, items: Iterable[Record | Rejected], matcher: Matcher
    ) -> Iterator[tuple[Record, Match | None]]:
        """Yield each record of one file, not yet cleaned, with its match.

        Bad rows are reported and passed over. Raises InputError if there are no others.
        """
        read, rejected = self.read, 0
        for item in mark_filtered(self._noting_commercials(items)):
            if isinstance(item, Record):
                try:
                    match = matcher.match(item)
                except BadRecord as fault:
                    item = Rejected(f"{origin}, record {item.id}", str(fault))
                else:
                    self._count(item, matcher, match)
                    yield item, match
                    continue
            self.rejected[_kind(item.reason)] += 1
            if (rejected := rejected + 1) <= SHOWN_PER_FILE:
                say(f"{item.origin}: {item.reason}")
        if rejected > SHOWN_PER_FILE:
            say(f"{origin}: {rejected - SHOWN_PER_FILE:,} more rejected.")
        if self.read == read:
            if rejected:
                raise InputError(f"{origin}: nothing in it could be read.")
            say(f"{origin}: holds no records.")

    def repeats(self) -> int:
        """How many mentions fall under the repeat rule, or belong to a record read twice."""
        if not self._seen:
            return 0
        import numpy as np

        seen = np.unique(np.frombuffer(self._seen, np.int64).reshape(-1, 4), axis=0)
        repeats, counted_words, counted_until = self.mentions, None, 0.0
        for words, time, _, count in seen:
            if words != counted_words or time > counted_until:
                repeats -= int(count)
                counted_words, counted_until = words, time + REPEAT_WINDOW.total_seconds() * 1000
        return repeats

    def summary(self) -> list[str]:
        lines = [
            f"Records: {self.read:,} read, {self.matched:,} matched, "
            f"{self.on_no_side:,} on no side, {self.on_both_sides:,} on both sides, "
            f"{self.rejected.total():,} rejected. "
            f"Mentions: {self.mentions:,}, of which {self.repeats():,} repeats."
        ]
        if self.sources:
            commonest = [f"{name} {n:,}" for name, n in self.sources.most_common(SHOWN_SOURCES)]
            more = ", and more" if len(self.sources) > SHOWN_SOURCES else ""
            lines.append(f"  From {', '.join(commonest)}{more}.")
        if 0 < self.read == self.on_no_side:
            lines.append("  None is on a side. Give `analyze` or `up` your --sides or --study.")
        if self.without_text:
            lines.append(f"  {self.without_text:,} had no text.")
        if self.not_english:
            lines.append(f"  {self.not_english:,} had a keyword but were left out as not English.")
        if self.commercial_words:
            lines.append(
                f"  {self.commercial_words:,} words were left out as commercials. "
                "--keep-commercials keeps them."
            )
        if self.filtered:
            lines.append(f"  {self.filtered:,} look chosen by keyword, so they give no rates.")
        lines += [
            f'  "{form}" ({n:,}) does not count as "{keyword}". To count it, add it to the '
            "keyword's spellings in a study."
            for (keyword, form), n in self.missed_forms.most_common()
            if n >= LEAST_MISSED_SHARE * self.keywords[keyword]
        ][:SHOWN_REASONS]
        lines += [f"  {n:,} rejected: {why}" for why, n in self.rejected.most_common(SHOWN_REASONS)]
        return lines

    def _noting_commercials(
        self, items: Iterable[Record | Rejected]
    ) -> Iterator[Record | Rejected]:
        """Pass the items on. At its end, `read_files` returns how many words it dropped."""
        if isinstance(items, Generator):
            self.commercial_words += (yield from items) or 0
        else:
            yield from items

    def _count(self, record: Record, matcher: Matcher, match: Match | None) -> None:
        sides, mentions = matcher.study.sides_of(record), match.mentions if match else ()
        self.not_english += bool(match and match.not_english)
        self.filtered += record.filtered
        self.read += 1
        self.without_text += not (record.text or record.deleted)
        source = f"{record.source} ({record.medium})"
        if source in self.sources or len(self.sources) < MAX_SOURCES:
            self.sources[source] += 1
        self.matched += bool(mentions)
        self.on_no_side += not sides
        self.on_both_sides += len(sides) > 1
        if len(sides) == 1 and not record.deleted:
            self.missed_forms.update(matcher.missed_forms(record.text))
        if not mentions:
            return
        self.keywords.update(mention.series.keyword for mention in mentions)
        self.mentions += len(mentions)
        time = round(record.time.timestamp() * 1000)
        for words, times in Counter((one.series, one.fingerprint) for one in mentions).items():
            self._seen.extend((hash(words), time, hash(record.id), times))


def _kind(reason: str) -> str:
    """A reason without the particulars that follow its colon."""
    kind = reason.partition(":")[0]
    return f"bad {kind}" if kind in Record.model_fields else kind


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)
