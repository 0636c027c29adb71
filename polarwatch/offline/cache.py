"""The models' outputs on disk, so that a second run over the same texts needs no model.

An entry is found by a hash of its question, which is a text and what a model was asked about it.
"""

import hashlib
import json
import logging
import zlib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from os.path import expandvars
from pathlib import Path
from typing import Any, TypeVar

from diskcache import Cache, Disk
from diskcache.core import DBNAME, MODE_RAW

from polarwatch.records import InputError
from polarwatch.settings import read_settings

DEFAULT_MB = 2_000  # some 480,000 mentions
_FORMAT = 1  # raise it when the bytes of a value change their meaning

Question = TypeVar("Question", bound=Hashable)  # of strings, numbers and tuples

log = logging.getLogger(__name__)


class OutputCache:
    """Bytes by a model's identity and a question. After any failure it acts as an empty cache."""

    def __init__(self) -> None:
        megabytes = read_settings().analysis_cache_mb or str(DEFAULT_MB)
        if not megabytes.isdecimal() or len(megabytes) > 9:
            raise InputError(
                f"POLARWATCH_ANALYSIS_CACHE_MB is {megabytes!r}, and should be a number of "
                "megabytes, or 0 for no cache."
            )
        self._limit = int(megabytes) * 10**6

    def get(self, identity: str, questions: Iterable[Question]) -> dict[Question, bytes]:
        """The answers that are stored and intact."""
        found = {}
        if self._limit:
            with self._surviving_failure(), self._open() as cache:
                for question in questions:
                    stored = cache.get(key := _key(identity, question))
                    if stored and stored[:4] == _checksum(key + stored[4:]):
                        found[question] = stored[4:]
        return found

    def put(self, identity: str, answers: Mapping[Question, bytes]) -> None:
        """Store them. Beyond the limit on size, the oldest entries are dropped."""
        if self._limit:
            with self._surviving_failure(), self._open() as cache:
                with cache.transact():
                    for question, answer in answers.items():
                        key = _key(identity, question)
                        cache.set(key, _checksum(key + answer) + answer)
                cache.cull()

    def _open(self) -> Cache:
        """For each call anew, so that a notebook holds no file that `forget` has deleted."""
        folder = cache_folder()
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)
        (folder / DBNAME).touch(mode=0o600)  # SQLite gives its other files the same mode
        return Cache(
            folder,
            disk=_BytesOnly,
            size_limit=self._limit,
            cull_limit=0,  # within a transaction the file does not shrink, so it would drop all
            sqlite_mmap_size=0,  # an error in reading mapped memory would end the process
        )

    @contextmanager
    def _surviving_failure(self) -> Iterator[None]:
        """Clearing mends a damaged cache, and leaves room for the results on a full disk."""
        try:
            yield
        except Exception as error:  # diskcache reads its settings from the file, so any may come
            log.warning("Going on without the cache in %s: %r", cache_folder(), error)
            self._limit = 0
            with suppress(InputError):
                clear_cache()


def cache_folder() -> Path:
    """Variables are expanded, as diskcache would do."""
    return Path(expandvars(read_settings().home.absolute() / "analysis-cache"))


def clear_cache() -> int:
    """Delete the cache's files, and return their size in bytes. Raises InputError."""
    folder, size = cache_folder(), 0
    try:
        for file in folder.iterdir() if folder.is_dir() else ():
            if file.name.startswith(DBNAME):
                with suppress(FileNotFoundError):  # another run has just closed its journal
                    size += file.stat().st_size
                    file.unlink()
    except OSError as error:
        raise InputError(f"Could not clear the cache in {folder}: {error.strerror}.") from None
    return size


class _BytesOnly(Disk):  # type: ignore[misc]
    """Values stay in the database as bytes. No row can have a pickle loaded or a file opened."""

    def store(self, value: bytes, *_: Any, **__: Any) -> tuple[int, int, None, bytes]:
        return 0, MODE_RAW, None, value

    def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> bytes | None:
        return value if isinstance(value, bytes) else None

    def remove(self, file_path: str) -> None:
        """There are no files to remove."""


def _key(identity: str, question: Hashable) -> bytes:
    asked = json.dumps([_FORMAT, identity, question]).encode()
    return hashlib.blake2b(asked, digest_size=16).digest()


def _checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4)
