"""OpenVINO on the CPU, in int8 or fp32."""

import logging
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.inference.backends.batching import Batching
from polarwatch.inference.backends.building import built
from polarwatch.inference.backends.network import Arrays, BackendAbsent, Network, Runner, threads

# A 400-row matrix product runs a third faster than a 50-row one. But OpenVINO generates and keeps
# code for each input shape, so the shapes are kept few.
BATCHING = Batching(step=4, sizes=(1, 2, 4, 8), tokens=640)

# The bindings deadlock if two threads make the first array conversion at the same time.
_OPENVINO_BINDINGS = threading.Lock()

log = logging.getLogger(__name__)


def openvino_runner(network: Network, recipe: str, *, required: bool) -> Runner:
    """Without VNNI, int8 is emulated if it is `required`. That is no faster than fp32."""
    int8 = recipe.startswith("int8")
    emulated = int8 and products_overflow()
    if emulated and not required:
        raise BackendAbsent("this processor has no VNNI instructions")
    if emulated:
        log.info("This processor has no VNNI instructions, so %s emulates int8.", network.name)
    openvino = import_openvino()
    machine = openvino.__version__ + openvino.Core().get_property("CPU", "FULL_DEVICE_NAME")
    build = partial(_build, int8=int8, emulated=emulated)
    return _runner(built(network, f"{recipe}-emulated" if emulated else recipe, machine, build))


def import_openvino() -> Any:
    """OpenVINO, without the usage reports that it would send to its makers on import."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def products_overflow() -> bool:
    """Without VNNI, pairs of int8 products are added in 16 bits, and large ones come out wrong.

    Smaller weights would avoid that, but with AVX2 OpenVINO's int8 is slower than fp32 anyway.
    """
    openvino, width = import_openvino(), 64
    op, inputs = openvino.opset13, openvino.opset13.parameter([1, width, width], np.float32)
    rounded = op.fake_quantize(inputs, *map(np.float32, (0, 255, 0, 255)), 256)
    integers = op.convert(op.constant(np.full((width, width), 127, np.int8)), "f32")
    weights = op.multiply(integers, np.full((width, 1), 0.5, np.float32))
    model = openvino.Model([op.matmul(rounded, weights, False, True)], [inputs])
    with _OPENVINO_BINDINGS:
        sums = _compile(model, cores=1)(np.full((1, width, width), 255, np.float32))[0]
    return not np.allclose(sums, width * 255 * 127 * 0.5)


def _build(network: Network, folder: Path, *, int8: bool, emulated: bool) -> Runner:
    from polarwatch.inference.backends.quantization import in_fp32, quantized

    openvino = import_openvino()
    graph = network.exported(quantized(network) if int8 else network.load())
    model = openvino.convert_model(in_fp32(graph) if emulated else graph)
    openvino.save_model(model, folder / "model.xml", compress_to_fp16=False)
    return _runner(folder)


def _compile(model: Any, cores: int) -> Any:
    """Each core runs its own batch, which is faster than all cores sharing one."""
    settings = {
        "NUM_STREAMS": cores,
        "INFERENCE_NUM_THREADS": cores,
        "INFERENCE_PRECISION_HINT": "f32",  # else some processors take bf16, with other results
        "ENABLE_CPU_PINNING": False,  # other workers share the machine
    }
    return import_openvino().Core().compile_model(model, "CPU", settings)


def _runner(folder: Path) -> Runner:
    cores = threads()
    compiled = _compile(folder / "model.xml", cores)
    idle = [compiled.create_infer_request() for _ in range(cores)]

    def run(batch: Arrays) -> NDArray[Any]:
        request = idle.pop()
        try:
            with _OPENVINO_BINDINGS:
                request.start_async(batch)
            request.wait()
            with _OPENVINO_BINDINGS:
                output: NDArray[Any] = request.get_output_tensor().data.copy()
            return output
        finally:
            idle.append(request)

    return BATCHING.runner(partial(ThreadPoolExecutor(cores).map, run), cores)
