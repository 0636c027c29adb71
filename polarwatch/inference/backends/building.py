"""What a backend builds once on each machine, and its check against fp32."""

import hashlib
import logging
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from polarwatch.folders import cached
from polarwatch.inference.backends.network import BackendUnfit, Network, Runner
from polarwatch.inference.backends.pytorch import torch_runner
from polarwatch.records import InputError

FAILED_CHECK = "unfit.txt"

log = logging.getLogger(__name__)


def built(
    network: Network, recipe: str, machine: str, build: Callable[[Network, Path], Runner]
) -> Path:
    """The cache folder that `build` fills on first use. `build` must be picklable.

    Raises BackendUnfit if the runner that it returned failed the check against fp32.
    """

    def build_in_subprocess(folder: Path) -> None:
        log.info("Compiling %s in %s and checking it (first start only)", network.name, recipe)
        # In a process of its own, so that a worker never holds what only building needs.
        job = pickle.dumps((network, build, folder))
        if subprocess.run([sys.executable, "-m", __name__], input=job).returncode:
            raise InputError(f"Could not compile {network.name}, for the reason above.")

    key = hashlib.sha256(machine.encode()).hexdigest()[:8]
    folder = cached(f"{network.name}-{recipe}-{key}", build_in_subprocess)
    if (folder / FAILED_CHECK).exists():
        raise BackendUnfit(f"it is not accurate enough here: {(folder / FAILED_CHECK).read_text()}")
    return folder


if __name__ == "__main__":
    network, build, folder = pickle.load(sys.stdin.buffer)
    try:
        if fault := network.check(build(network, folder), torch_runner(network)):
            (folder / FAILED_CHECK).write_text(fault)
    except InputError as error:
        sys.exit(str(error))
