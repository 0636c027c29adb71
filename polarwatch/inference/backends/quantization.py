"""Static int8 for BERT-like networks, close enough to fp32 to measure polarization with.

Stock recipes move `sp` by 0.005 or more, because a few values are a hundred times the rest and
take up the whole int8 range. Here the outlier feed-forward neurons stay in fp32, and the outlier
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

OUTLIER_NEURONS = 16  # of 3,072 in a layer; keeping 64 measured no better
SPARE_COLUMNS = 32  # beside the 768 inputs of a feed-forward block
SMOOTHING = 0.6  # the share of an input's range that moves into the weights
GELU_FLOOR = -0.17
# A neuron fires too rarely for calibration to see its peak. So its range is the observed peak times
# the headroom, and at least this quantile of its layer's peaks.
HEADROOM, MIN_PEAK_QUANTILE = 1.2, 0.95
ZERO_LEVEL = 20  # the per-token zero point; the levels below it cover GELU's negative values
MIN_OUTPUTS = 64  # a smaller linear layer costs next to nothing in fp32
GRID = 2**-12  # billions of times what two float64 sums of the same terms differ by


def _rounding_keeps_shape(inputs: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    """The output shapes of fake quantization, which torch.export does not know."""
    return torch.empty_like(inputs), torch.empty_like(inputs, dtype=torch.bool)


torch.library.register_fake(
    "aten::fake_quantize_per_tensor_affine_cachemask", _rounding_keeps_shape
)


class Factor(nn.Identity):
    """Marks an operand of an attention product that has no outliers, and so can be int8."""


@dataclass(frozen=True)
class _Statistics:
    """Calibration statistics of a linear layer's input, by channel."""

    low: Tensor
    high: Tensor
    mean: Tensor
    first: Tensor  # the mean of the texts' first tokens


@dataclass
class _Input:
    readers: list[nn.Linear]
    texts: list[Tensor] = field(default_factory=list)  # low, high, mean and first of each

    def stats(self) -> _Statistics:
        low, high, mean, first = torch.stack(self.texts, dim=1)
        return _Statistics(*map(_snap, (low.amin(0), high.amax(0), mean.mean(0), first.mean(0))))


@torch.no_grad()
def quantized(network: Network, weight_bits: int = 8) -> nn.Module:
    """The network, simulating int8. A backend turns the simulated operations into real ones."""
    module = network.load()
    dtypes = {one: one.weight.dtype for one in module.modules() if isinstance(one, nn.Embedding)}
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
        per_token = depth < network.per_token_layers
        layer.set_submodule("intermediate", _FeedForward(up, down, per_token, weight_bits))
        layer.set_submodule("output.dense", nn.Identity())

    names = {part: name for name, part in module.named_modules()}
    for factor, peak in peaks.items():
        module.set_submodule(names[factor], _Int8Factor(peak))
    for shared in inputs.values():
        stats, weight = shared.stats(), torch.cat([part.weight for part in shared.readers])
        if len(weight) >= MIN_OUTPUTS:
            rounding = _smoothed(weight, stats)
            for part in shared.readers:
                int8 = _Int8Linear(part.weight, part.bias, stats.mean, rounding, weight_bits)
                module.set_submodule(names[part], int8)
    module.float()
    for embedding, precision in dtypes.items():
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
    """Calibrate: each input, keyed by the first layer that reads it, and each Factor's peak.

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


class Int8Product(nn.Module):
    """A linear map of whole numbers from 0 to 255, by weights of this many bits."""

    def __init__(self, weight: Tensor, bits: int) -> None:
        super().__init__()
        self.steps = nn.Buffer(weight.abs().amax(1, keepdim=True) / (2 ** (bits - 1) - 1))
        self.integers = nn.Buffer((weight / self.steps).round().to(torch.int8))

    def forward(self, levels: Tensor, bias: Tensor | None = None) -> Tensor:
        return linear(levels, self.integers.to(self.steps.dtype) * self.steps, bias)


def _smoothed(weight: Tensor, stats: _Statistics, spare: int = 0) -> _Rounding:
    """Centre and scale each input. An outlier's range is split over several columns."""
    spread = stats.high - stats.low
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
    level = 127.5 * columns + (stats.first - (stats.low + stats.high) / 2) * gain
    shift = _snap(level.round() - stats.first * gain)
    if not spare:
        return _Rounding(gain, shift)
    return _Rounding(
        torch.cat([gain, gain[repeated]]),
        torch.cat([shift, shift[repeated] - 255 * place]),
        repeated,
    )


