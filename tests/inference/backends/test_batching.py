import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.inference.backends import cuda, openvino, pytorch
from polarwatch.inference.backends.batching import PART, in_parts
from polarwatch.inference.backends.engine import profile
from polarwatch.inference.encoder import KEYWORD_NETWORK, PIECES_PER_ROW, ROWS_PER_PASS, WINDOW

lengths = st.integers(1, WINDOW)
rows, pieces = st.integers(1, ROWS_PER_PASS), st.integers(1, PIECES_PER_ROW)
kinds_of_text = st.tuples(lengths, rows, pieces, st.integers(1, 70))


def texts_of(kinds):
    shapes = [shape for *shape, copies in kinds for _ in range(copies)]
    return [
        (np.full(length, index), np.full((mentions, pieces), index))
        for index, (length, mentions, pieces) in enumerate(shapes, 1)
    ]


def shapes_run(batching, texts, cores=1):
    """The shapes of each batch, once it is shown that each text gets its own output back."""
    shapes = []

    def run(batches):
        for tokens, picks in batches:
            shapes.append((tokens.shape, picks.shape))
            yield tokens.sum(1, keepdims=True) * 1e6 + picks.sum(2)

    for (tokens, picks), output in zip(texts, batching.runner(run, cores)(texts), strict=True):
        assert output.tolist() == (tokens.sum() * 1e6 + picks.sum(1)).tolist()
    return shapes


@pytest.mark.parametrize("batching", [openvino.BATCHING, pytorch.BATCHING, cuda.BATCHING])
@given(st.lists(kinds_of_text, max_size=5))
def test_no_text_is_padded_for_the_sake_of_another(batching, kinds):
    texts = texts_of(kinds)
    padded = [length for (size, length), _ in shapes_run(batching, texts) for _ in range(size)]
    own = [np.ceil(len(tokens) / batching.step) * batching.step for tokens, _ in texts]
    assert sorted(padded) == sorted(own)


@given(st.lists(kinds_of_text, max_size=5))
def test_every_gpu_batch_is_within_the_engines_profile(kinds):
    for shapes in shapes_run(
        cuda.BATCHING, texts_of([*kinds, (WINDOW, ROWS_PER_PASS, PIECES_PER_ROW, 65)])
    ):
        for shape, (smallest, _, largest) in zip(shapes, profile(KEYWORD_NETWORK), strict=True):
            assert np.array_equal(np.clip(shape, smallest, largest), shape)


def test_a_few_texts_are_spread_over_the_cores():
    texts = texts_of([(20, 1, 1, 8)])
    assert [len(shapes_run(openvino.BATCHING, texts, cores)) for cores in (1, 2, 8, 64)] == [
        1,
        2,
        8,
        8,
    ]


def test_the_next_part_is_prepared_while_one_runs():
    both = threading.Barrier(2, timeout=60)

    def work(part):
        both.wait()
        return list(part)

    items = range(PART + 1)
    assert [item for part in in_parts(work, items) for item in part] == list(items)
