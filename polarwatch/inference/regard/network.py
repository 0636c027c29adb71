"""The network: DeBERTa with low-rank adapters, and one head that tags and scores every piece."""

from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from polarwatch.inference.backends.quantization import Factor
from polarwatch.inference.regard.decoding import OUTPUTS
from polarwatch.inference.regard.windows import BASE, PAD, WINDOW

LAYERS, HEADS, HEAD_SIZE, WIDTH = 12, 12, 64, 768  # of the base model
FROZEN_LAYERS = 3  # the lowest layers have no adapters, so backpropagation skips them
RANK = 16
READ_LAYERS = (6, 9, 12)  # the head's inputs; the last layer alone says little about single words
HIDDEN = 384

Weights = dict[str, Tensor]


def base_weights() -> Weights:
    """The entailment model's weights, as published."""
    return load_file(BASE.file("model.safetensors"))


def frozen_linear(base: Weights, *names: str) -> nn.Linear:
    """The named linear layers of the base model, concatenated into one frozen layer."""
    weight = torch.cat([base[f"{name}.weight"] for name in names]).float()
    bias = torch.cat([base[f"{name}.bias"] for name in names]).float()
    linear = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    linear.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return linear.requires_grad_(False)


def _frozen_norm(base: Weights, name: str) -> nn.LayerNorm:
    norm = nn.LayerNorm(WIDTH, eps=1e-7)
    norm.load_state_dict({part: base[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias")})
    return norm.requires_grad_(False)


class Adapted(nn.Module):
    """A frozen linear map plus a trained one of low rank (LoRA)."""

    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, rank, bias=False)
        self.up = nn.Parameter(torch.zeros(rank, base.out_features))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        output: Tensor = self.base(rows)
        return output.addmm_(self.down(rows), self.up).view(*x.shape[:-1], -1)

    def merged(self) -> nn.Module:
        # Saved weights are fp16, whose products add up exactly in float64, in any order.
        self.base.weight.data += (self.down.weight.double().T @ self.up.double()).T
        return self.base


class _BatchLayout:
    """A batch's padding mask and relative-position indices, shared by all layers."""

    def __init__(self, ids: Tensor, places: Tensor, precision: torch.dtype) -> None:
        self.length = length = ids.shape[1]
        self.padding = (ids == PAD)[:, None, None, :].to(precision) * -1e4  # added to scores
        self.near = slice(WINDOW - length, WINDOW + length)  # the relative positions in use
        entries = length + places[:length, None] * (2 * length - 1) + places[:length]
        self._entries = entries.flatten(), entries.transpose(0, 1).flatten()

    def by_position(self, by_distance: Tensor, transposed: bool = False) -> Tensor:
        """Move entry [i, length + j - i] to [i, j], by reshaping to rows one entry shorter."""
        length = self.length
        if torch.compiler.is_exporting():  # in a graph, each view below would be a copy
            picked = by_distance.flatten(2).index_select(2, self._entries[transposed])
            return torch.unflatten(picked, 2, (length, length))
        shifted = by_distance.flatten(2)[:, :, length:]
        moved = shifted.reshape(-1, HEADS, length, 2 * length - 1)[:, :, :, :length]
        return moved.transpose(2, 3) if transposed else moved


class Layer(nn.Module):
    """A DeBERTa layer for one window.

    `transformers` projects all 512 relative positions at every call and scores each piece against
    them all. Here they are projected once, and a batch uses only those that its length needs.
    """

    position_keys: Tensor
    position_queries: Tensor

    def __init__(self, base: Weights, name: str, positions: Tensor) -> None:
        super().__init__()
        parts = [f"{name}.attention.self.{part}_proj" for part in ("query", "key", "value")]
        self.project: nn.Module = frozen_linear(base, *parts)
        self.mix = frozen_linear(base, f"{name}.attention.output.dense")
        widen = frozen_linear(base, f"{name}.intermediate.dense")
        self.intermediate = nn.Sequential(OrderedDict(dense=widen, gelu=nn.GELU()))
        self.output = nn.Sequential(OrderedDict(dense=frozen_linear(base, f"{name}.output.dense")))
        self.attention_norm = _frozen_norm(base, f"{name}.attention.output")
        self.output_norm = _frozen_norm(base, f"{name}.output")

        zero, distances = len(positions) // 2, torch.arange(-WINDOW, WINDOW)
        for buffer, part, rows in (
            ("position_queries", parts[0], zero + distances),
            ("position_keys", parts[1], zero - distances),
        ):
            table = frozen_linear(base, part).double()(positions[rows]).float()
            by_head = table.view(-1, HEADS, HEAD_SIZE).transpose(0, 1).contiguous()
            self.register_buffer(buffer, by_head)
        self.factors = nn.ModuleList(Factor() for _ in range(4))  # query, key, and the two tables

    def forward(self, x: Tensor, layout: _BatchLayout) -> Tensor:
        *scoring, value = self._projected(x)
        scoring += [self.position_queries, self.position_keys]
        query, key, queries, keys = (f(part) for f, part in zip(self.factors, scoring, strict=True))
        query, key, value = (
            part.unflatten(2, (HEADS, HEAD_SIZE)).transpose(1, 2).contiguous()
            for part in (query, key, value)
        )
        scores = (
            query @ key.transpose(2, 3)
            + layout.by_position(query @ keys[:, layout.near].transpose(1, 2))
            + layout.by_position(key @ queries[:, layout.near].transpose(1, 2), transposed=True)
        )
        attended = (scores * (3 * HEAD_SIZE) ** -0.5 + layout.padding).softmax(-1) @ value
        x = self.attention_norm(x + self.mix(attended.transpose(1, 2).flatten(2)))
        output: Tensor = self.output_norm(x + self.output(self.intermediate(x)))
        return output

    def separate_projections(self) -> None:
        """Split the joint query, key and value layer, so that each output fits the CPU cache."""
        joint, self.project = self.project.state_dict(), nn.ModuleList()
        for weight, bias in zip(joint["weight"].chunk(3), joint["bias"].chunk(3), strict=True):
            self.project.append(frozen_linear({"part.weight": weight, "part.bias": bias}, "part"))

    def _projected(self, x: Tensor) -> Sequence[Tensor]:
        if isinstance(self.project, nn.ModuleList):
            return [part(x) for part in self.project]
        joint: Tensor = self.project(x)
        return joint.chunk(3, dim=-1)


class Encoder(nn.Module):
    def __init__(self, base: Weights) -> None:
        super().__init__()
        self.embed = nn.Embedding.from_pretrained(base["deberta.embeddings.word_embeddings.weight"])
        self.norm = _frozen_norm(base, "deberta.embeddings")
        # In float64, so that every machine gets the same tables.
        positions = base["deberta.encoder.rel_embeddings.weight"].double()
        positions = _frozen_norm(base, "deberta.encoder").double()(positions)
        self.layers = nn.ModuleList(
            Layer(base, f"deberta.encoder.layer.{index}", positions) for index in range(LAYERS)
        )
        self.places = nn.Buffer(torch.arange(WINDOW), persistent=False)

    def forward(self, ids: Tensor) -> list[Tensor]:
        """The embeddings and each layer's output, all (batch, length, width)."""
        precision = self.get_buffer("layers.0.position_keys").dtype
        layout = _BatchLayout(ids, self.places, precision)
        states = [self.norm(self.embed(ids).to(precision))]
        for layer in self.layers:
            states.append(layer(states[-1], layout))
        return states


class Network(nn.Module):
    def __init__(self, base: Weights) -> None:
        super().__init__()
        self.encoder = Encoder(base)
        upper = self.encoder.layers[FROZEN_LAYERS:]
        for name, part in list(upper.named_modules()):
            if isinstance(part, nn.Linear):
                rank = 2 * RANK if name.endswith("project") else RANK  # three maps in one
                upper.set_submodule(name, Adapted(part, rank))
        self.head = nn.Sequential(
            nn.Dropout(0.1),
            nn.Linear(len(READ_LAYERS) * WIDTH, HIDDEN),
            nn.GELU(),
            nn.Linear(HIDDEN, OUTPUTS),
        )

    def forward(self, ids: Tensor) -> Tensor:
        """(batch, length, OUTPUTS), laid out as `decoding` describes."""
        states = self.encoder(ids)
        outputs: Tensor = self.head(torch.cat([states[layer] for layer in READ_LAYERS], dim=2))
        return outputs.float()

    def trained(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def save(self, path: Path) -> None:
        partial = path.with_name(path.name + ".partial")
        weights = {name: weight.detach().cpu().half() for name, weight in self.trained().items()}
        save_file(weights, partial, {"base_model": BASE.name, "base_revision": BASE.revision})
        partial.replace(path)

    def merged(self) -> "Network":
        """Fold the adapters into the base weights, in place, for serving."""
        for name, part in list(self.named_modules()):
            if isinstance(part, Adapted):
                self.set_submodule(name, part.merged())
        for layer in self.modules():
            if isinstance(layer, Layer):
                layer.separate_projections()
        return self.requires_grad_(False).eval()


def load_network(weights: Path | None) -> Network:
    """The network with these adapters and head, or with untrained ones."""
    network = Network(base_weights())
    if weights:
        saved = load_file(weights)
        for name, weight in network.trained().items():
            weight.data.copy_(saved[name])
    return network
