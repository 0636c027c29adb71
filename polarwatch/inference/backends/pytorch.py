"""PyTorch on the CPU in fp32: the reference for every other backend."""

from typing import TYPE_CHECKING

from polarwatch.inference.backends.network import Arrays, Runner, threads

if TYPE_CHECKING:
    from torch import nn


def torch_runner(module: "nn.Module") -> Runner:
    import torch

    torch.set_num_threads(threads())

    def run(inputs: Arrays) -> Arrays:
        with torch.inference_mode():
            outputs = module(*map(torch.from_numpy, inputs))
        return tuple(one.numpy() for one in (outputs if isinstance(outputs, tuple) else [outputs]))

    return lambda batches: [run(inputs) for inputs in batches]
