"""Frozen linear maps in 8-bit integers, to train faster on a CPU that has VNNI instructions."""

from typing import Any

import torch
from torch import Tensor, nn

from polarwatch.inference.regard.network import Encoder

Quantized = tuple[Tensor, Tensor]  # integers, and the value of one step in each row


def _quantize(rows: Tensor, columns: Tensor) -> Quantized:
    """Scale each column, then round each row to 255 steps."""
    rows = rows * columns
    step = rows.abs().amax(dim=1, keepdim=True).clamp(min=1e-20) / 127
    return (rows * (1 / step)).round().to(torch.int8), step


def _restore(product: Tensor, row_steps: Tensor, column_steps: Tensor, bias: Tensor) -> Tensor:
    return product * row_steps * column_steps + bias


# Run one operation at a time, these two take longer than the product between them.
_fused_quantize = torch.compile(_quantize, dynamic=True)
_fused_restore = torch.compile(_restore, dynamic=True)


class _Matrix:
    def __init__(self, weight: Tensor, bias: Tensor, smoothing: Tensor) -> None:
        self.integers, steps = _quantize(weight, smoothing)
        self.steps, self.bias, self.inverse = steps.flatten().clone(), bias, 1 / smoothing

    def apply(self, rows: Tensor) -> Tensor:
        integers, steps = _fused_quantize(rows.detach().contiguous(), self.inverse)
        product = torch._int_mm(integers, self.integers.T)
        return _fused_restore(product, steps, self.steps, self.bias)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, linear: "Int8Linear") -> Tensor:
        context.linear = linear
        return linear.matrix.apply(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.linear.transposed.apply(gradient), None


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear, peaks: Tensor) -> None:
        """`peaks` are each input's largest size; half of it moves to the weights (SmoothQuant)."""
        super().__init__()
        weight = linear.weight.detach()
        outputs, inputs = weight.shape
        smoothing = (peaks.clamp(min=1e-2) / weight.abs().amax(dim=0)).sqrt()
        self.matrix = _Matrix(weight, linear.bias.detach(), smoothing)
        self.transposed = _Matrix(weight.T.contiguous(), torch.zeros(inputs), torch.ones(outputs))

    def forward(self, x: Tensor) -> Tensor:
        product: Tensor = _Product.apply(x.flatten(0, -2), self)
        return product.view(*x.shape[:-1], -1)


def quantize(encoder: Encoder, ids: Tensor) -> None:
    """Replace the encoder's frozen linear maps, calibrated on one batch."""
    peaks: dict[nn.Module, Tensor] = {}
    frozen = {
        name: part
        for name, part in encoder.named_modules()
        if isinstance(part, nn.Linear) and not part.weight.requires_grad
    }
    for linear in frozen.values():
        linear.register_forward_pre_hook(
            lambda linear, inputs: peaks.update({linear: inputs[0].flatten(0, -2).abs().amax(0)})
        )
    with torch.no_grad():
        encoder(ids)
    for name, linear in frozen.items():
        encoder.set_submodule(name, Int8Linear(linear, peaks[linear]))
