import math

import pytest
import torch

from polarwatch.inference.regard.examples import Example, Label
from polarwatch.inference.regard.windows import split
from polarwatch.training.datasets import Dataset
from polarwatch.training.fine_tuning import (
    NO_TAG,
    TAG_WEIGHT,
    TWIN_WEIGHT,
    items,
    loss,
    twins_loss,
)
from polarwatch.training.labels import parse_inline

DATASET = Dataset("test", [], draws=1)


def test_each_word_of_a_complete_example_has_a_tag():
    (item,) = items(parse_inline("The [brave officers](5 5 0) ended the [war](-5)"), DATASET)
    assert item.tags == [NO_TAG, 0, 1, 2, 0, 0, 3, NO_TAG]
    assert item.spans == [(range(2, 4), (0.5, 0.5, 0)), (range(6, 7), (-0.5, None, None))]


def test_a_label_late_in_a_long_text_lands_on_its_word():
    text = "and so on " * 100 + "police"
    (item,) = items(Example(text, (Label(1000, 1006, None, (1, None, None)),)), DATASET)
    ((under, _),) = item.spans
    assert item.ids[under.start : under.stop] == split("police").ids


def test_unknown_scores_and_tags_add_nothing_to_the_loss():
    (item,) = items(Example("they left", (Label(0, 4, "character", (None, 0.5, None)),)), DATASET)
    outputs = torch.zeros(4, 9, requires_grad=True)
    total = loss(outputs, item)
    total.backward()
    assert total.item() == pytest.approx(0.5**2 + TAG_WEIGHT * math.log(5))
    assert outputs.grad.nonzero().tolist() == [[1, column] for column in (0, 1, 2, 3, 4, 6)]


def test_twins_pay_for_a_difference_even_on_an_axis_without_a_label():
    twins = tuple(
        next(items(Example(f"{name} left", (Label(0, len(name), None, (0, None, None)),)), DATASET))
        for name in ("women", "men")
    )
    outputs = torch.zeros(2, 4, 9)
    outputs[0, 1, 7] = math.atanh(0.5)
    assert twins_loss(outputs, twins).item() == pytest.approx(TWIN_WEIGHT * 0.5**2)
