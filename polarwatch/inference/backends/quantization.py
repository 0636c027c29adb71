"""Static int8 for BERT-like networks, close enough to fp32 to measure polarization with.

Stock recipes move `sp` by 0.005 or more. Nearly all of that error comes from a few feed-forward
neurons that fire a hundred times harder than the rest and so take up the whole int8 range. Here
they stay in fp32. The other inputs are centred, and scaled as in SmoothQuant.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

LOUD_NEURONS = 16  # of 3,072 in a layer; keeping 64 measured no better
SMOOTHING = 0.7  # the share of an input's range that moves into the weights
GELU_SMOOTHING = 0.5  # less, because a sparse neuron's range is known only roughly
GELU_FLOOR = -0.17


def _rounding_keeps_shape(inputs: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    """torch.export has to be told."""
    return torch.empty_like(inputs), torch.empty_like(inputs, dtype=torch.bool)


torch.library.register_fake(
    "aten::fake_quantize_per_tensor_affine_cachemask", _rounding_keeps_shape
)


@dataclass
class _Seen:
    """What calibration fed one linear layer, by input channel."""

    low: Tensor
    high: Tensor
    total: Tensor
    rows: int

    @property
    def mean(self) -> Tensor:
        return self.total / self.rows


@torch.no_grad()
def quantize(network: nn.Module, calibration: Iterable[tuple[Tensor, ...]]) -> None:
    """Change the linear layers of every transformer layer, in place, to simulate int8.

    A transformer layer is a module with `intermediate` and `output` parts, as transformers names
    them. OpenVINO turns the simulated operations into real ones.
    """
    seen = _observe(network, calibration)
    for layer in list(network.modules()):
        if not (hasattr(layer, "intermediate") and hasattr(layer, "output")):
            continue
        up, down = (layer.get_submodule(f"{part}.dense") for part in ("intermediate", "output"))
        assert isinstance(up, nn.Linear)
        assert isinstance(down, nn.Linear)
        layer.set_submodule("intermediate", nn.Identity())
        layer.set_submodule("output.dense", nn.Identity())
        for name, part in list(layer.named_modules()):
            if isinstance(part, nn.Linear):
                layer.set_submodule(name, _centred(part.weight, part.bias, seen[part]))
        layer.set_submodule("intermediate", _FeedForward(up, down, seen[up], seen[down]))


def _observe(
    network: nn.Module, calibration: Iterable[tuple[Tensor, ...]]
) -> dict[nn.Module, _Seen]:
    seen: dict[nn.Module, _Seen] = {}

    def note(part: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        rows = inputs[0].flatten(0, -2)
        so_far = seen.get(part) or _Seen(rows[0], rows[0], torch.zeros_like(rows[0]), 0)
        seen[part] = _Seen(
            so_far.low.minimum(rows.amin(0)),
            so_far.high.maximum(rows.amax(0)),
            so_far.total + rows.sum(0),
            so_far.rows + len(rows),
        )

    parts = [part for part in network.modules() if isinstance(part, nn.Linear)]
    hooks = [part.register_forward_pre_hook(note) for part in parts]
    for inputs in calibration:
        network(*inputs)
    for hook in hooks:
        hook.remove()
    return seen


class _Int8Linear(nn.Module):
    """`linear(x, weight, bias)`, with the inputs and the weights rounded to 8 bits."""

    def __init__(
        self, weight: Tensor, bias: Tensor, seen: _Seen, centre: Tensor, smoothing: float
    ) -> None:
        super().__init__()
        reach = (seen.high - centre).maximum(centre - seen.low)
        scale = reach.clamp(min=reach.median()) ** smoothing / weight.norm(dim=0) ** (1 - smoothing)
        low, high = ((seen.low - centre) / scale).min(), ((seen.high - centre) / scale).max()
        step = (high - low) / 255
        self.gain = nn.Buffer(1 / (scale * step))
        self.shift = nn.Buffer((-low / step).round() - centre * self.gain)
        self.weight_steps = nn.Buffer((weight / self.gain).abs().amax(1, keepdim=True) / 127)
        self.weight = nn.Buffer((weight / self.gain / self.weight_steps).round().to(torch.int8))
        # The bias undoes the shift, and makes the output exact for the mean input.
        unbiased = linear(seen.mean * self.gain + self.shift, self.weight * self.weight_steps)
        self.bias = nn.Buffer(linear(seen.mean, weight, bias) - unbiased)

    def forward(self, inputs: Tensor) -> Tensor:
        unsigned = inputs * self.gain + self.shift
        rounded = torch.fake_quantize_per_tensor_affine(unsigned, 1.0, 0, 0, 255)
        return linear(rounded, self.weight.float() * self.weight_steps, self.bias)


def _centred(weight: Tensor, bias: Tensor, seen: _Seen) -> _Int8Linear:
    return _Int8Linear(weight, bias, seen, (seen.low + seen.high) / 2, SMOOTHING)


class _FeedForward(nn.Module):
    """Up, GELU and down: in int8 for the quiet neurons, plus fp32 for the loud ones."""

    def __init__(self, up: nn.Linear, down: nn.Linear, seen_up: _Seen, seen_down: _Seen) -> None:
        super().__init__()
        by_loudness = (seen_down.high * down.weight.norm(dim=0)).argsort(descending=True)
        loud, quiet = by_loudness[:LOUD_NEURONS], by_loudness[LOUD_NEURONS:].sort().values
        self.loud_up = nn.Buffer(up.weight[loud])
        self.loud_bias = nn.Buffer(up.bias[loud])
        self.loud_down = nn.Buffer(down.weight[:, loud])
        high = seen_down.high[quiet]
        low = torch.full_like(high, GELU_FLOOR)
        seen = _Seen(low, high, seen_down.total[quiet], seen_down.rows)
        self.up = _centred(up.weight[quiet], up.bias[quiet], seen_up)
        self.down = _Int8Linear(
            down.weight[:, quiet], down.bias, seen, torch.zeros_like(high), GELU_SMOOTHING
        )

    def forward(self, inputs: Tensor) -> Tensor:
        gelu: Callable[[Tensor], Tensor] = nn.functional.gelu
        loud = linear(gelu(linear(inputs, self.loud_up, self.loud_bias)), self.loud_down)
        result: Tensor = self.down(gelu(self.up(inputs))) + loud
        return result
