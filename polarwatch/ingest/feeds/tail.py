"""The lines of a growing file, for as long as it stays the same file."""

import io
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from polarwatch.ingest.feeds.caption_cursor import FileCursor

CHUNK_BYTES = 2**16


class Tail:
    def __init__(self, file: BinaryIO, path: Path) -> None:
        self.length = self.checksum = 0  # of all before the next line
        self.unfinished = b""  # a last line that has no end yet
        self._descriptor, self._path = file.fileno(), path
        self._recent = b""  # the bytes just before the next line

    def resume(self, cursor: FileCursor) -> bool:
        """Move to the cursor, if this is the file that it came from."""
        while chunk := self._read(self.length, min(CHUNK_BYTES, cursor.offset - self.length)):
            self._take(chunk)
        rest = self._read(self.length, cursor.length - self.length)
        if zlib.crc32(rest, self.checksum) == cursor.checksum:
            return True
        self.length, self.checksum, self._recent = 0, 0, b""
        return False

    def lines(self) -> Iterator[bytes | None]:
        """Each line with its end, b"" whenever there is no more for now, and None at the last."""
        while True:
            replaced = self._is_replaced()  # asked first, so that its last lines are still read
            # The recent bytes are read again with the new ones, to see that they are still there.
            known = len(self._recent)
            content = self._read(self.length - known, known + CHUNK_BYTES)
            if not content.startswith(self._recent):
                break
            new = content[known:]
            end = new.rfind(b"\n") + 1 or (len(new) if len(new) == CHUNK_BYTES else 0)
            self.unfinished = new[end:]
            self._recent = content[: known + end][-CHUNK_BYTES:]
            for line in io.BytesIO(new[:end]):
                self.length += len(line)
                self.checksum = zlib.crc32(line, self.checksum)
                yield line
            if not end and replaced:
                break
            if not end:
                yield b""
        yield None

    def _read(self, position: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, position)

    def _take(self, chunk: bytes) -> None:
        self.length += len(chunk)
        self.checksum = zlib.crc32(chunk, self.checksum)
        self._recent = (self._recent + chunk)[-CHUNK_BYTES:]

    def _is_replaced(self) -> bool:
        """A writer may go on with a renamed file, until it writes to the new one."""
        try:
            found = self._path.stat()
        except FileNotFoundError:
            return False
        return found.st_size > 0 and not os.path.samestat(found, os.fstat(self._descriptor))
