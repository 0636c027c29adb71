"""What some files would put in the archive: each record once, and no removed record."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from sys import intern
from typing import NamedTuple

from polarwatch.ids import (
    is_copy,
    may_be_shared,
    removal_key,
    removal_keys_of,
    removes_before,
    with_extended_id,
)
from polarwatch.records import Match, Mention, Record, RecordKey
from polarwatch.results import Speech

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
    record: Record | None


@dataclass
class Contents:
    mentions: list[Mention] = field(default_factory=list)  # with the repeats
    speech: dict[str, dict[date, dict[str, Speech]]] = field(default_factory=dict)  # by medium
    records: list[tuple[str, Record]] = field(default_factory=list)  # those kept, with their sides

    def add(self, seen: _Seen) -> None:
        self.mentions += seen.mentions
        if not (seen.side and seen.words):
            return
        if seen.record:
            self.records.append((seen.side, seen.record))
        days = self.speech.setdefault(seen.medium, defaultdict(lambda: defaultdict(Speech)))
        speech = days[seen.time.date()][seen.side]
        speech.records += 1
        speech.matched += bool(seen.mentions)
        speech.filtered += seen.filtered
        speech.words.append((seen.unit, seen.words))
        for mention in seen.mentions:
            speech.mentions.setdefault(mention.series.keyword, []).append((seen.unit, 1))


def read_contents(
    matched: Iterable[tuple[Record, Match | None]],
    keep: Callable[[str, Record], bool] = lambda side, record: False,
) -> Contents:
    """`keep` chooses the records that are kept whole, as the archive would have them."""
    removed_before: dict[RecordKey, datetime] = {}
    found: deque[_Seen] = deque()
    for record, match in matched:
        if record.deleted or record.is_edit:
            key, before = removal_key(record), removes_before(record) or _ALWAYS
            removed_before[key] = max(before, removed_before.get(key, before))
        if match:
            found.append(
                _seen(match, bool(match.side and match.words and keep(match.side, match.record)))
            )

    contents, counted = Contents(), set[RecordKey]()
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
            contents.add(seen)
    return contents


def _seen(match: Match, is_kept: bool) -> _Seen:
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
        record=one if is_kept else None,
    )
