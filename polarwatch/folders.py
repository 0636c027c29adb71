"""Where polarwatch keeps things, and how the cache is filled."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock


def home_folder() -> Path:
    """The user's data, which cannot be fetched again."""
    return Path(os.environ.get("POLARWATCH_HOME") or platformdirs.user_data_dir("polarwatch"))


def cache_folder() -> Path:
    """Downloads and compiled models, which can."""
    return Path(os.environ.get("POLARWATCH_CACHE") or platformdirs.user_cache_dir("polarwatch"))


def write_private(file: Path, text: str) -> None:
    """Replace a file at once with one that no other user can ever have opened."""
    descriptor, unfinished = tempfile.mkstemp(prefix=f".{file.name}.", dir=file.parent)
    with os.fdopen(descriptor, "w") as output:
        output.write(text)
        output.flush()
        os.fsync(descriptor)
    Path(unfinished).replace(file)


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """The cache's folder of this name, filled by `build` unless an earlier call finished it.

    Other processes wait their turn. What an interrupted build left behind is thrown away.
    """
    folder = cache_folder().absolute() / name
    finished = folder / ".finished"
    if not finished.exists():
        with FileLock(f"{folder}.lock"):
            if not finished.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                build(folder)
                finished.touch()
    return folder
