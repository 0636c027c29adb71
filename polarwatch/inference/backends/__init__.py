"""Ways to run a network, and the choice between them."""

import logging
from enum import StrEnum

from polarwatch.inference.backends import int8
from polarwatch.inference.backends.network import BackendUnfit, Network, Runner
from polarwatch.inference.backends.pytorch import torch_runner

log = logging.getLogger(__name__)


class Backend(StrEnum):
    AUTO = "auto"
    OPENVINO = "openvino"
    TORCH = "torch"


# Part of a model's identity: rename a recipe whenever its numbers change. Fastest first.
RECIPES = {Backend.OPENVINO: int8.RECIPE, Backend.TORCH: "fp32"}


def load_runner(network: Network, backend: Backend) -> tuple[Backend, Runner]:
    """Start a backend, building it first if need be. `auto` takes the fastest that is fit."""
    if backend is Backend.TORCH:
        return backend, torch_runner(network.load())
    try:
        return Backend.OPENVINO, int8.openvino_runner(int8.compiled_model(network))
    except BackendUnfit as unfit:
        if backend is not Backend.AUTO:
            raise
        log.warning("%s Using PyTorch, which is slower.", unfit)
        return load_runner(network, Backend.TORCH)
