"""A page of the passages behind a number, for both sides."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from heapq import merge
from itertools import islice, product
from typing import Any

import numpy as np

from polarwatch.analysis.clustering import nearest
from polarwatch.analysis.passages import Filter
from polarwatch.analysis.regard import MAX_PAIR_DISTANCE
from polarwatch.periods import Period
from polarwatch.records import InputError
from polarwatch.report.quotes import Quote, has_label, passage_quote
from polarwatch.storage import passages as stored
from polarwatch.storage.database import Connection
from polarwatch.storage.frames import stored_centres
from polarwatch.storage.sums import VECTOR_TYPE
from polarwatch.study import Study, handle
from polarwatch.subjects import Subject
from polarwatch.wording import PRIVATE_ACCOUNT, speaker

PAGE_SIZE = 10  # a side
MOST_READ = 10_000  # a side for one page, so that its time does not grow with the history
END = "end"  # in place of a position, for a side that has no more
_ROLES = {"harm": ("harmful", "victimized"), "help": ("helpful", "aided")}
_TICK, _EPOCH = timedelta(microseconds=1), datetime(1, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Wanted:
    """Which passages. For a word that is not watched, they are the records that have it."""

    subject: Subject
    dates: Period
    all_keywords: bool = False
    search: str = ""
    account: str = ""
    frame: int | None = None
    target: str = ""
    pair: tuple[str, str, str] | None = None  # actor, relation and recipient

    @property
    def is_narrowed(self) -> bool:
        return bool(self.search or self.account or self.frame or self.target or self.pair)


@dataclass(frozen=True)
class Column:
    quotes: list[Quote]
    next: str  # the position at which the next page begins
    gave_up_at: datetime | None  # where it stopped reading, if that was before the page was full
    total: int | None  # if it is known without reading them


def read_column(db: Connection, study: Study, wanted: Wanted, side: str, position: str) -> Column:
    """Newest first. A position is a time and a count of rows at that time, and names no record."""
    subject, dates = wanted.subject, wanted.dates
    is_watched = subject.keyword in study.watched
    keywords = list(study.watched) if wanted.all_keywords else [subject.keyword]
    series = stored.current_series(db, keywords, subject.medium, side)
    total = (
        stored.count_mentions(db, series, dates) if is_watched and not wanted.is_narrowed else None
    )
    if position == END:
        return Column([], END, None, total)
    time, passed = _read_position(position) if position else (dates.until - _TICK, 0)
    times, test = (dates.since, min(time + _TICK, dates.until)), _Test(db, study, wanted)
    needs = {"vector": bool(wanted.frame), "spans": bool(wanted.target or wanted.pair)}
    sources = [stored.newest_mentions(db, subject.medium, one, times, **needs) for one in series]
    if not is_watched:
        sources = [stored.newest_records(db, subject.medium, side, times)]
    quotes, shown = list[Quote](), set[object]()
    with ExitStack() as cursors:
        streams = (cursors.enter_context(closing(source)) for source in sources)
        rows = merge(*streams, key=lambda x: (x.time, x.source, x.record_id), reverse=True)
        for read, row in enumerate(islice(rows, passed, None)):
            time, passed = row.time, passed if row.time == time else 0
            # Targets and pairs are counted in records, however many mentions those have.
            record = needs["spans"] and (row.source, row.record_id)
            marks = None if record in shown else test.marks(row)
            is_full = marks and len(quotes) == PAGE_SIZE
            if is_full or (read >= MOST_READ and record not in shown):
                gave_up_at = time if len(quotes) < PAGE_SIZE else None
                return Column(quotes, f"{(time - _EPOCH) // _TICK}.{passed}", gave_up_at, total)
            if marks:
                context = stored.read_context(db, subject.medium, row) if is_watched else None
                quotes.append(passage_quote(row, context, marks))
                shown |= {record} if record else set()
            passed += 1
    return Column(quotes, END, None, total)


def _read_position(position: str) -> tuple[datetime, int]:
    if not (parts := re.fullmatch(r"([0-9]{1,17})\.([0-9]{1,9})", position)):
        raise InputError("This address names no page of passages.")
    return _EPOCH + _TICK * int(parts[1]), int(parts[2])


class _Test:
    def __init__(self, db: Connection, study: Study, wanted: Wanted) -> None:
        self._wanted, subject = wanted, wanted.subject
        self._search = Filter(search=wanted.search).pattern
        self._term = None if subject.keyword in study.watched else _phrases([subject.keyword])
        self._names = {x: name for name, its in study.watched.items() for x in its.spellings}
        centres = stored_centres(db, subject.keyword, subject.medium) if wanted.frame else {}
        self._frames, self._centres = list(centres), np.array([*centres.values()], float)

    def marks(self, row: Any) -> re.Pattern[str] | None:
        """What to mark in the row's text, or None if the row is not wanted."""
        wanted = self._wanted
        if wanted.account:
            name = speaker(row)
            if name == PRIVATE_ACCOUNT or handle(name) != handle(wanted.account):
                return None
        if not self._search.search(row.passage):
            return None
        if self._term and not self._term.search(row.passage):
            return None
        if wanted.frame:
            [at] = nearest(self._centres, np.frombuffer(row.vector, VECTOR_TYPE)[None])
            if self._frames[at] != wanted.frame:
                return None
        if not (wanted.target or wanted.pair):
            return _phrases([wanted.subject.keyword, wanted.search]) if self._term else self._search
        words = [span["text"] for span in self._spans(row.record_spans or [])]
        return _phrases([*words, wanted.search]) if words else None

    def _spans(self, spans: list[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
        """Those of a record that name the target, or that make the pair."""

        def naming(target: str) -> list[Mapping[str, Any]]:
            return [x for x in spans if self._names.get(x["target"], x["target"]) == target]

        if not self._wanted.pair:
            yield from naming(self._wanted.target)
            return
        actor, relation, recipient = self._wanted.pair
        acting, receiving = _ROLES[relation]
        for one, other in product(naming(actor), naming(recipient)):
            is_near = abs(one["start"] - other["start"]) <= MAX_PAIR_DISTANCE
            if is_near and has_label(one, acting) and has_label(other, receiving):
                yield from (one, other)


def _phrases(phrases: list[str]) -> re.Pattern[str]:
    patterns = (Filter(search=x).pattern.pattern for x in phrases if re.search(r"[^\W_]", x))
    return re.compile("|".join(dict.fromkeys(patterns)), re.IGNORECASE)
