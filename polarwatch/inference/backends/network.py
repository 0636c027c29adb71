"""What every backend is given, and what it gives back."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polarwatch.records import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import nn

Arrays = tuple["NDArray[Any]", ...]
Runner = Callable[[Sequence[Arrays]], list[Arrays]]  # batches of inputs to batches of outputs


class BackendUnfit(InputError):
    """The backend failed its check against fp32 on this machine."""


@dataclass(frozen=True)
class Network:
    """A model as the backends see it. Its functions are module-level, and import torch late."""

    name: str  # of its folder in the cache, so it must change with the weights
    load: Callable[[], "nn.Module"]
    calibration: Callable[[], list[Arrays]]  # inputs; every axis of every input may vary in size
    check: Callable[[Runner, Runner], str | None]  # how a candidate departs from fp32, if it does


def threads() -> int:
    """The cores that inference may use: as asked, or all that this process is allowed."""
    if asked := os.environ.get("POLARWATCH_THREADS"):
        if not asked.isdecimal() or not int(asked):
            raise InputError(f"POLARWATCH_THREADS is {asked!r}, and should be a number of cores.")
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    container_limit = Path("/sys/fs/cgroup/cpu.max")
    if container_limit.exists():
        quota, period = container_limit.read_text().split()
        if quota != "max":
            return max(1, min(cores, round(int(quota) / int(period))))
    return cores
