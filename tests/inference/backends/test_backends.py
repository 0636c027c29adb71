"""One suite for every backend that this machine has, with the real models."""

from dataclasses import replace

import numpy as np
import pytest

from polarwatch.inference.backends import RECIPES, Backend
from polarwatch.inference.backends.network import BackendAbsent
from polarwatch.inference.backends.openvino import products_overflow
from polarwatch.inference.encoder import accuracy_failure, load_encoder, sample_passages
from polarwatch.inference.regard.decoding import AXES
from polarwatch.inference.regard.scorer import load_scorer
from polarwatch.records import Passage

CROWDED = "police and " * 70
PASSAGES = [
    *sample_passages("self_check"),
    Passage("police", 0, 6),
    *(Passage(CROWDED, start, start + 6) for start in range(0, 66, 11)),
    Passage(CROWDED, 0, len(CROWDED)),
]
TEXTS = [passage.text for passage in PASSAGES if passage.text != CROWDED]
TEXTS.append(" ".join(TEXTS[:4]))  # longer than a window

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]  # building an engine takes minutes


@pytest.fixture(scope="module", params=[one for one in RECIPES if one is not Backend.TORCH])
def backend(request):
    if request.param is Backend.OPENVINO and products_overflow():
        pytest.skip("without VNNI, int8 is only emulated, and takes minutes to compile")
    return request.param


def start(load, backend):
    try:
        return load(backend)
    except BackendAbsent as absent:
        pytest.skip(str(absent))


@pytest.fixture(scope="module")
def encoder(backend):
    return start(load_encoder, backend)


@pytest.fixture(scope="module")
def scorer(backend):
    return start(load_scorer, backend)


@pytest.fixture(scope="module")
def exact_vectors():
    return load_encoder(Backend.TORCH).embed(PASSAGES)


@pytest.fixture(scope="module")
def exact_spans():
    return load_scorer(Backend.TORCH).raw_scores(TEXTS)


def values(scored):
    return np.array([[getattr(span, axis) for axis in AXES] for spans in scored for span in spans])


def tolerance(backend):
    """Integer results are the same to the last bit. Other kernels depend on the batch's size."""
    return {"int8": 0, "int7": 0, "fp16": 0.01, "fp32": 1e-4}[RECIPES[backend][:4]]


def test_vectors_pass_the_gate_from_the_shortest_text_to_the_longest(encoder, exact_vectors):
    vectors = encoder.embed(PASSAGES)
    assert accuracy_failure(vectors, exact_vectors, np.arange(len(PASSAGES)) % 2 == 0) is None
    assert (vectors * exact_vectors).sum(axis=1).min() > 0.99


def test_vector_does_not_depend_on_its_batch(backend, encoder):
    passages = PASSAGES[:25:3]
    alike = [replace(p, text=f"{p.text[:-1]} {n}") for p in passages[:-1] for n in range(5)]
    together = encoder.embed([*passages, *(replace(p, start=0, end=3) for p in passages), *alike])
    for one, vector in zip(passages, together, strict=False):
        assert abs(encoder.embed([one])[0] - vector).max() <= tolerance(backend)


def test_regard_agrees_with_fp32(scorer, exact_spans):
    given = scorer.raw_scores(
        TEXTS, [[(span.start, span.end) for span in own] for own in exact_spans]
    )
    assert (abs(values(given) - values(exact_spans)).max(axis=1) <= 0.05).mean() > 0.97


def test_regard_does_not_depend_on_its_batch(backend, scorer):
    texts = [f"Volunteers rescued {n} families after thugs burned their homes." for n in range(17)]
    bounds = [(0, 10), (21, 29)]
    together = scorer.raw_scores([*texts, *TEXTS[:3]], [bounds] * 20)
    for text, spans in zip(texts[::4], together[::4], strict=True):
        alone = scorer.raw_scores([text], [bounds])
        assert abs(values(alone) - values([spans])).max() <= tolerance(backend)
