"""A file, plain or gzip, as numbered lines of bounded size."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from polarwatch.records import MAX_RECORD_BYTES, InputError, Record, Rejected

MAX_LINE_LENGTH = 16 * 2**20  # eight times a page of 500 tweets with every field
MAX_EXPANSION = 250  # real text shrinks 3 to 30 times; a gzip bomb, 1,000 times
_CHECK_EVERY = 2**16  # characters between checks of progress and expansion
_UNDECODED = re.compile("[\udc80-\udcff]+")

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
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"{self.path}: cannot be read: {reason}.") from None

    def _lines(self) -> Iterator[Line]:
        with self.path.open("rb") as disk:
            stream = gzip.GzipFile(fileobj=disk) if self.path.suffix.lower() == ".gz" else disk
            with io.TextIOWrapper(stream, self.encoding, errors="surrogateescape") as text:
                number, length, checked = 1, 0, 0
                while line := text.readline(MAX_LINE_LENGTH):
                    length += len(line)
                    if length - checked > _CHECK_EVERY and disk.seekable():
                        checked = length
                        self._check(length, disk.tell())
                    yield number, line if line.isascii() else self._decoded(number, line)
                    number += line[-1] == "\n"

    def _check(self, length: int, position: int) -> None:
        self.on_progress(position)
        if length > max(MAX_LINE_LENGTH // 4, MAX_EXPANSION * position):
            raise InputError(
                f"{self.path}: unpacks to over {MAX_EXPANSION} times its size, which real text "
                "does not. If you trust it, unpack it first."
            )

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


def within_limit(item: Record | Rejected, origin: str) -> Record | Rejected:
    """Refuse here, where its line is known, a record that the agents would refuse."""
    if isinstance(item, Record) and (size := len(item.encode())) > MAX_RECORD_BYTES:
        return Rejected(origin, f"too large: {size:,} bytes, and the limit is {MAX_RECORD_BYTES:,}")
    return item
