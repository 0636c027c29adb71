"""A file, plain, gzip or zstd, as numbered lines of bounded size."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polarwatch.records import MAX_RECORD_BYTES, InputError, Record, Rejected

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_LINE_LENGTH = 16 * 2**20  # eight times a page of 500 tweets with every field
MAX_EXPANSION = 250  # real text shrinks 3 to 30 times; a gzip bomb, 1,000 times
_CHECK_EVERY = 2**16  # characters between checks of progress and expansion
_UNDECODED = re.compile("[\udc80-\udcff]+")
# A window of 2 GiB, as Reddit's dumps need.
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
_BINARY = {  # by its first bytes: what a file is, and what to do. No --encoding would help
    b"\x1f\x8b": "gzip. Add .gz to its name",
    b"\x28\xb5\x2f\xfd": "zstd. Add .zst to its name",
    b"PK\x03\x04": "a zip archive. Unpack it or, if it is a workbook, name it .xlsx",
    b"PAR1": "Parquet. Name it .parquet",
    b"\xd0\xcf\x11\xe0": "an old Office file. Save it as XLSX or CSV",
}

UNPACKERS: dict[str, Callable[[io.BufferedReader], Any]] = {
    ".gz": lambda disk: gzip.GzipFile(fileobj=disk),
    ".zst": lambda disk: zstd.ZstdFile(disk, options=_LONG_WINDOW),
}

Line = tuple[int, str]


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    on_progress: Callable[[int], None] = lambda position: None  # told the bytes read so far

    def at(self, line: int) -> str:
        return f"{self.path}, line {line}"

    def lines(self) -> Iterator[Line]:
        """Yield each line with its number. One over the limit comes in several pieces.

        Raises InputError if the file cannot be opened, unpacked or decoded.
        """
        try:
            yield from self._lines()
        except UnicodeError:
            raise self._not_encoded(str(self.path)) from None
        except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"{self.path}: cannot be read: {reason}.") from None

    def _lines(self) -> Iterator[Line]:
        with self.path.open("rb") as disk:
            unpack = UNPACKERS.get(self.path.suffix.lower())
            stream = unpack(disk) if unpack else disk
            for start, kind in _BINARY.items():
                if stream.peek(len(start)).startswith(start):
                    raise InputError(f"{self.path}: is not text, but {kind}.")
            with io.TextIOWrapper(stream, self.encoding, errors="surrogateescape") as text:
                number, length, checked = 1, 0, 0
                while line := text.readline(MAX_LINE_LENGTH):
                    length += len(line)
                    if length - checked > _CHECK_EVERY and disk.seekable():
                        checked = length
                        self.on_progress(disk.tell())
                        check_expansion(self.path, length, disk.tell(), "plain text")
                    yield number, line if line.isascii() else self._decoded(number, line)
                    number += line[-1] == "\n"

    def _decoded(self, number: int, line: str) -> str:
        if fault := _UNDECODED.search(line):
            if fault.end() < len(line):
                raise self._not_encoded(self.at(number))
            line = line[: fault.start()] + "\ufffd"  # the file was cut off inside a character
        return line.lstrip("\ufeff")  # on any line, as files get concatenated

    def _not_encoded(self, place: str) -> InputError:
        return InputError(
            f"{place}: the bytes are not {self.encoding}. "
            "Pass --encoding, such as --encoding cp1252 or --encoding utf-16."
        )


def check_expansion(path: Path, length: int, packed: int, safe_format: str) -> None:
    if length > max(MAX_LINE_LENGTH // 4, MAX_EXPANSION * packed):
        raise InputError(
            f"{path}: unpacks to over {MAX_EXPANSION} times its size, which real text does not. "
            f"If you trust it, save it as {safe_format} first."
        )


def within_limit(item: Record | Rejected, origin: str) -> Record | Rejected:
    """Refuse here, where its line is known, a record that the agents would refuse."""
    if isinstance(item, Record) and (size := len(item.encode())) > MAX_RECORD_BYTES:
        return Rejected(origin, f"too large: {size:,} bytes, and the limit is {MAX_RECORD_BYTES:,}")
    return item
