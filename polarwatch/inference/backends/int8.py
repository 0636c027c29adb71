"""OpenVINO on the CPU in int8."""

import hashlib
import logging
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polarwatch.folders import cached
from polarwatch.inference.backends.network import Arrays, BackendUnfit, Network, Runner, threads
from polarwatch.records import InputError

if TYPE_CHECKING:
    pass

RECIPE = "int8-1"

# They deadlock if two threads make the process's first conversion of an array at the same time.
_OPENVINO_BINDINGS = threading.Lock()

log = logging.getLogger(__name__)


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


def compiled_model(network: Network) -> Path:
    def build(folder: Path) -> None:
        log.info("Compiling %s for OpenVINO and checking it (first start only)", network.name)
        # In a process of its own, so that a worker never holds torch or the fp32 weights.
        command = [sys.executable, "-m", "polarwatch.inference.backends.int8_export", str(folder)]
        if subprocess.run(command, input=pickle.dumps(network)).returncode:
            raise InputError(f"Could not compile {network.name}, for the reason above.")

    openvino = import_openvino()
    machine = openvino.__version__ + openvino.Core().get_property("CPU", "FULL_DEVICE_NAME")
    checked_on = hashlib.sha256(machine.encode()).hexdigest()[:8]
    folder = cached(f"{network.name}-{RECIPE}-{checked_on}", build)
    if (verdict := folder / "unfit.txt").exists():
        raise BackendUnfit(f"OpenVINO int8 is not accurate enough here: {verdict.read_text()}.")
    return folder / "model.xml"
