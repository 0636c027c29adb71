import numpy as np
import pytest

from polarwatch.inference.regard.scorer import Scorer
from polarwatch.training.evaluation import own_figures
from polarwatch.training.labels import parse_inline


def test_figures_match_a_count_by_hand():
    def first_word_is_a_character(texts):
        results = [np.zeros((len(ids), 9), np.float32) for (ids,) in texts]
        for outputs in results:
            outputs[:, 0] = 1
            outputs[1, 1] = 9
        return results

    lines = ["[They](-3 0 0) like [war](4)", "[Old men](0 0 0) like [us](0 0 0)"]
    figures = own_figures(Scorer("", first_word_is_a_character), list(map(parse_inline, lines)))
    assert {name: (pytest.approx(value), count) for name, value, count in figures} == {
        "character span F1": (2 * 1 / (3 + 2), 3),
        "topic span F1": (0, 1),
        "oppose_advocate RMSE": (0.25, 4),
        "harmful_helpful RMSE": (0, 3),
        "victimized_aided RMSE": (0, 3),
    }
