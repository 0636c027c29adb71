"""The archive: every record that fits a side, once, with enough to find its side and mentions."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import lru_cache
from typing import Any, TypeAlias

from polarwatch.ids import given_id, is_copy, may_be_shared, with_extended_id
from polarwatch.records import Match, Record, RecordKey
from polarwatch.storage.database import Connection
from polarwatch.storage.imports import NO_IMPORT
from polarwatch.storage.pseudonyms import Pseudonyms, pseudonyms
from polarwatch.storage.refusals import SEALED, Refusals, count_refusals
from polarwatch.storage.repeats import LONGEST_TURN
from polarwatch.storage.rows import columns, insert_many
from polarwatch.storage.sealing import sealed_before
from polarwatch.storage.stale import ALL_KEYWORDS, Input, mark_days, request_fill
from polarwatch.storage.tombstones import pruned_before, under_tombstones
from polarwatch.study import Study, aliases, handle, precedence

Archived: TypeAlias = Any  # a row of the archive

AT_KEY = "(medium, source, record_id) = (%s, %s, %s)"
AMONG_KEYS = (
    "(medium, source, record_id) IN (SELECT * FROM unnest(%s::text[], %s::text[], %s::text[]))"
)

_HANDLE = re.compile(r"\.?@(?:…|\w+(?:[.-]\w+)*)")

# Captions that are read again may be cut into other turns, with other ids.
_SUPERSEDE = """
UPDATE archive a SET words = 0
FROM unnest(%s::text[], %s::text[], %s::timestamptz[], %s::interval[])
     AS new (medium, source, time, reach)
WHERE (a.medium, a.source) = (new.medium, new.source) AND words IS NULL
  AND a.time BETWEEN new.time - reach AND new.time + reach
RETURNING a.medium, a.time
"""


def key_of(row: Archived) -> RecordKey:
    return row.medium, row.source, row.record_id


def archived(
    db: Connection, records: Iterable[RecordKey], column: str = "record_id"
) -> dict[RecordKey, list[Archived]]:
    """Each record's row, which may be under its pseudonym.

    With the column `given_id`, the rows are those of all records whose ids extend its id.
    """
    names = pseudonyms(db)
    asked = {(*key[:2], stored): key for key in records for stored in (key[2], names.post(key))}
    found = defaultdict(list)
    # JSON is quicker to write than arrays, and OFFSET 0 keeps the planner to the index.
    for row in db.execute(
        "SELECT a.* FROM jsonb_array_elements(%s) AS asked, LATERAL (SELECT * FROM archive "
        f"WHERE (medium, source, {column}) = (asked ->> 0, asked ->> 1, asked ->> 2) OFFSET 0) a",
        [json.dumps(list(asked))],
    ):
        found[asked[row.medium, row.source, getattr(row, column)]].append(row)
    return found


def add_to_archive(db: Connection, study: Study, matches: Sequence[Match]) -> list[Match]:
    """Keep the new records, and return the matches whose mentions may be stored.

    Those are of the new records and of exact copies. Of two copies that differ, the first stands.
    Call it under the writing lock.
    """
    matches = _with_distinct_ids(db, matches)
    deleted = under_tombstones(db, [match.record for match in matches])
    first: dict[RecordKey, Match] = {}
    copies = defaultdict(list)
    for match in matches:
        if not (deleted and match.record in deleted):
            new, old = match.record, first.setdefault(match.record.key, match).record
            if new.time == old.time and _is_same_text(new.text, old.text):
                copies[new.key].append(new)

    known, names = archived(db, first), pseudonyms(db)
    sealed, pruned = sealed_before(db), pruned_before(db)
    admitted, resent, refused = [], [], Refusals()
    written: list[tuple[Match, dict[str, str]]] = []  # with the columns that are not its own
    for key, match in first.items():
        record = match.record
        if key not in known:
            if reason := _too_late(record.time, sealed, pruned.get(key[:2])):
                refused[record.medium, record.source, reason] += len(match.mentions)
                continue
            written.append((match, _senders(copies[key])))
        else:
            row = known[key][0]
            is_same = not row.arrived or row.text is None or _is_same_text(row.text, record.text)
            if row.time != record.time or not is_same:
                continue
            senders = _senders(copies[key], row.imports, row.unfiltered)
            if row.screened_under and row.time.date() >= sealed:  # it becomes whole again
                kept = {"record_id": row.record_id, "side": row.side, **senders}
                _make_way(db, row, match)
                written.append((match, kept))
            elif senders != _senders([], row.imports, row.unfiltered):
                resent.append((senders["imports"], senders["unfiltered"], row))
            if row.side != match.side:  # the fill job moves a record, with all its mentions
                continue
        admitted.append(match)
    count_refusals(db, +refused)
    if resent:
        update = f"UPDATE archive SET imports = %s, unfiltered = %s WHERE {AT_KEY}"
        db.cursor().executemany(update, [(*senders, *key_of(row)) for *senders, row in resent])
        mark_words_changed(db, [row for *_, row in resent if not row.unfiltered])
    if written:
        # The server indexes the first rows while the later ones are being made.
        insert_many(db, "archive", (_row(names, study, match) | its for match, its in written))
        _count_again(db, [match.record for match, _ in written])
    return admitted


def mark_words_changed(db: Connection, records: Iterable[Any]) -> None:
    """The `medium` and `time` of each say which day's words are to be counted again."""
    mark_days(db, Input.WORDS, {(ALL_KEYWORDS, one.medium, one.time.date()) for one in records})


