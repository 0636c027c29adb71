"""Frozen linear maps in 8-bit integers, to train faster on a CPU that has VNNI instructions."""

from typing import Any

import torch
from torch import Tensor, nn

from polarwatch.inference.regard.network import Encoder

Quantized = tuple[Tensor, Tensor]  # integers, and each row's scale


def _quantize(rows: Tensor, columns: Tensor) -> Quantized:
    """Scale each column, then round each row to int8."""
    rows = rows * columns
    scale = rows.abs().amax(dim=1, keepdim=True).clamp(min=1e-20) / 127
    return (rows * (1 / scale)).round().to(torch.int8), scale


def _restore(product: Tensor, row_scales: Tensor, column_scales: Tensor, bias: Tensor) -> Tensor:
    return product * row_scales * column_scales + bias


# Uncompiled, these two take longer than the matrix product itself.
_fused_quantize = torch.compile(_quantize, dynamic=True)
_fused_restore = torch.compile(_restore, dynamic=True)


class _Matrix:
    def __init__(self, weight: Tensor, bias: Tensor, smoothing: Tensor) -> None:
        self.integers, scales = _quantize(weight, smoothing)
        self.scales, self.bias, self.inverse = scales.flatten().clone(), bias, 1 / smoothing

    def apply(self, rows: Tensor) -> Tensor:
        integers, scales = _fused_quantize(rows.detach().contiguous(), self.inverse)
        product = torch._int_mm(integers, self.integers.T)
        return _fused_restore(product, scales, self.scales, self.bias)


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
        """SmoothQuant with alpha 0.5. `peaks` holds each input channel's largest magnitude."""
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
