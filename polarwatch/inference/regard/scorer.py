"""Finding and scoring spans."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError, safe_open

from polarwatch.inference.backends import RECIPES, Backend, load_runner
from polarwatch.inference.backends.network import Arrays, Network, Runner
from polarwatch.inference.regard.decoding import AXES, Kind, Outputs, find_spans, pool, tidy
from polarwatch.inference.regard.examples import check_span, written_sentences
from polarwatch.inference.regard.windows import (
    BASE,
    MARGIN,
    WINDOW,
    Pieces,
    padded,
    split,
    windows,
)
from polarwatch.records import InputError, Span

if TYPE_CHECKING:
    from torch import nn

WEIGHTS = Path(__file__).with_name("weights.safetensors")
READING = f"window{WINDOW}.{MARGIN}-1"  # part of the identity: raise with `split` or decoding

# OpenVINO keeps some megabytes for each input shape that it meets, so it is given few: a batch
# has four windows or one, padded to a multiple of four pieces. Larger batches are no faster.
BATCH, LENGTH_STEP = 4, 4
LEAST_FILL = 0.7  # a window shorter than this share of the longest would waste what a batch gains

# The self-check against fp32. A sound int8 build stays well inside both; a broken one is far out.
MOST_MEAN_ERROR = 0.02
LEAST_SHARED_SPANS = 0.9

Bounds = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Scorer:
    identity: str  # scores are comparable only under one identity
    runner: Runner

    def score(
        self, texts: Sequence[str], spans: Sequence[Sequence[Bounds] | None] | None = None
    ) -> list[list[Span]]:
        """The spans of each text, in its order. Where `spans` has bounds, just those, as given.

        Offsets index the Python string. Raises BadRecord for bounds outside their text.
        """
        if isinstance(texts, str):
            raise TypeError("score() takes a list of texts")
        given = [None] * len(texts) if spans is None else spans
        for text, bounds in zip(texts, given, strict=True):
            for start, end in bounds or ():
                check_span(text, start, end)

        pieces = [split(text) for text in texts]
        covers = [windows(one.ids) for one in pieces]
        outputs = iter(self._outputs([window.ids for cover in covers for window in cover]))
        joined = ([next(outputs)[window.kept] for window in cover] for cover in covers)
        return list(map(_spans, texts, pieces, joined, given))

    def _outputs(self, rows: list[list[int]]) -> list[Outputs]:
        batches = list(_batches([len(row) for row in rows]))
        inputs = [(padded([rows[index] for index in batch], LENGTH_STEP),) for batch in batches]
        results = self.runner(inputs)
        outputs = {
            index: output
            for batch, (result,) in zip(batches, results, strict=True)
            for index, output in zip(batch, result, strict=True)
        }
        return [outputs[index] for index in range(len(rows))]


def load_scorer(backend: str = "auto", weights: Path | None = None) -> Scorer:
    """The shipped model, or one from `polarwatch train`. Its first start downloads and compiles."""
    weights = weights or WEIGHTS
    check_weights(weights)
    digest = hashlib.sha256(weights.read_bytes() + "".join(_calibration_texts()).encode())
    name = f"regard-{digest.hexdigest()[:12]}"
    network = Network(name, partial(_load, weights), _calibration, _departure)
    started, runner = load_runner(network, Backend(backend))
    return Scorer(f"{name}/{RECIPES[started]}/{READING}", runner)


def check_weights(path: Path) -> None:
    try:
        with safe_open(path, "numpy") as file:
            if (file.metadata() or {}).get("base_revision") == BASE.revision:
                return
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} could not be read as regard weights: {error}") from None
    raise InputError(f"{path} was not saved by `polarwatch train` for {BASE.name}.")


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Indices, longest first, so that the cores finish together."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    done = 0
    while batch := order[done : done + BATCH]:
        if len(batch) < BATCH or lengths[batch[-1]] < LEAST_FILL * lengths[batch[0]]:
            batch = batch[:1]
        yield batch
        done += len(batch)


def _spans(
    text: str, pieces: Pieces, parts: list[Outputs], given: Sequence[Bounds] | None
) -> list[Span]:
    if not parts:  # nothing but spaces and links, which express no regard
        return [Span(start, end, text[start:end], "topic", 0, 0, 0) for start, end in given or ()]
    outputs = np.concatenate(parts)
    found: list[tuple[int, int, Kind | None]] = [(start, end, None) for start, end in given or ()]
    if given is None:
        for start, end, tagged in find_spans(pieces, outputs):
            if bounds := tidy(text, start, end):
                found.append((*bounds, tagged))
    spans = []
    for start, end, kind in found:
        under = pieces.under(start, end)
        likelier, scores = pool(outputs[under.start : under.stop])
        spans.append(Span(start, end, text[start:end], kind or likelier, *scores))
    return spans


def _load(weights: Path) -> "nn.Module":
    from polarwatch.inference.regard.network import load_network

    return load_network(weights).merged()


def _calibration_texts() -> list[str]:
    """Single sentences, and runs of three that stand in for longer text."""
    texts = [example.text for example in written_sentences("train")]
    return texts[::20] + [" ".join(texts[at : at + 3]) for at in range(1, len(texts), 30)]


def _calibration() -> list[Arrays]:
    rows = (window.ids for text in _calibration_texts() for window in windows(split(text).ids))
    return [(padded([row]),) for row in rows]


def _departure(candidate: Runner, reference: Runner) -> str | None:
    texts = [example.text for example in written_sentences("dev")][::4]
    found, expected = (
        {
            (index, span.start, span.end, span.kind): [getattr(span, axis) for axis in AXES]
            for index, spans in enumerate(Scorer("", runner).score(texts))
            for span in spans
        }
        for runner in (candidate, reference)
    )
    shared = found.keys() & expected.keys()
    if not shared or len(shared) < LEAST_SHARED_SPANS * max(len(found), len(expected)):
        return f"it finds {len(found)} spans, {len(shared)} of them among fp32's {len(expected)}"
    error = np.abs([np.subtract(found[span], expected[span]) for span in shared]).mean()
    return None if error <= MOST_MEAN_ERROR else f"its scores are off by {error:.3f} on average"
