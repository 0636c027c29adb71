"""Ways to run a network: PyTorch in fp32, which is the reference, and OpenVINO in int8."""

import hashlib
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polarwatch.folders import cached
from polarwatch.records import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import nn

Arrays = tuple["NDArray[Any]", ...]
Runner = Callable[[Sequence[Arrays]], list[Arrays]]  # batches of inputs to batches of outputs

# They deadlock if two threads make the process's first conversion of an array at the same time.
_OPENVINO_BINDINGS = threading.Lock()

log = logging.getLogger(__name__)


class Backend(StrEnum):
    AUTO = "auto"
    OPENVINO = "openvino"
    TORCH = "torch"


# Part of a model's identity: rename a recipe whenever its numbers change. Fastest first.
RECIPES = {Backend.OPENVINO: "int8-1", Backend.TORCH: "fp32"}


class BackendUnfit(InputError):
    """The backend failed its check against fp32 on this machine."""


@dataclass(frozen=True)
class Network:
    """A model as the backends see it. Its functions are module-level, and import torch late."""

    name: str  # of its folder in the cache, so it must change with the weights
    load: Callable[[], "nn.Module"]
    calibration: Callable[[], list[Arrays]]  # inputs; every axis of every input may vary in size
    check: Callable[[Runner, Runner], str | None]  # how a candidate departs from fp32, if it does


def load_runner(network: Network, backend: Backend) -> tuple[Backend, Runner]:
    """Start a backend, building it first if need be. `auto` takes the fastest that is fit."""
    if backend is Backend.TORCH:
        return backend, torch_runner(network.load())
    try:
        return Backend.OPENVINO, openvino_runner(_compiled(network))
    except BackendUnfit as unfit:
        if backend is not Backend.AUTO:
            raise
        log.warning("%s Using PyTorch, which is slower.", unfit)
        return load_runner(network, Backend.TORCH)


def torch_runner(module: "nn.Module") -> Runner:
    import torch

    torch.set_num_threads(threads())

    def run(inputs: Arrays) -> Arrays:
        with torch.inference_mode():
            outputs = module(*map(torch.from_numpy, inputs))
        return tuple(one.numpy() for one in (outputs if isinstance(outputs, tuple) else [outputs]))

    return lambda batches: [run(inputs) for inputs in batches]


def openvino_runner(model: Path) -> Runner:
    """One batch a core at a time, which is faster than all cores on one batch."""
    cores = threads()
    settings = {
        "NUM_STREAMS": cores,
        "INFERENCE_NUM_THREADS": cores,
        "INFERENCE_PRECISION_HINT": "f32",  # else some processors take bf16, with other results
        "ENABLE_CPU_PINNING": False,  # other workers share the machine
    }
    compiled = import_openvino().Core().compile_model(model, "CPU", settings)
    idle = [compiled.create_infer_request() for _ in range(cores)]
    pool = ThreadPoolExecutor(cores)

    def run(inputs: Arrays) -> Arrays:
        request = idle.pop()
        try:
            with _OPENVINO_BINDINGS:
                request.start_async(inputs)
            request.wait()
            with _OPENVINO_BINDINGS:
                return tuple(output.data.copy() for output in request.output_tensors)
        finally:
            idle.append(request)

    return lambda batches: list(pool.map(run, batches))


def import_openvino() -> Any:
    """OpenVINO, without the usage reports that it would send to its makers on import."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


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


def _compiled(network: Network) -> Path:
    def build(folder: Path) -> None:
        log.info("Compiling %s for OpenVINO and checking it (first start only)", network.name)
        # In a process of its own, so that a worker never holds torch or the fp32 weights.
        command = [sys.executable, "-m", "polarwatch.inference.export", str(folder)]
        if subprocess.run(command, input=pickle.dumps(network)).returncode:
            raise InputError(f"Could not compile {network.name}, for the reason above.")

    openvino = import_openvino()
    machine = openvino.__version__ + openvino.Core().get_property("CPU", "FULL_DEVICE_NAME")
    checked_on = hashlib.sha256(machine.encode()).hexdigest()[:8]
    folder = cached(f"{network.name}-{RECIPES[Backend.OPENVINO]}-{checked_on}", build)
    if (verdict := folder / "unfit.txt").exists():
        raise BackendUnfit(f"OpenVINO int8 is not accurate enough here: {verdict.read_text()}.")
    return folder / "model.xml"
