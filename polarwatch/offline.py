"""Scoring records with no broker and no database, by the same rules as the stream."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import lru_cache
from sys import intern
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.attention import attention_by_period
from polarwatch.analysis.series import Vectors, periods_touching, score_periods
from polarwatch.ids import (
    is_copy,
    may_be_shared,
    removal_key,
    removal_keys_of,
    removes_before,
    with_extended_id,
)
from polarwatch.inference.encoder import Embed
from polarwatch.ingest.repeats import without_repeats
from polarwatch.periods import Grain
from polarwatch.records import Match, Mention, Record, RecordKey
from polarwatch.results import Attention, Score, Speech
from polarwatch.study import Study
from polarwatch.subjects import Subject

_ALWAYS = datetime.max.replace(tzinfo=UTC)


class _Seen(NamedTuple):
    """As little of a record as decides whether it counts, and for what."""

    id: str
    time: datetime
    medium: str
    source: str
    account: str | None
    text: str  # empty unless the id may be shared
    side: str | None
    unit: int
    words: int
    filtered: bool
    mentions: Sequence[Mention]


@dataclass
class Corpus:
    """What would be in the archive: each record once, and no removed record."""

    mentions: list[Mention] = field(default_factory=list)  # with the repeats
    speech: dict[str, dict[date, dict[str, Speech]]] = field(default_factory=dict)  # by medium

    def add(self, seen: _Seen) -> None:
        self.mentions += seen.mentions
        if not (seen.side and seen.words):
            return
        days = self.speech.setdefault(seen.medium, defaultdict(lambda: defaultdict(Speech)))
        speech = days[seen.time.date()][seen.side]
        speech.records += 1
        speech.matched += bool(seen.mentions)
        speech.filtered += seen.filtered
        speech.words.append((seen.unit, seen.words))
        for mention in seen.mentions:
            speech.mentions.setdefault(mention.series.keyword, []).append((seen.unit, 1))


def read_corpus(matched: Iterable[tuple[Record, Match | None]]) -> Corpus:
    removed_before: dict[RecordKey, datetime] = {}
    found: deque[_Seen] = deque()
    for record, match in matched:
        if record.deleted or record.is_edit:
            key, before = removal_key(record), removes_before(record) or _ALWAYS
            removed_before[key] = max(before, removed_before.get(key, before))
        if match:
            found.append(_seen(match))

    corpus, counted = Corpus(), set[RecordKey]()
    first: dict[RecordKey, _Seen] = {}
    while found:
        seen = found.popleft()
        record = Record.model_construct(
            id=seen.id,
            time=seen.time,
            medium=seen.medium,
            source=seen.source,
            account=seen.account,
            text=seen.text,
        )
        if any(seen.time < removed_before.get(key, seen.time) for key in removal_keys_of(record)):
            continue
        if may_be_shared(seen.id):
            holder = first.setdefault(record.key, seen)
            if not is_copy(record, holder.time, holder.text):
                record = with_extended_id(record)
                seen = seen._replace(mentions=[one.with_id(record.id) for one in seen.mentions])
        if record.key not in counted:
            counted.add(record.key)
            corpus.add(seen)
    return corpus


def attention_in(corpus: Corpus, study: Study, grain: Grain) -> list[Attention]:
    rows = []
    for medium, speech in corpus.speech.items():
        sides, periods = list(study.sides_in(medium)), periods_touching(speech, [grain])
        days = defaultdict(dict, speech)
        found = attention_by_period(medium, sides, study.watched, periods, days.__getitem__)
        rows += [row for _, row in found]
    return sorted(rows, key=lambda row: (row.keyword, row.medium))


def score_corpus(
    corpus: Corpus, study: Study, grain: Grain, embed: Embed, *, keep_repeats: bool = False
) -> Iterator[Score]:
    groups = defaultdict(list)
    for mention in corpus.mentions if keep_repeats else without_repeats(corpus.mentions):
        groups[mention.series.keyword, mention.series.medium].append(mention)
    rates = {(Subject.of(row), row.period): row for row in attention_in(corpus, study, grain)}
    for (keyword, medium), group in sorted(groups.items()):
        days = {mention.record.time.date() for mention in group}
        sides, periods = list(study.sides_in(medium)), periods_touching(days, [grain])
        for _, score in score_periods(keyword, medium, sides, periods, days, _by_day(group, embed)):
            row = rates.get((Subject.of(score), score.period))
            yield replace(score, rate_a=row.rate_a, rate_b=row.rate_b) if row else score


def _seen(match: Match) -> _Seen:
    one = match.record
    return _Seen(
        id=one.id,
        time=one.time,
        medium=intern(one.medium),
        source=intern(one.source),
        account=one.account and intern(one.account),
        text=one.text if may_be_shared(one.id) else "",
        side=match.side,
        unit=hash(one.unit),
        words=match.words,
        filtered=one.filtered,
        mentions=match.mentions or (),
    )


def _by_day(mentions: Iterable[Mention], embed: Embed) -> Callable[[date], Vectors]:
    """Embed a month at a time: enough to fill batches, without holding every vector."""
    months = defaultdict(list)
    # In the order in which the database gives them.
    for mention in sorted(mentions, key=lambda m: (m.record.time, m.fingerprint, m.record.source)):
        months[mention.record.time.date().replace(day=1)].append(mention)

    @lru_cache(maxsize=1)
    def month_of(first: date) -> dict[date, list[tuple[str, str, NDArray[np.float32]]]]:
        days = defaultdict(list)
        vectors = embed([mention.model_input for mention in months[first]])
        for mention, vector in zip(months[first], vectors, strict=True):
            record = mention.record
            days[record.time.date()].append((mention.series.side, record.unit, vector))
        return days

    return lambda day: month_of(day.replace(day=1))[day]
