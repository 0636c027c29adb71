"""Writes a report, figure or provenance file, and refuses to overwrite any other kind of file."""

import re
from dataclasses import dataclass
from pathlib import Path

from polarwatch.records import InputError

_HEAD_BYTES = 2**17  # the page's styles come before its heading


@dataclass(frozen=True)
class OutputFile:
    name: str
    head: re.Pattern[bytes]  # matches the start of such a file, from any release

    def check(self, path: Path) -> None:
        """Raise InputError if the path is unusable, or if writing it would destroy another file."""
        try:
            if path.is_dir() or not path.parent.is_dir():
                raise InputError(
                    f"Cannot write {path}: give a file's name, in a folder that exists."
                )
            if not path.is_file():
                return
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None
        if head and not self.head.match(head):
            raise InputError(
                f"Cannot write {path}: it exists, and is not a {self.name} that polarwatch wrote. "
                "Give another name, or remove the file."
            )

    def write(self, path: Path, content: str | bytes) -> None:
        self.check(path)
        try:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None


PAGE = OutputFile(
    "report", re.compile(rb"\s*<!doctype html>.*<h1>polarwatch</h1>.*>Report written <", re.DOTALL)
)
FIGURE = OutputFile(
    "figure",
    re.compile(rb".*(Software\0|<dc:title>|/Creator \()polarwatch", re.DOTALL),
)
PROVENANCE = OutputFile(
    "provenance file",
    re.compile(rb'\{\s+"table": .*\s+"period": .*\s+"quotes": .*\s+"written": .*\s+"software": '),
)
