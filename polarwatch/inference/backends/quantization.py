"""Static int8 for BERT-like networks, close enough to fp32 to measure polarization with.

Stock recipes move `sp` by 0.005 or more, because a few values are a hundred times the rest and
take up the whole int8 range. Here the loudest feed-forward neurons stay in fp32, and the loudest
inputs get several int8 columns each. The others are scaled as in SmoothQuant.

The result is the same on every machine. Sums depend on the order of their terms, and so on threads
and instruction sets; so they are made in float64, and then snapped to a far coarser grid.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.nn.functional import gelu, linear

from polarwatch.inference.backends.network import Arrays, Network

LOUD_NEURONS = 16  # of 3,072 in a layer; keeping 64 measured no better
SPARE_COLUMNS = 32  # beside the 768 inputs of a feed-forward block
SMOOTHING = 0.6  # the share of an input's range that moves into the weights
GELU_FLOOR = -0.17
# A neuron fires too rarely for calibration to see its peak. So each gets room above the peak seen,
# and no less than this quantile of its layer's peaks.
HEADROOM, LEAST_PEAK = 1.2, 0.95
ZERO_LEVEL = 20  # where each token has its own step; the levels below it cover GELU's dip
FEWEST_OUTPUTS = 64  # a smaller map costs next to nothing in fp32
GRID = 2**-12  # billions of times what two float64 sums of the same terms differ by


def _rounding_keeps_shape(inputs: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    """torch.export has to be told."""
    return torch.empty_like(inputs), torch.empty_like(inputs, dtype=torch.bool)


torch.library.register_fake(
    "aten::fake_quantize_per_tensor_affine_cachemask", _rounding_keeps_shape
)


class Factor(nn.Identity):
    """Marks a factor of a product in attention that has no loud values, and so can be int8."""


@dataclass(frozen=True)
class _Seen:
    """What calibration fed a linear map, by input channel."""

    low: Tensor
    high: Tensor
    mean: Tensor
    first: Tensor  # the mean of the texts' first tokens


@dataclass
class _Input:
    readers: list[nn.Linear]
    texts: list[Tensor] = field(default_factory=list)  # low, high, mean and first of each

    def seen(self) -> _Seen:
        low, high, mean, first = torch.stack(self.texts, dim=1)
        return _Seen(*map(_snap, (low.amin(0), high.amax(0), mean.mean(0), first.mean(0))))


@torch.no_grad()
def quantized(network: Network) -> nn.Module:
    """The network, simulating int8. OpenVINO turns the simulated operations into real ones."""
    module = network.load()
    words = {one: one.weight.dtype for one in module.modules() if isinstance(one, nn.Embedding)}
    for table in module.double().buffers():
        if table.is_floating_point():
            table.copy_(_snap(table))
    inputs, peaks = _observe(module, network.calibration())

    # As transformers names the parts of a layer.
    layers = [one for one in module.modules() if hasattr(one, "intermediate")]
    for depth, layer in enumerate(layers):
        up, down = (
            inputs.pop(layer.get_submodule(f"{p}.dense")) for p in ("intermediate", "output")
        )
        by_token = depth < network.delicate_layers
        layer.set_submodule("intermediate", _FeedForward(up, down, by_token))
        layer.set_submodule("output.dense", nn.Identity())

    names = {part: name for name, part in module.named_modules()}
    for factor, peak in peaks.items():
        module.set_submodule(names[factor], _Int8Factor(peak))
    for shared in inputs.values():
        seen, weight = shared.seen(), torch.cat([part.weight for part in shared.readers])
        if len(weight) >= FEWEST_OUTPUTS:
            rounding = _smoothed(weight, seen)
            for part in shared.readers:
                int8 = _Int8Linear(part.weight, part.bias, seen.mean, rounding)
                module.set_submodule(names[part], int8)
    module.float()
    for embedding, precision in words.items():
        embedding.to(precision)
    return module


def in_fp32(graph: ExportedProgram) -> ExportedProgram:
    """The same rounding as plain arithmetic, which OpenVINO does not turn into integer products."""

    def rounded(values: Tensor, step: float, zero: int, low: int, high: int) -> Tensor:
        return (values * (1 / step)).round().clamp(low - zero, high - zero) * step

    rounding = torch.ops.aten.fake_quantize_per_tensor_affine.default
    plain: ExportedProgram = graph.run_decompositions({rounding: rounded})
    return plain


def _snap(values: Tensor) -> Tensor:
    return (values / GRID).round() * GRID + 0.0  # which turns -0.0 into 0.0


def _observe(
    module: nn.Module, calibration: list[Arrays]
) -> tuple[dict[nn.Module, _Input], dict[nn.Module, float]]:
    """Each input under the first map that reads it, and the peak of each factor.

    Queries, keys and values share one input.
    """
    inputs: dict[nn.Module, _Input] = {}
    peaks: dict[nn.Module, float] = {}
    latest: tuple[Tensor, _Input] | None = None

    def note(part: nn.Linear, arguments: tuple[Tensor, ...]) -> None:
        nonlocal latest
        if latest is None or latest[0] is not arguments[0]:
            latest = arguments[0], inputs.setdefault(part, _Input([part]))
            rows = arguments[0].flatten(0, -2)
            latest[1].texts.append(torch.stack([rows.amin(0), rows.amax(0), rows.mean(0), rows[0]]))
        elif part not in latest[1].readers:
            latest[1].readers.append(part)

    def note_peak(part: Factor, arguments: tuple[Tensor, ...]) -> None:
        peaks[part] = max(peaks.get(part, 0), _snap(arguments[0].abs().max()).item())

    parts = list(module.modules())
    hooks = [part.register_forward_pre_hook(note) for part in parts if isinstance(part, nn.Linear)]
    hooks += [one.register_forward_pre_hook(note_peak) for one in parts if isinstance(one, Factor)]
    for text in calibration:
        module(*(torch.from_numpy(array)[None] for array in text))
    for hook in hooks:
        hook.remove()
    return inputs, peaks


class _Int8Factor(nn.Module):
    def __init__(self, peak: float) -> None:
        super().__init__()
        self.step = peak / 127

    def forward(self, values: Tensor) -> Tensor:
        return torch.fake_quantize_per_tensor_affine(values, self.step, 0, -128, 127)


class _Rounding(nn.Module):
    """Inputs as whole numbers from 0 to 255: a column for each, and more for those `repeated`."""

    def __init__(self, gain: Tensor, shift: Tensor, repeated: Tensor | None = None) -> None:
        super().__init__()
        self.gain, self.shift = nn.Buffer(gain), nn.Buffer(shift)
        self.repeated = None if repeated is None else nn.Buffer(repeated)

    def widened(self, values: Tensor) -> Tensor:
        if self.repeated is None:
            return values
        return torch.cat([values, values.index_select(-1, self.repeated)], dim=-1)

    def forward(self, inputs: Tensor) -> Tensor:
        if self.repeated is None:
            return _to_bytes(inputs * self.gain + self.shift)
        parts, width = (inputs, inputs.index_select(-1, self.repeated)), inputs.shape[-1]
        columns = zip(parts, self.gain.split(width), self.shift.split(width), strict=True)
        # Joined after rounding, when there is a quarter as much to copy.
        return torch.cat([_to_bytes(part * gain + shift) for part, gain, shift in columns], dim=-1)


def _to_bytes(values: Tensor) -> Tensor:
    return torch.fake_quantize_per_tensor_affine(values, 1.0, 0, 0, 255)


class _Int8Weight(nn.Module):
    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.steps = nn.Buffer(weight.abs().amax(1, keepdim=True) / 127)
        self.integers = nn.Buffer((weight / self.steps).round().to(torch.int8))

    def forward(self) -> Tensor:
        return self.integers.to(self.steps.dtype) * self.steps


def _smoothed(weight: Tensor, seen: _Seen, spare: int = 0) -> _Rounding:
    """Centre and scale each input. One with several columns fills one after the other."""
    spread = seen.high - seen.low
    ceiling = spread.quantile(0.98) if spare else spread.max()
    scale = spread.clamp(spread.median(), ceiling) ** SMOOTHING
    scale /= weight.norm(dim=0) ** (1 - SMOOTHING)
    # The spare columns go where they make the common step smallest.
    steps = (spread / scale / 255)[:, None] / torch.arange(1, spare + 2)
    largest = _snap(steps / GRID).flatten().argsort(descending=True, stable=True)[: spare + 1]
    repeated, place = largest[:spare] // (spare + 1), largest[:spare] % (spare + 1) + 1
    gain = _snap(1 / (scale * steps.flatten()[largest[spare]]))
    columns = 1 + repeated.bincount(minlength=len(spread))
    # Every token attends to the first, which hardly varies. So it gets a level of its own.
    level = 127.5 * columns + (seen.first - (seen.low + seen.high) / 2) * gain
    shift = _snap(level.round() - seen.first * gain)
    if not spare:
        return _Rounding(gain, shift)
    return _Rounding(
        torch.cat([gain, gain[repeated]]),
        torch.cat([shift, shift[repeated] - 255 * place]),
        repeated,
    )


class _Int8Linear(nn.Module):
    """`linear(x, weight, bias)`, with the inputs and the weights rounded to 8 bits."""

    def __init__(self, weight: Tensor, bias: Tensor, mean: Tensor, rounding: _Rounding) -> None:
        super().__init__()
        self.rounding = rounding
        self.weight = _Int8Weight(rounding.widened(weight) / rounding.gain)
        # The bias undoes the shift, and makes the output exact for the mean input.
        levels = (rounding.widened(mean) * rounding.gain + rounding.shift).clamp(0, 255)
        self.bias = nn.Buffer(_snap(linear(mean, weight, bias) - linear(levels, self.weight())))

    def forward(self, inputs: Tensor) -> Tensor:
        return linear(self.rounding(inputs), self.weight(), self.bias)


class _Int8ByToken(nn.Module):
    """The same for what GELU gives, with a step for each token: slower, but nothing is clipped."""

    def __init__(self, weight: Tensor, bias: Tensor, mean: Tensor, peaks: Tensor) -> None:
        super().__init__()
        self.gain = nn.Buffer(_snap((peaks.median() / peaks.clamp(min=peaks.median())).sqrt()))
        self.weight = _Int8Weight(weight / self.gain)
        self.unshift = nn.Buffer(
            -ZERO_LEVEL * self.weight.integers.sum(1) * self.weight.steps[:, 0]
        )
        unbiased = linear(mean * self.gain, self.weight())
        self.bias = nn.Buffer(_snap(linear(mean, weight, bias) - unbiased))

    def forward(self, inputs: Tensor) -> Tensor:
        scaled = inputs * self.gain
        step = (scaled.amax(-1, True) / (255 - ZERO_LEVEL)).clamp(min=-GELU_FLOOR / ZERO_LEVEL)
        rounded = _to_bytes(scaled * (1 / step) + ZERO_LEVEL)
        return linear(rounded, self.weight(), self.unshift) * step + self.bias


class _FeedForward(nn.Module):
    """Up, GELU and down: in int8 for the quiet neurons, plus fp32 for the loud ones."""

    def __init__(self, into_up: _Input, into_down: _Input, by_token: bool) -> None:
        super().__init__()
        [up], [down] = into_up.readers, into_down.readers
        seen_up, seen_down = into_up.seen(), into_down.seen()
        loudness = _snap(seen_down.high * down.weight.norm(dim=0))
        order = loudness.argsort(descending=True, stable=True)
        loud, quiet = order[:LOUD_NEURONS], order[LOUD_NEURONS:].sort().values
        self.loud_up = nn.Buffer(up.weight[loud])
        self.loud_bias = nn.Buffer(up.bias[loud])
        self.loud_down = nn.Buffer(down.weight[:, loud])

        rounding = _smoothed(up.weight[quiet], seen_up, SPARE_COLUMNS)
        self.up = _Int8Linear(up.weight[quiet], up.bias[quiet], seen_up.mean, rounding)
        peaks, mean = seen_down.high[quiet], seen_down.mean[quiet]
        weight = down.weight[:, quiet]
        if by_token:
            self.down: nn.Module = _Int8ByToken(weight, down.bias, mean, peaks)
        else:
            top = (HEADROOM * peaks).clamp(min=peaks.quantile(LEAST_PEAK))
            gain = _snap(255 / (top - GELU_FLOOR))
            rounding = _Rounding(gain, (-GELU_FLOOR * gain).round())  # a silent neuron is exact
            self.down = _Int8Linear(weight, down.bias, mean, rounding)

    def forward(self, inputs: Tensor) -> Tensor:
        loud = linear(gelu(linear(inputs, self.loud_up, self.loud_bias)), self.loud_down)
        result: Tensor = self.down(gelu(self.up(inputs))) + loud
        return result
