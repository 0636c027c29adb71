"""A network as an ONNX graph of ONNX Runtime's integer products, with weights of 7 bits."""

import logging
from pathlib import Path

import torch
from onnxscript import FLOAT, opset20
from torch import Tensor, nn
from torch.onnx.ops import symbolic

from polarwatch.inference.backends.network import Network
from polarwatch.inference.backends.quantization import Int8Product, quantized

# Without VNNI, pairs of products are added in 16 bits. 2 × 255 × 63 fits there, so sums are exact.
# Unsigned weights of 8 bits are widened first, which is exact too, but a fifth slower.
WEIGHT_BITS = 7


def save_graph(network: Network, path: Path) -> None:
    """Each product rounds its own inputs. The other simulated rounding, attention's, is dropped."""
    module = quantized(network, 8 if network.needs_eight_bits else WEIGHT_BITS)
    for name, part in list(module.named_modules()):
        if isinstance(part, Int8Product):
            module.set_submodule(name, _IntegerProduct(part, network.needs_eight_bits))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns of missing torchvision
    rounding = torch.ops.aten.fake_quantize_per_tensor_affine.default
    torch.onnx.export(
        network.exported(module.eval()),
        f=path,
        dynamo=True,
        opset_version=opset20.version,  # the first with GELU as one operation
        custom_translation_table={rounding: _unrounded},
        optimize=False,  # ONNX Runtime does that itself, and far sooner
        external_data=False,
        verbose=False,
    )


def _unrounded(values: FLOAT, step: float, zero: int, low: int, high: int) -> FLOAT:
    return opset20.Identity(values)


class _IntegerProduct(nn.Module):
    """Stands in for an Int8Product, and rounds its inputs to bytes."""

    def __init__(self, simulated: Int8Product, unsigned: bool) -> None:
        super().__init__()
        zero, kind = (128, torch.uint8) if unsigned else (0, torch.int8)
        self.integers = nn.Buffer((simulated.integers.T.short() + zero).to(kind).contiguous())
        self.zero = nn.Buffer(torch.tensor(zero, dtype=kind))
        self.steps = nn.Buffer(simulated.steps.flatten())
        self.input_step = nn.Buffer(torch.tensor(1.0))

    def forward(self, levels: Tensor, bias: Tensor) -> Tensor:
        rounded = symbolic(
            "QuantizeLinear", (levels, self.input_step), dtype=torch.uint8, shape=levels.shape
        )
        return symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (rounded, self.integers, self.input_step, self.steps, None, self.zero, bias),
            dtype=torch.float32,
            shape=(*levels.shape[:-1], len(bias)),
            version=1,
        )
