"""Writing private files, and filling the cache."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from polarwatch.settings import read_settings


def write_private(file: Path, text: str) -> None:
    """Replace a file atomically. The new file is never readable by other users."""
    descriptor, unfinished = tempfile.mkstemp(prefix=f".{file.name}.", dir=file.parent)
    with os.fdopen(descriptor, "w") as output:
        output.write(text)
        output.flush()
        os.fsync(descriptor)
    Path(unfinished).replace(file)


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """The cache's folder of this name, filled by `build` unless an earlier call finished it.

    Other processes wait for the build. What an interrupted build left behind is deleted.
    """
    folder = read_settings().cache.absolute() / name
    finished = folder / ".finished"
    if not finished.exists():
        with FileLock(f"{folder}.lock"):
            if not finished.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                build(folder)
                finished.touch()
    return folder
