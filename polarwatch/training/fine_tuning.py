"""Training the adapters and the head."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random
from statistics import fmean

import torch
from torch import Tensor

from polarwatch.inference.regard.decoding import BEGIN, OUTSIDE, POOLING, SCORES, TAGS
from polarwatch.inference.regard.examples import UNSCORED, Example, Scores
from polarwatch.inference.regard.network import Network, load_network
from polarwatch.inference.regard.windows import padded, split, windows
from polarwatch.training.datasets import Dataset
from polarwatch.training.swaps import swap_names

log = logging.getLogger(__name__)

BATCH_PIECES = 512  # with padding
SORT_BUFFER = 1024  # windows sorted by length at a time, so that a batch needs little padding
ADAPTER_RATE, HEAD_RATE = 5e-4, 1e-3
WARM_UP, COOL_DOWN = 0.04, 0.6  # shares of the run
TAG_WEIGHT = 0.06  # of one word's cross-entropy, relative to 1 for a span's squared error
TWIN_WEIGHT = 6  # of the squared change in a span's scores when names are swapped
SAVE_SECONDS = 120
NO_TAG = -100  # what cross_entropy ignores


@dataclass(frozen=True, slots=True)
class Item:
    """One window of text, with its target tags and scores."""

    dataset: Dataset
    ids: list[int]
    tags: list[int]
    spans: list[tuple[range, Scores]]


Twins = tuple[Item, ...]  # an item, alone or with the same text under other names


def items(example: Example, dataset: Dataset) -> Iterator[Item]:
    pieces = split(example.text)
    if not pieces.ids:
        return
    tags = [NO_TAG] * len(pieces.ids)
    firsts = {pieces.under(*word).start for word in pieces.words}
    if example.complete:
        tags = [OUTSIDE if piece in firsts else NO_TAG for piece in range(len(tags))]
    spans = []
    for label in example.labels:
        under = pieces.under(label.start, label.end)
        if label.kind:
            for piece in firsts.intersection(under):
                tags[piece] = BEGIN[label.kind] + (piece != under.start)
        if label.scores != UNSCORED:
            spans.append((under, label.scores))

    done = 0
    for window in windows(pieces.ids):
        shift, kept = window.kept.start - done, window.kept.stop - window.kept.start
        own_tags = [NO_TAG] * len(window.ids)
        own_tags[window.kept] = tags[done : done + kept]
        own_spans = [
            (range(under.start + shift, min(under.stop + shift, len(window.ids) - 1)), scores)
            for under, scores in spans
            if done <= under.start < done + kept
        ]
        if own_spans or max(own_tags) != NO_TAG:
            yield Item(dataset, window.ids, own_tags, own_spans)
        done += kept


def _draw(datasets: Sequence[Dataset], random: Random) -> Iterator[Twins]:
    """Sample forever, without replacement within each pass over a dataset."""
    left: list[list[Example]] = [[] for _ in datasets]
    while True:
        (index,) = random.choices(range(len(datasets)), [dataset.draws for dataset in datasets])
        dataset = datasets[index]
        left[index] = left[index] or random.sample(dataset.examples, len(dataset.examples))
        example = left[index].pop()
        drawn = list(items(swap_names(example, random, dataset.swaps), dataset))
        if len(drawn) == 1 and random.random() < dataset.twins:
            renamed = list(items(swap_names(example, random, 1), dataset))
            if len(renamed) == 1 and renamed[0].ids != drawn[0].ids:
                yield drawn[0], renamed[0]
                continue
        yield from zip(drawn)


def _batches(datasets: Sequence[Dataset], random: Random) -> Iterator[list[Twins]]:
    drawn = _draw(datasets, random)
    while True:
        batches: list[list[Twins]] = []
        room = 0
        for twins in sorted(islice(drawn, SORT_BUFFER), key=_length, reverse=True):
            if room < len(twins):
                batches.append([])
                room = BATCH_PIECES // _length(twins)
            batches[-1].append(twins)
            room -= len(twins)
        yield from random.sample(batches, len(batches))


def _length(twins: Twins) -> int:
    return max(len(item.ids) for item in twins)


def _ids(batch: Iterable[Twins]) -> Tensor:
    return torch.from_numpy(padded([item.ids for twins in batch for item in twins]))


def _scores(outputs: Tensor, under: range) -> Tensor:
    span = outputs[under.start : under.stop]
    return torch.tanh(span[:, POOLING].softmax(0) @ span[:, SCORES])


def twins_loss(outputs: Tensor, twins: Twins) -> Tensor:
    """Their mean loss, plus a penalty where their scores differ. `outputs` has a row per item."""
    total = torch.stack(list(map(loss, outputs, twins))).mean()
    if len(twins) == 2:
        first, second = (item.spans for item in twins)
        for (here, _), (there, _) in zip(first, second, strict=True):
            difference = _scores(outputs[0], here) - _scores(outputs[1], there)
            total = total + TWIN_WEIGHT * difference.square().sum() / len(first) ** 0.5
    return total


def loss(outputs: Tensor, item: Item) -> Tensor:
    """Cross-entropy on the known tags, plus squared error on the known scores."""
    tags = torch.tensor(item.tags, device=outputs.device)
    total = TAG_WEIGHT * torch.nn.functional.cross_entropy(
        outputs[: len(tags), TAGS], tags, reduction="sum"
    )
    for under, scores in item.spans:
        predicted = _scores(outputs, under)
        error = sum((predicted[i] - one) ** 2 for i, one in enumerate(scores) if one is not None)
        # The spans of one sentence are correlated, so each weighs less when there are many.
        total = total + item.dataset.weight * error / len(item.spans) ** 0.5
    return total


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Denormal gradients are slow. The mode affects the whole thread, so it is undone after."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_flushing_denormals()
def train(
    datasets: Sequence[Dataset],
    output: Path,
    *,
    start: Path | None,
    minutes: float,
    steps: int | None = None,
    int8: bool = False,
    seed: int = 0,
    pace: float = 1,
) -> None:
    """Train from the weights at `start`, or from none, and save to `output` along the way.

    The learning rate rises and falls over `steps` batches if given, else over `minutes`. Its peak
    is `pace` times the usual one.
    """
    log.info("Examples: %s", ", ".join(f"{one.name} {len(one.examples)}" for one in datasets))
    torch.manual_seed(seed)
    random = Random(seed)
    network = load_network(start)
    device = "cuda" if torch.cuda.is_available() and not int8 else "cpu"
    if int8:
        from polarwatch.training.int8 import quantize

        sample = islice(_draw(datasets, Random(seed)), 32)
        quantize(network.encoder, _ids(sample))
    optimizer = _optimizer(network.to(device).train())

    losses: dict[str, list[float]] = defaultdict(list)
    began = saved = time.monotonic()
    seen = 0
    for step, batch in enumerate(_batches(datasets, random), 1):
        progress = step / (steps + 1) if steps else (time.monotonic() - began) / (minutes * 60)
        if progress >= 1:
            break
        for group, rate in zip(optimizer.param_groups, (ADAPTER_RATE, HEAD_RATE), strict=True):
            group["lr"] = pace * rate * min(progress / WARM_UP, 1, (1 - progress) / COOL_DOWN)
        outputs = network(_ids(batch).to(device)).split(list(map(len, batch)))
        each = torch.stack(list(map(twins_loss, outputs, batch)))
        optimizer.zero_grad()
        each.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.trained().values(), 1.0)
        optimizer.step()

        seen += sum(len(item.ids) for twins in batch for item in twins)
        for twins, value in zip(batch, each.tolist(), strict=True):
            losses[twins[0].dataset.name].append(value)
        if time.monotonic() - saved > SAVE_SECONDS:
            network.save(output)
            means = ", ".join(f"{name} {fmean(losses[name]):.3f}" for name in sorted(losses))
            log.info("%.0f%%, %d word pieces. Loss: %s", 100 * progress, seen, means)
            losses.clear()
            saved = time.monotonic()
    network.save(output)
    log.info("Trained on %d word pieces, and saved %s", seen, output)


def _optimizer(network: Network) -> torch.optim.Optimizer:
    adapters = [weight for weight in network.encoder.parameters() if weight.requires_grad]
    groups = [{"params": adapters}, {"params": list(network.head.parameters())}]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