class _Int8Linear(nn.Module):
    """`linear(x, weight, bias)`, with the inputs rounded to 8 bits and the weights to `bits`."""

    def __init__(
        self, weight: Tensor, bias: Tensor, mean: Tensor, rounding: _Rounding, bits: int
    ) -> None:
        super().__init__()
        self.rounding = rounding
        self.product = Int8Product(rounding.widened(weight) / rounding.gain, bits)
        # The bias undoes the shift, and makes the output exact for the mean input.
        levels = (rounding.widened(mean) * rounding.gain + rounding.shift).clamp(0, 255)
        self.bias = nn.Buffer(_snap(linear(mean, weight, bias) - self.product(levels)))

    def forward(self, inputs: Tensor) -> Tensor:
        result: Tensor = self.product(self.rounding(inputs), self.bias)
        return result


class _Int8PerToken(nn.Module):
    """An int8 linear layer for GELU's output, scaled per token: slower, but it never clips."""

    def __init__(
        self, weight: Tensor, bias: Tensor, mean: Tensor, peaks: Tensor, bits: int
    ) -> None:
        super().__init__()
        self.gain = nn.Buffer(_snap((peaks.median() / peaks.clamp(min=peaks.median())).sqrt()))
        self.product = Int8Product(weight / self.gain, bits)
        self.unshift = nn.Buffer(
            -ZERO_LEVEL * self.product.integers.sum(1) * self.product.steps[:, 0]
        )
        unbiased = self.product(mean * self.gain)
        self.bias = nn.Buffer(_snap(linear(mean, weight, bias) - unbiased))

    def forward(self, inputs: Tensor) -> Tensor:
        scaled = inputs * self.gain
        step = (scaled.amax(-1, True) / (255 - ZERO_LEVEL)).clamp(min=-GELU_FLOOR / ZERO_LEVEL)
        rounded = _to_bytes(scaled * (1 / step) + ZERO_LEVEL)
        result: Tensor = self.product(rounded, self.unshift) * step + self.bias
        return result


class _FeedForward(nn.Module):
    """A feed-forward block: in fp32 for the outlier neurons, and in int8 for the others."""

    def __init__(self, into_up: _Input, into_down: _Input, per_token: bool, bits: int) -> None:
        super().__init__()
        [up], [down] = into_up.readers, into_down.readers
        stats_up, stats_down = into_up.stats(), into_down.stats()
        magnitude = _snap(stats_down.high * down.weight.norm(dim=0))
        order = magnitude.argsort(descending=True, stable=True)
        outliers, regular = order[:OUTLIER_NEURONS], order[OUTLIER_NEURONS:].sort().values
        self.outlier_up = nn.Buffer(up.weight[outliers])
        self.outlier_bias = nn.Buffer(up.bias[outliers])
        self.outlier_down = nn.Buffer(down.weight[:, outliers])

        rounding = _smoothed(up.weight[regular], stats_up, SPARE_COLUMNS)
        self.up = _Int8Linear(up.weight[regular], up.bias[regular], stats_up.mean, rounding, bits)
        peaks, mean = stats_down.high[regular], stats_down.mean[regular]
        weight = down.weight[:, regular]
        if per_token:
            self.down: nn.Module = _Int8PerToken(weight, down.bias, mean, peaks, bits)
        else:
            top = (HEADROOM * peaks).clamp(min=peaks.quantile(MIN_PEAK_QUANTILE))
            gain = _snap(255 / (top - GELU_FLOOR))
            rounding = _Rounding(gain, (-GELU_FLOOR * gain).round())  # so that zero is exact
            self.down = _Int8Linear(weight, down.bias, mean, rounding, bits)

    def forward(self, inputs: Tensor) -> Tensor:
        activations = gelu(linear(inputs, self.outlier_up, self.outlier_bias))
        outliers = linear(activations, self.outlier_down)
        result: Tensor = self.down(gelu(self.up(inputs))) + outliers
        return result
