from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.inference.regard.decoding import find_spans, pool, tidy
from polarwatch.inference.regard.windows import Pieces

NAMES = ["O", "B-character", "I-character", "B-topic", "I-topic"]


@given(st.integers(0, 10_000))
def test_spans_are_those_of_the_best_valid_tagging_by_brute_force(seed):
    outputs = np.random.default_rng(seed).normal(size=(4, 9)).astype(np.float32)
    pieces = Pieces([9] * 4, [0, 1, 2, 3], [1, 2, 3, 4], [(0, 1), (1, 2), (2, 3), (3, 4)])
    valid = [
        tags
        for tags in product(NAMES, repeat=4)
        if all(b[0] != "I" or a[1:] == b[1:] for a, b in pairwise(("O", *tags)))
    ]
    best = max(valid, key=lambda tags: sum(outputs[i, NAMES.index(t)] for i, t in enumerate(tags)))

    found = ["O"] * 4
    for start, end, kind in find_spans(pieces, outputs):
        found[start:end] = [f"B-{kind}"] + [f"I-{kind}"] * (end - start - 1)
    assert tuple(found) == best


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("thanks [@]POTUS", None),
        ("thanks @[POTUS]", "@POTUS"),
        ("[peaceful #]protest", "peaceful"),
        ("mail@[senate]", "senate"),
        ("['the U.S.']", "the U.S."),
        ("[cafe\u0301 &] bar", "cafe\u0301"),
    ],
)
def test_a_span_keeps_its_sigil_and_loses_stray_punctuation(marked, expected):
    text = marked.replace("[", "").replace("]", "")
    bounds = tidy(text, marked.index("["), marked.index("]") - 1)
    assert (bounds and text[slice(*bounds)]) == expected


def test_pooling_weighs_the_pieces_by_their_softmax():
    outputs = np.zeros((2, 9), np.float32)
    outputs[0, 5:] = 1, 0, -40, np.log(3)
    outputs[1, 5:] = -1, 2, -40, 0
    assert pool(outputs)[1] == pytest.approx([np.tanh(0.5), np.tanh(0.5), -1])
