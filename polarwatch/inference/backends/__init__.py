"""Ways to run a network, and the choice between them."""

import logging
import re
from enum import StrEnum

from polarwatch.inference.backends.network import BackendAbsent, BackendUnfit, Network, Runner

log = logging.getLogger(__name__)


class Backend(StrEnum):
    AUTO = "auto"
    TENSORRT = "tensorrt"
    CUDA = "cuda"
    OPENVINO = "openvino"
    ONNXRUNTIME = "onnxruntime"
    OPENVINO_FP32 = "openvino-fp32"
    TORCH = "torch"


# Part of a model's identity: rename a recipe whenever its numbers change. Fastest first.
RECIPES = {
    Backend.TENSORRT: "fp16-1",
    Backend.CUDA: "fp16-1",
    Backend.OPENVINO: "int8-3",
    Backend.ONNXRUNTIME: "int7-1",
    Backend.OPENVINO_FP32: "fp32",
    Backend.TORCH: "fp32",
}


def load_runner(
    network: Network, backend: Backend, stored: str | None = None
) -> tuple[Backend, Runner]:
    """Start a backend, building it first if need be.

    `auto` takes the fastest that works. If `stored`, a model identity from the database, names a
    recipe, only backends with that recipe are tried.
    """
    named = set(re.split("[ /]", stored or "")) & set(RECIPES.values())
    options: list[Backend]
    if backend is not Backend.AUTO:
        options, why = [backend], "as asked"
    elif named:
        options = [option for option, recipe in RECIPES.items() if recipe in named]
        why = f"as the database was filled in {named.pop()}"
    else:
        options, why = list(RECIPES), "as the fastest that works here"

    reasons, faulty = "", False
    for option in options:
        try:
            runner = _start(option, network, required=len(options) == 1)
        except BackendUnfit as unfit:
            reasons += f" Not {option}: {str(unfit).rstrip('.')}."
            faulty |= not isinstance(unfit, BackendAbsent)
            continue
        level = logging.WARNING if faulty else logging.INFO
        log.log(level, "%s runs on %s, %s.%s", network.name, option, why, reasons)
        return option, runner
    failure = BackendUnfit if faulty else BackendAbsent
    raise failure(f"{network.name} must run on {' or '.join(options)}, {why}.{reasons}")


def _start(backend: Backend, network: Network, *, required: bool) -> Runner:
    from polarwatch.inference.backends import cuda, engine, openvino, pytorch

    if backend is Backend.TORCH:
        return pytorch.torch_runner(network)
    if backend in (Backend.OPENVINO, Backend.OPENVINO_FP32):
        return openvino.openvino_runner(network, RECIPES[backend], required=required)
    if backend is Backend.ONNXRUNTIME:
        from polarwatch.inference.backends.onnxruntime import onnxruntime_runner

        return onnxruntime_runner(network, RECIPES[backend], required=required)
    try:
        start = cuda.cuda_runner if backend is Backend.CUDA else engine.tensorrt_runner
        return start(network, RECIPES[backend])
    except BackendUnfit:
        raise
    except Exception as error:  # drivers and GPU libraries fail in many ways, and a CPU remains
        raise BackendUnfit(str(error)) from error