def _is_same_text(one: str, other: str) -> bool:
    """But for handles: whether the one replied to is kept depends on the study at the time."""
    return one == other or _HANDLE.sub("", one).split() == _HANDLE.sub("", other).split()


def _senders(
    copies: list[Record], imports: Iterable[str] = (), unfiltered: Iterable[str] = ()
) -> dict[str, str]:
    sent = [(copy.import_id or NO_IMPORT, copy.filtered) for copy in copies]
    return {
        "imports": _array(frozenset([*imports, *(name for name, _ in sent)])),
        "unfiltered": _array(
            frozenset([*unfiltered, *(name for name, filtered in sent if not filtered)])
        ),
    }


def _count_again(db: Connection, records: list[Record]) -> None:
    """New captions take the place of those without word counts from the same minutes."""
    superseded = []
    near = {(x.medium, x.source, x.time, LONGEST_TURN) for x in records if x.medium == "broadcast"}
    if near and db.execute("SELECT FROM archive WHERE words IS NULL LIMIT 1").rowcount:
        superseded = db.execute(_SUPERSEDE, columns(near, 4)).fetchall()
    mark_words_changed(db, [*records, *superseded])


def _make_way(db: Connection, old: Archived, new: Match) -> None:
    db.execute(f"DELETE FROM archive WHERE {AT_KEY}", key_of(old))
    if old.side != new.side:
        request_fill(db, old.medium, [ALL_KEYWORDS], [old.time.date()])


def _row(names: Pseudonyms, study: Study, match: Match) -> dict[str, object]:
    record, is_private = match.record, study.is_private(match.record)
    own, given = record.id, given_id(record.id)
    account, url = record.account, record.url
    if is_private:
        own = names.post(record.key)
        given = own if given == record.id else names.post((record.medium, record.source, given))
        account, url = account and names.account(record.source, account), None
    return {
        **{"medium": record.medium, "source": record.source, "time": record.time},
        **{"record_id": own, "given_id": None if given == own else given},
        **{"side": match.side, "words": match.words, "text": record.text},
        **{"unit": names.unit(record), "precedence": precedence(record)},
        **{"show": record.show, "account": account, "url": url},
        **{"private": is_private, "accounts": _account_codes(names, record)},
    }


def _account_codes(names: Pseudonyms, record: Record) -> str:
    """As an array in PostgreSQL's text form, which is quick to write."""
    codes: list[int] = []
    for account in record.account, record.reply_to, *record.mentions:
        other = None
        if account and record.account_numbers:
            other = min(aliases(record, account) - {handle(account)}, default=None)
        codes += names.code(record.source, account), names.code(record.source, other)
    while codes and not codes[-1] and not codes[-2]:
        del codes[-2:]
    return "{" + ",".join(map(str, codes)) + "}"


@lru_cache(maxsize=64)
def _array(texts: frozenset[str]) -> str:
    """In PostgreSQL's text form, which psycopg is slow to make from a list."""
    escaped = (text.replace("\\", "\\\\").replace('"', '\\"') for text in sorted(texts))
    return "{" + ",".join(f'"{text}"' for text in escaped) + "}"


def _with_distinct_ids(db: Connection, matches: Sequence[Match]) -> Sequence[Match]:
    """The same matches, but a record's short id is extended if another record has it."""
    records = [match.record for match in matches if may_be_shared(match.record.id)]
    if not records:
        return matches
    extended = {record: with_extended_id(record) for record in records}
    known = archived(db, {record.key for pair in extended.items() for record in pair})
    first = {key: (rows[0].time, rows[0].text) for key, rows in known.items()}
    renamed = {
        record: other
        for record, other in extended.items()
        if other.key in known
        or not is_copy(record, *first.setdefault(record.key, (record.time, record.text)))
    }
    return [
        replace(match, record=new, mentions=[one.with_id(new.id) for one in match.mentions])
        if (new := renamed.get(match.record))
        else match
        for match in matches
    ]


def _too_late(time: datetime, sealed: date, horizon: datetime | None) -> str | None:
    if time.date() < sealed:
        return SEALED
    return "it may have been deleted" if horizon and time <= horizon else None
