"""PyTorch on the CPU in fp32: the reference for every other backend."""

import threading
from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from polarwatch.inference.backends.batching import Batching
from polarwatch.inference.backends.network import Arrays, Network, Runner, threads

BATCHING = Batching(step=4, sizes=range(1, 17), tokens=2048)


def torch_runner(network: Network) -> Runner:
    import torch

    torch.set_num_threads(threads())
    module, busy = network.load(), threading.Lock()  # each call takes every core

    def run(batches: Iterable[Arrays]) -> list[NDArray[Any]]:
        with busy, torch.inference_mode():
            return [module(*map(torch.from_numpy, batch)).numpy() for batch in batches]

    return BATCHING.runner(run)
