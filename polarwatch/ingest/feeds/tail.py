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
        self.length = self.checksum = 0  # of the bytes before the next line
        self.unfinished = b""  # a last line that has no line ending yet
        self._descriptor, self._path = file.fileno(), path
        self._recent = b""  # the bytes just before the next line

    def resume(self, cursor: FileCursor) -> bool:
        """Move to the cursor, if this is the file that it came from."""
        while chunk := self._read(self.length, min(CHUNK_BYTES, cursor.offset - self.length)):
            self._count(chunk)
            self._recent = (self._recent + chunk)[-CHUNK_BYTES:]
        rest = self._read(self.length, cursor.length - self.length)
        if zlib.crc32(rest, self.checksum) == cursor.checksum:
            return True
        self.length, self.checksum, self._recent = 0, 0, b""
        return False

    def lines(self) -> Iterator[bytes | None]:
        """Yield each line with its line ending, and b"" whenever there is no more for now.

        Yields None, and stops, once the file has been replaced or overwritten.
        """
        while True:
            replaced = self._is_replaced()  # checked first, so that its last lines are still read
            # Reread the recent bytes along with the new ones, to detect an overwritten file.
            known = len(self._recent)
            content = self._read(self.length - known, known + CHUNK_BYTES)
            if not content.startswith(self._recent):
                break
            new = content[known:]
            end = new.rfind(b"\n") + 1 or (len(new) if len(new) == CHUNK_BYTES else 0)
            self.unfinished = new[end:]
            self._recent = content[: known + end][-CHUNK_BYTES:]
            for line in io.BytesIO(new[:end]):
                self._count(line)
                yield line
            if not end:
                if replaced:
                    break
                yield b""
        yield None

    def _read(self, position: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, position)

    def _count(self, chunk: bytes) -> None:
        self.length += len(chunk)
        self.checksum = zlib.crc32(chunk, self.checksum)

    def _is_replaced(self) -> bool:
        """An empty new file does not count yet: the writer may still append to the renamed one."""
        try:
            found = self._path.stat()
        except FileNotFoundError:
            return False
        return found.st_size > 0 and not os.path.samestat(found, os.fstat(self._descriptor))
