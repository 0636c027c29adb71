"""ONNX Runtime on the CPU with 7-bit weights, whose integer products are exact without VNNI."""

import platform
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from polarwatch.inference.backends.batching import Batching
from polarwatch.inference.backends.building import built
from polarwatch.inference.backends.network import (
    Arrays,
    BackendAbsent,
    BackendUnfit,
    Network,
    Runner,
    threads,
)

GRAPH = "model.onnx"

# A new shape costs nothing here. But a product of one row takes other code, which rounds otherwise.
BATCHING = Batching(step=2, sizes=range(1, 9), tokens=384)


def onnxruntime_runner(network: Network, recipe: str, *, required: bool) -> Runner:
    machine = f"ONNX Runtime {onnxruntime.__version__} {platform.machine()}"
    try:
        return _runner(built(network, recipe, machine, _build))
    except BackendUnfit as unfit:
        if required:
            raise
        # Some weights need more than 7 bits. That is no fault of the machine to warn of.
        raise BackendAbsent(str(unfit)) from None


def _build(network: Network, folder: Path) -> Runner:
    from polarwatch.inference.backends.int7_graph import save_graph

    save_graph(network, folder / GRAPH)
    return _runner(folder)


def _runner(folder: Path) -> Runner:
    """Each core runs its own batch, and all share one copy of the weights."""
    options, cores = onnxruntime.SessionOptions(), threads()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        folder / GRAPH,
        options,
        ["CPUExecutionProvider"],
        disabled_optimizers=["SkipLayerNormFusion"],  # several times slower than its two parts
    )
    names = [one.name for one in session.get_inputs()]

    def run(batch: Arrays) -> NDArray[Any]:
        output: NDArray[Any] = session.run(None, dict(zip(names, batch, strict=True)))[0]
        return output

    return BATCHING.runner(partial(ThreadPoolExecutor(cores).map, run), cores)
