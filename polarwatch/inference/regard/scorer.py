"""Finding and scoring spans."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError, safe_open

from polarwatch.inference.backends import RECIPES, Backend, load_runner
from polarwatch.inference.backends.batching import in_parts
from polarwatch.inference.backends.network import Arrays, Network, Runner
from polarwatch.inference.encoder import sample_passages
from polarwatch.inference.regard.decoding import (
    AXES,
    EMPTY_WORDS,
    Kind,
    Outputs,
    find_spans,
    pool,
    tidy,
)
from polarwatch.inference.regard.examples import check_span
from polarwatch.inference.regard.windows import BASE, MARGIN, WINDOW, Pieces, split, windows
from polarwatch.records import InputError, Span

if TYPE_CHECKING:
    from torch import nn

WEIGHTS = Path(__file__).with_name("weights.safetensors")
# Part of the identity. Raise the last number when the weights, tokenization or decoding change:
# workers upgrade a database only to a higher one.
WINDOWING = f"window{WINDOW}.{MARGIN}-2"

PER_TOKEN_LAYERS = 6  # the first layers cause most int8 error, so get per-token scales

# The self-check against fp32. A working int8 build passes both limits by a wide margin.
MAX_MEAN_ERROR = 0.02
MIN_SHARED_SPANS = 0.9

Bounds = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Scorer:
    identity: str  # scores are comparable only under one identity
    runner: Runner

    def score(
        self, texts: Sequence[str], spans: Sequence[Sequence[Bounds] | None] | None = None
    ) -> list[list[Span]]:
        """Each text's spans, in text order. Where `spans` gives bounds, only those are scored.

        A repeated text is read once, so one call can both find spans and score given ones.
        Offsets index the Python string. Raises BadRecord for bounds outside their text.
        """
        return [list(map(without_untrained, own)) for own in self.raw_scores(texts, spans)]

    def raw_scores(
        self, texts: Sequence[str], spans: Sequence[Sequence[Bounds] | None] | None = None
    ) -> list[list[Span]]:
        """As `score`, with all three outputs even for what the network takes to be a topic.

        It is for callers that know the spans' kinds themselves, or that compare two backends.
        """
        if isinstance(texts, str):
            raise TypeError("score() takes a list of texts")
        given = [None] * len(texts) if spans is None else spans
        for text, bounds in zip(texts, given, strict=True):
            for start, end in bounds or ():
                check_span(text, start, end)

        indices = defaultdict(list)
        for index, text in enumerate(texts):
            indices[text].append(index)

        def score_part(part: Sequence[str]) -> dict[int, list[Span]]:
            return {
                index: _spans(text, pieces, outputs, given[index])
                for text, (pieces, outputs) in zip(part, self._read(part), strict=True)
                for index in indices[text]
            }

        scored: dict[int, list[Span]] = {}
        for part in in_parts(score_part, sorted(indices, key=len)):
            scored |= part
        return [scored[index] for index in range(len(texts))]

    def _read(self, texts: Sequence[str]) -> list[tuple[Pieces, list[Outputs]]]:
        """Each text's pieces, and their outputs window by window."""
        pieces = [split(text) for text in texts]
        by_text = [windows(one.ids) for one in pieces]
        outputs = self.runner([(np.array(window.ids),) for own in by_text for window in own])
        if not all(np.isfinite(output).all() for output in outputs):  # fp16 can overflow
            raise FloatingPointError("The regard model gave a score that is not finite")
        ordered = iter(outputs)
        joined = ([next(ordered)[window.kept] for window in own] for own in by_text)
        return list(zip(pieces, joined, strict=True))


def without_untrained(span: Span) -> Span:
    """Harm and aid were trained on characters only, so a topic has neither."""
    if span.kind == "character":
        return span
    return replace(span, harmful_helpful=None, victimized_aided=None)


def load_scorer(
    backend: str = "auto", weights: Path | None = None, stored: str | None = None
) -> Scorer:
    """The shipped model, or one from `polarwatch train`. Its first start downloads and compiles.

    `stored` is the identity of existing scores; `auto` picks a backend that matches it.
    """
    network = regard_network(weights or WEIGHTS)
    started, runner = load_runner(network, Backend(backend), stored)
    return Scorer(scorer_identity(network, started), runner)


def scorer_identity(network: Network, backend: Backend) -> str:
    return f"{network.name}/{RECIPES[backend]}/{WINDOWING}"


def regard_network(weights: Path) -> Network:
    check_weights(weights)
    name = f"regard-{hashlib.sha256(weights.read_bytes()).hexdigest()[:12]}"
    return Network(
        *(name, ((WINDOW,),), partial(_load, weights), _calibration, _departure),
        per_token_layers=PER_TOKEN_LAYERS,
        needs_eight_bits=True,
    )


def check_weights(path: Path) -> None:
    try:
        with safe_open(path, "numpy") as file:
            if (file.metadata() or {}).get("base_revision") == BASE.revision:
                return
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} could not be read as regard weights: {error}") from None
    raise InputError(f"{path} was not saved by `polarwatch train` for {BASE.name}.")


def _spans(
    text: str, pieces: Pieces, parts: list[Outputs], given: Sequence[Bounds] | None
) -> list[Span]:
    if not parts:  # nothing but spaces and links, which express no regard
        return [Span(start, end, text[start:end], "topic", 0, 0, 0) for start, end in given or ()]
    outputs = np.concatenate(parts)
    found: list[tuple[int, int, Kind | None]] = [(start, end, None) for start, end in given or ()]
    if given is None:
        for start, end, tagged in find_spans(pieces, outputs):
            bounds = tidy(text, start, end)
            if bounds and not (tagged == "topic" and EMPTY_WORDS.fullmatch(text, *bounds)):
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


def _calibration() -> list[Arrays]:
    texts = [passage.text for passage in sample_passages("calibration")]
    return [(np.array(window.ids),) for text in texts for window in windows(split(text).ids)]


def _departure(candidate: Runner, reference: Runner) -> str | None:
    """How the candidate fails the self-check against fp32, or None if it passes."""
    texts = [passage.text for passage in sample_passages("self_check")]
    found, expected = (
        {
            (index, span.start, span.end, span.kind): [getattr(span, axis) for axis in AXES]
            for index, spans in enumerate(Scorer("", runner).raw_scores(texts))
            for span in spans
        }
        for runner in (candidate, reference)
    )
    shared = found.keys() & expected.keys()
    if not shared or len(shared) < MIN_SHARED_SPANS * max(len(found), len(expected)):
        return f"it finds {len(found)} spans, {len(shared)} of them among fp32's {len(expected)}"
    error = np.abs([np.subtract(found[span], expected[span]) for span in shared]).mean()
    return None if error <= MAX_MEAN_ERROR else f"its scores are off by {error:.3f} on average"
