"""A network as an ONNX graph in fp16. TensorRT 11 takes each precision from the graph."""

from pathlib import Path

import torch
from torch import Tensor, nn

from polarwatch.inference.backends.network import Network

OPSET = 18  # the oldest that torch writes


def save_graph(network: Network, path: Path) -> None:
    """Inputs are int64 and the output is fp32."""
    module = network.load().half()
    for name, part in list(module.named_modules()):
        if isinstance(part, nn.LayerNorm):
            module.set_submodule(name, _Fp32Norm(part))
    program = network.exported(module.eval())
    torch.onnx.export(
        program, f=path, dynamo=True, opset_version=OPSET, external_data=False, verbose=False
    )


class _Fp32Norm(nn.Module):
    """The squares of the largest activations would overflow fp16."""

    def __init__(self, norm: nn.LayerNorm) -> None:
        super().__init__()
        self.norm = norm.float()

    def forward(self, inputs: Tensor) -> Tensor:
        normal: Tensor = self.norm(inputs.float())
        return normal.half()
