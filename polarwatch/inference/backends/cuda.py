"""Finding an NVIDIA GPU, moving batches to and from it, and running PyTorch on it in fp16."""

import ctypes
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from polarwatch.inference.backends.batching import Batching
from polarwatch.inference.backends.building import built
from polarwatch.inference.backends.network import (
    Arrays,
    BackendAbsent,
    BackendUnfit,
    Network,
    Runner,
)

if TYPE_CHECKING:
    from torch import Tensor

BATCHING = Batching(step=8, sizes=range(1, 65), tokens=8192)  # tensor cores work in eights


@dataclass(frozen=True)
class Gpu:
    kind: str  # its name and compute capability: part of the cache key
    device: str = "cuda"

    def runner(self, forward: Callable[..., "Tensor"]) -> Runner:
        """`forward` queues work on the current stream, and may return before it is done."""
        import torch

        stream, busy = torch.Stream(self.device), threading.Lock()

        def stage(array: NDArray[Any]) -> "Tensor":
            tensor = torch.from_numpy(array)
            return tensor if self.device == "cpu" else tensor.pin_memory()

        def run(batches: Iterable[Arrays]) -> list[NDArray[Any]]:
            results = []
            with busy, stream, torch.inference_mode():
                for batch in batches:
                    staged = list(map(stage, batch))  # while the batch before it runs
                    stream.synchronize()  # the previous batch's tensors may be freed only now
                    inputs = [one.to(self.device, non_blocking=True) for one in staged]
                    output = forward(*inputs)
                    results.append(output.to("cpu", non_blocking=True))  # into pinned memory
                stream.synchronize()
            return [result.numpy() for result in results]

        return BATCHING.runner(run)


def find_gpu() -> Gpu:
    """The first visible GPU. Asks the driver first, to spare other machines importing torch."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise BackendAbsent("there is no NVIDIA driver") from None
    if status := driver.cuInit(0):
        raise BackendAbsent(f"the NVIDIA driver offers no GPU (CUDA error {status})")
    import torch

    if not torch.cuda.is_available():
        raise BackendUnfit(f"PyTorch {torch.__version__} cannot use this GPU or its driver")
    return Gpu(f"{torch.cuda.get_device_name()} {torch.cuda.get_device_capability()}")


def cuda_runner(network: Network, recipe: str) -> Runner:
    gpu = find_gpu()
    import torch

    start = partial(_start, gpu)
    return start(network, built(network, recipe, f"torch {torch.__version__} {gpu.kind}", start))


def _start(gpu: Gpu, network: Network, _folder: Path) -> Runner:
    """Nothing is compiled: the folder only records the check."""
    return gpu.runner(network.load().half().to(gpu.device))
