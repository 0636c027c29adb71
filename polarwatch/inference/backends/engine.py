"""TensorRT 11 on an NVIDIA GPU in fp16."""

import hashlib
import logging
import shutil
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from polarwatch.inference.backends import cuda
from polarwatch.inference.backends.building import built
from polarwatch.inference.backends.network import BackendAbsent, BackendUnfit, Network, Runner

if TYPE_CHECKING:
    from torch import Tensor

ENGINE, CHECKSUM = "model.engine", "model.sha256"

Shape = tuple[int, ...]

log = logging.getLogger(__name__)


class EngineDamaged(BackendUnfit):
    """The cached engine cannot be loaded."""


def tensorrt_runner(network: Network, recipe: str) -> Runner:
    gpu = cuda.find_gpu()
    if not find_spec("tensorrt"):
        raise BackendAbsent("TensorRT is not installed; it comes with polarwatch[gpu]")
    machine = f"TensorRT {_tensorrt()[0].__version__} {gpu.kind} {profile(network)}"
    engine_folder = partial(built, network, recipe, machine, partial(_build, gpu))
    folder = engine_folder()
    with FileLock(f"{folder}.repair.lock"):  # so that no worker deletes what another rebuilds
        try:
            return _load(gpu, folder)
        except EngineDamaged as damage:
            log.warning("Building %s again: %s.", folder, damage)
            shutil.rmtree(folder, ignore_errors=True)
            return _load(gpu, engine_folder())


def profile(network: Network) -> list[tuple[Shape, Shape, Shape]]:
    """The smallest shape of each input, the one to tune for, and the largest."""
    texts, step = max(cuda.BATCHING.sizes), cuda.BATCHING.step
    shapes = []
    for index, largest in enumerate(network.largest):
        smallest = (*[1] * (len(largest) - 1), step)
        usual = smallest if index else (largest[0] // 2,)  # half a window, with one short mention
        shapes.append(((1, *smallest), (texts, *usual), (texts, *largest)))
    return shapes


@cache
def _tensorrt() -> tuple[Any, Any, Any]:
    """The module, and a logger and a runtime, which must outlive every engine."""
    trt = import_module("tensorrt")
    logger = trt.Logger(trt.Logger.WARNING)
    return trt, logger, trt.Runtime(logger)


def _build(gpu: cuda.Gpu, network: Network, folder: Path) -> Runner:
    from polarwatch.inference.backends.fp16_graph import save_graph

    folder.chmod(0o700)  # an engine is native code
    save_graph(network, graph := folder / "model.onnx")
    trt, logger, _ = _tensorrt()
    builder = trt.Builder(logger)
    definition = builder.create_network(0)  # strongly typed, as all are since version 11
    parser = trt.OnnxParser(definition, logger)
    if not parser.parse_from_file(str(graph)):
        errors = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise BackendUnfit(f"TensorRT could not read the graph: {errors}")

    shapes, config = builder.create_optimization_profile(), builder.create_builder_config()
    for index, (smallest, usual, largest) in enumerate(profile(network)):
        shapes.set_shape(definition.get_input(index).name, smallest, usual, largest)
    if config.add_optimization_profile(shapes) < 0:
        raise BackendUnfit(f"TensorRT refused the shapes {profile(network)}")
    if (engine := builder.build_serialized_network(definition, config)) is None:
        raise BackendUnfit("TensorRT could not build an engine")
    (folder / ENGINE).write_bytes(engine)
    (folder / CHECKSUM).write_bytes(hashlib.sha256(engine).digest())
    graph.unlink()
    return _load(gpu, folder)


def _load(gpu: cuda.Gpu, folder: Path) -> Runner:
    import torch

    try:
        saved, checksum = (folder / ENGINE).read_bytes(), (folder / CHECKSUM).read_bytes()
    except FileNotFoundError as error:
        raise EngineDamaged(f"{error.filename} is missing") from None
    if hashlib.sha256(saved).digest() != checksum:  # TensorRT itself may accept a truncated file
        raise EngineDamaged("the engine does not match its checksum")
    trt, _, runtime = _tensorrt()
    if (engine := runtime.deserialize_cuda_engine(saved)) is None:
        raise EngineDamaged("TensorRT could not load the engine")
    if (context := engine.create_execution_context()) is None:
        raise BackendUnfit("TensorRT could not start the engine; the GPU may be short of memory")
    names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
    *input_names, output_name = sorted(
        names, key=lambda name: engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT
    )

    def forward(*inputs: "Tensor") -> "Tensor":
        """Each tensor is an allocation of its own, and so aligned as TensorRT needs."""
        for name, tensor in zip(input_names, inputs, strict=True):
            _require(context.set_input_shape(name, tuple(tensor.shape)), f"shape {tensor.shape}")
            _require(context.set_tensor_address(name, tensor.data_ptr()), f"the address of {name}")
        shape = tuple(context.get_tensor_shape(output_name))
        output = torch.empty(shape, dtype=torch.float32, device=gpu.device)
        _require(context.set_tensor_address(output_name, output.data_ptr()), "the output's address")
        stream = 0 if gpu.device == "cpu" else torch.cuda.current_stream().cuda_stream
        _require(context.execute_async_v3(stream), "to run")
        return output

    return gpu.runner(forward)


def _require(accepted: bool, what: str) -> None:
    if not accepted:
        raise RuntimeError(f"TensorRT refused {what}")
