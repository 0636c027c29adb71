"""The keyed hashes under which private people and their posts are stored."""

import hashlib
import re
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from json.encoder import encode_basestring_ascii

from polarwatch.records import Record, RecordKey
from polarwatch.storage.database import Connection
from polarwatch.storage.settings import setting
from polarwatch.study import handle, is_personal
from polarwatch.wording import PSEUDONYM_PREFIX

KEY = "pseudonym key"  # in the settings, so that workers agree and a backup restores it
_DIGEST_BYTES = 12  # no two of a billion posts will share one
_PSEUDONYM = re.compile(f"{PSEUDONYM_PREFIX}[0-9a-f]{{{2 * _DIGEST_BYTES}}}")


@dataclass(frozen=True)
class Pseudonyms:
    key: bytes = field(repr=False)

    def post(self, record: RecordKey) -> str:
        """One that comes from a view or an export is a pseudonym already, as for `account`."""
        return record[2] if _PSEUDONYM.fullmatch(record[2]) else self._of("post", *record)

    def account(self, source: str, account: str) -> str:
        name = handle(account)
        return name if _PSEUDONYM.fullmatch(name) else self._of("account", source, name)

    def code(self, source: str, account: str | None) -> int:
        """The start of the account's pseudonym as a number, which is small to store. 0 for none."""
        digits = account and self.account(source, account).removeprefix(PSEUDONYM_PREFIX)
        return int.from_bytes(bytes.fromhex(digits[:16]), signed=True) if digits else 0

    def unit(self, record: Record) -> str:
        """Public people's are hashed too, so that listing an account does not split its unit."""
        return self._of("unit", record.unit) if is_personal(record) else record.unit

    def hour(self, time: datetime) -> str:
        """The unit of a person's post that has no show, account or link."""
        return self._of("unit", f"hour:{time:%Y-%m-%dT%H}")

    def trace(self, name: str) -> str:
        """Of an account or id as it stands in a message that could not be read."""
        return self._of("trace", handle(name))

    def _of(self, *parts: str) -> str:
        return _pseudonym(self.key, parts)


@lru_cache(maxsize=8192)  # storing a batch asks for each name several times
def _pseudonym(key: bytes, parts: tuple[str, ...]) -> str:
    name = f"[{', '.join(map(encode_basestring_ascii, parts))}]"  # json.dumps(parts), but quicker
    digest = hashlib.blake2b(name.encode(), key=key, digest_size=_DIGEST_BYTES)
    return PSEUDONYM_PREFIX + digest.hexdigest()


def pseudonyms(db: Connection) -> Pseudonyms:
    """The first call makes the database's key."""
    while not (key := setting(db, KEY)):
        db.execute(
            "INSERT INTO settings VALUES (%s, %s) ON CONFLICT DO NOTHING",
            [KEY, secrets.token_hex(32)],
        )
    return Pseudonyms(bytes.fromhex(key))
