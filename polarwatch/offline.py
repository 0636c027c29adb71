"""Scoring records with no broker and no database, by the same rules as the stream."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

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
from polarwatch.records import Mention, Record, RecordKey
from polarwatch.results import Score
from polarwatch.study import Study

_ALWAYS = datetime.max.replace(tzinfo=UTC)


def counted_mentions(
    matched: Iterable[tuple[Record, Sequence[Mention]]], *, keep_repeats: bool = False
) -> list[Mention]:
    """What would reach the sums: each record once, and no removed record or repeat."""
    removed_before: dict[RecordKey, datetime] = {}
    found = []
    for record, mentions in matched:
        if record.deleted or record.is_edit:
            key, before = removal_key(record), removes_before(record) or _ALWAYS
            removed_before[key] = max(before, removed_before.get(key, before))
        if mentions:
            found.append(mentions)

    first: dict[RecordKey, Record] = {}
    ledger: set[object] = set()
    kept = []
    for mentions in found:
        record = mentions[0].record
        if any(
            record.time < removed_before.get(key, record.time) for key in removal_keys_of(record)
        ):
            continue
        holder = first.setdefault(record.key, record)
        if may_be_shared(record.id) and not is_copy(record, holder.time, holder.text):
            mentions = [replace(one, record=with_extended_id(record)) for one in mentions]
        new = [mention for mention in mentions if mention.key not in ledger]
        ledger.update(mention.key for mention in new)
        kept += new
    return kept if keep_repeats else list(without_repeats(kept))


def score_mentions(
    mentions: Iterable[Mention], study: Study, grain: Grain, embed: Embed
) -> Iterator[Score]:
    groups = defaultdict(list)
    for mention in mentions:
        groups[mention.series.keyword, mention.series.medium].append(mention)
    for (keyword, medium), group in sorted(groups.items()):
        days = {mention.record.time.date() for mention in group}
        sides, periods = list(study.sides_in(medium)), periods_touching(days, [grain])
        scored = score_periods(keyword, medium, sides, periods, days, _by_day(group, embed))
        yield from (score for _, score in scored)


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
