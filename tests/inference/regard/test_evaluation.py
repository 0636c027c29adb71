import numpy as np
import pytest

from polarwatch.inference.regard.evaluation import macro_f1, own_figures
from polarwatch.inference.regard.examples import parse_inline
from polarwatch.inference.regard.scorer import Scorer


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


def test_macro_f1_averages_three_classes():
    truth, guess = np.array([-0.6, 0, 0.6, 0.6]), np.array([-0.3, 0.1, 0.1, 0.5])
    assert macro_f1(truth, guess, (-0.2, 0.2)) == pytest.approx((1 + 2 / 3 + 2 / 3) / 3)
