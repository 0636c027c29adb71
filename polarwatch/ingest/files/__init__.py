"""Files and folders as a stream of records."""

import logging
import os
import re
from collections.abc import Callable, Generator, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from polarwatch.ingest.files.captions import read_captions
from polarwatch.ingest.files.objects import read_objects
from polarwatch.ingest.files.options import FileFormat, ReadOptions
from polarwatch.ingest.files.rows import read_rows
from polarwatch.ingest.files.sheets import read_sheets
from polarwatch.ingest.files.tables import read_table
from polarwatch.ingest.files.text import UNPACKERS, TextFile
from polarwatch.ingest.files.transcripts import transcript_format
from polarwatch.records import InputError, Record, Rejected

if TYPE_CHECKING:
    from polarwatch.ingest.speech import Transcribe

__all__ = ["FileFormat", "ReadOptions", "find_files", "format_of", "read_files"]

log = logging.getLogger(__name__)

_NOT_SUFFIXES = (FileFormat.WHISPER, FileFormat.AUDIO)
_FORMATS = {f".{format_}": format_ for format_ in FileFormat if format_ not in _NOT_SUFFIXES} | {
    ".jsonl": FileFormat.JSON,
    ".ndjson": FileFormat.JSON,
    ".tsv": FileFormat.TABLE,
    ".tab": FileFormat.TABLE,
    ".webvtt": FileFormat.VTT,
    ".dfxp": FileFormat.TTML,
    ".xml": FileFormat.TTML,
}
_RECORDING = re.compile(r"\.(aac|avi|flac|m4[av]|mkv|mov|mp[34g]|ogg|opus|ts|wav|webm|wm[av])")
_ARCHIVED_TWEETS = re.compile(r"tweets?(-part\d+)?\.js")  # not its likes or private messages
_ABOUT_AN_ITEM = ("_meta.xml", "_files.xml")  # beside every Internet Archive download
_PACKED = (".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z", ".rar")
_DOCUMENTS = (".xls", ".ods", ".numbers", ".pdf", ".doc", ".docx", ".rds", ".dta", ".sav", ".pkl")


def read_files(
    paths: Iterable[Path],
    options: ReadOptions,
    on_progress: Callable[[int], None] = lambda position: None,
    transcribe: "Transcribe | None" = None,
) -> Generator[Record | Rejected, None, int]:
    """Stream the records, not yet cleaned, of files and folders. A bad row is a Rejected.

    Raises InputError at a file that is unreadable or ambiguous; the records before the fault
    have been yielded. `on_progress` is told how many bytes of the current file have been read.
    At its end it returns how many words were dropped as commercials.
    """
    commercial_words = 0
    for path in find_files(paths, options):
        file = TextFile(path, options.encoding, on_progress)
        format_ = format_of(path, options)
        if format_ in (FileFormat.JSON, FileFormat.TABLE):
            format_ = transcript_format(file, options) or format_
        match format_:
            case FileFormat.JSON:
                objects = partial(read_objects, options=options)
                yield from read_table(objects, file, options, has_header=False)
            case FileFormat.TABLE:
                yield from read_table(partial(read_rows, chosen=options.columns), file, options)
            case FileFormat.XLSX | FileFormat.PARQUET:
                sheets = partial(read_sheets, format_=format_, chosen=options.columns)
                yield from read_table(sheets, file, options)
            case FileFormat.AUDIO:
                from polarwatch.ingest.files.recordings import read_recording

                yield from read_recording(path, options, transcribe, on_progress)
            case FileFormat():
                commercial_words += yield from read_captions(file, format_, options)
    return commercial_words


def find_files(paths: Iterable[Path], options: ReadOptions) -> list[Path]:
    """List each file once, folders in order of name. Raises InputError for an unusable path."""
    found: dict[str, Path] = {}
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on some bad names)
            files = _files_under(path, options)
        elif not os.path.exists(path):  # noqa: PTH110
            raise InputError(f"{path}: no such file or folder.")
        elif format_of(path, options):
            files = [path]
        else:
            raise InputError(f"{path}: {_why_unread(path)}")
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def _files_under(folder: Path, options: ReadOptions) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}.")

    files: list[Path] = []
    others: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        shown = (name for name in sorted(names) if not name.startswith((".", "~$")))  # Excel's lock
        for path in (Path(parent, name) for name in shown):
            # A recording takes minutes, and may lie beside its captions, so it must be asked for.
            is_unasked = _is_recording(path) and options.read_as is not FileFormat.AUDIO
            (files if format_of(path, options) and not is_unasked else others).append(path)
    if not files:
        raise InputError(
            f"{folder}: holds no file that ends in {', '.join(_FORMATS)}. "
            + (f"{others[0].name}: {_why_unread(others[0])}" if others else "")
        )
    if others:
        log.warning(
            "Files of no known format, skipped: %d, such as %r.", len(others), str(others[0])
        )
    return files


def format_of(path: Path, options: ReadOptions) -> FileFormat | None:
    if path.name.endswith(_ABOUT_AN_ITEM):
        return None
    if _ARCHIVED_TWEETS.fullmatch((name := _unpacked(path)).name):
        return FileFormat.JSON
    if _is_recording(path):
        return options.read_as or FileFormat.AUDIO
    return _FORMATS.get(name.suffix, options.read_as)


def _is_recording(path: Path) -> bool:
    return bool(_RECORDING.fullmatch(path.suffix.lower()))


def _unpacked(path: Path) -> Path:
    name = Path(path.name.lower())
    return Path(name.stem) if name.suffix in UNPACKERS else name


def _why_unread(path: Path) -> str:
    if path.name.endswith(_ABOUT_AN_ITEM):
        return "describes an Internet Archive item, and holds no captions."
    if _is_recording(path):
        return "to transcribe the recordings in a folder, pass --read-as audio."
    if _unpacked(path).suffix in _PACKED:
        return "unpack it first. Only gzip and zstd are read as they are."
    if _unpacked(path).suffix in _DOCUMENTS:
        return "this format cannot be read. Save it as CSV or XLSX."
    return (
        "the name does not say what format this is. "
        f"Pass --read-as with one of {', '.join(FileFormat)}."
    )
