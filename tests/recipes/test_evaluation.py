import numpy as np
import pytest

from recipes.evaluation import macro_f1


def test_macro_f1_averages_three_classes():
    truth, guess = np.array([-0.6, 0, 0.6, 0.6]), np.array([-0.3, 0.1, 0.1, 0.5])
    assert macro_f1(truth, guess, (-0.2, 0.2)) == pytest.approx((1 + 2 / 3 + 2 / 3) / 3)
