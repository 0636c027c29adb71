"""Which records are the same record, and which of them a deletion or an edit means.

A long id identifies a record. A short one may be a row number, which starts again in each file.
"""

import hashlib
import re
from datetime import datetime

from polarwatch.records import ALL_POSTS, Record, RecordKey
from polarwatch.study import handle

LONGEST_SHARED_ID = 12  # characters; the ids of tweets, Bluesky posts and UUIDs are longer
LEAST_SHARED_WORDS = 0.5  # of two texts with one id and one time, for one to be a correction

ROUNDED_ID = re.compile(r"\d{15}0+|[\d.,]+[eE]\+?\d+")  # as a spreadsheet leaves a long number
_EXTENDED_ID = re.compile(r"(.+)(?:-\d{8}T\d{6}-|~)[0-9a-f]{16}")
_WORD = re.compile(r"\w+")


def may_be_shared(record_id: str) -> bool:
    return len(record_id) <= LONGEST_SHARED_ID or bool(ROUNDED_ID.fullmatch(record_id))


def is_copy(record: Record, time: datetime, text: str | None) -> bool:
    """Whether a record is the one that was first seen with its id, at `time` and with `text`.

    A copy has the same words, or the same time and mostly the same words. If the text is no
    longer kept, the time decides.
    """
    if text is None:
        return record.time == time
    new, old = (_WORD.findall(one.casefold()) for one in (record.text, text))
    shared = len(set(new) & set(old)) / max(1, len({*new, *old}))
    return new == old or (record.time == time and shared >= LEAST_SHARED_WORDS)


def with_extended_id(record: Record) -> Record:
    """The record under an id of its own, for when another record already has its short one."""
    words = " ".join(_WORD.findall(record.text.casefold()))
    digest = hashlib.blake2b(words.encode(), digest_size=8).hexdigest()
    return record.model_copy(update={"id": f"{record.id}~{digest}"})


def given_id(record_id: str) -> str:
    """The id as the input had it, before a table's reader or `with_extended_id` extended it."""
    extended = _EXTENDED_ID.fullmatch(record_id)
    return extended[1].removesuffix(".0") if extended else record_id


def removal_key(removal: Record) -> RecordKey:
    """What a deletion or an edit removes. An account narrows an id that others may share."""
    if removal.account and may_be_shared(removal.id):
        return _of_account(removal, removal.id, removal.account)
    return removal.key


def removes_before(removal: Record) -> datetime | None:
    """An edit, or the deletion of an account, spares what was posted from its own time on."""
    return None if removal.deleted and removal.id != ALL_POSTS else removal.time


def removal_keys_of(record: Record) -> set[RecordKey]:
    """Every `removal_key` that would cover the record."""
    given = given_id(record.id)
    keys = {record.key, (record.medium, record.source, given)}
    if record.account:
        keys |= {_of_account(record, one, record.account) for one in (given, ALL_POSTS)}
    return keys


def _of_account(record: Record, record_id: str, account: str) -> RecordKey:
    return record.medium, record.source, f"{record_id} by {handle(account)}"
