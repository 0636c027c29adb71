"""Run with -s for the table in docs/audit.md."""

import numpy as np
import pytest
from scipy import special, stats
from statsmodels.stats.inter_rater import cohens_kappa

from polarwatch.analysis.audit import CodedSide, agreement, corrected
from polarwatch.analysis.regard_difference import Sample, difference

TRIALS = 2_000
# A side's lean, and how often the model reads its support as opposition, and the reverse.
SIDES = (-0.2, 0.06, 0.03), (0.5, 0.26, 0.10)
STEPS = np.array([-0.75, -0.25, 0.25, 0.75])  # between the five codes
SPREAD = 0.8


def true_mean(lean):
    return stats.norm.sf(STEPS, lean, SPREAD).sum() / 2 - 1


def planted(random, side, sizes, correlation, coded):
    """A side, and the codes of all its mentions. Units differ in stand and in errors."""
    lean, *flips = side
    units = np.arange(len(sizes)).repeat(sizes)
    shared, own = random.normal(size=(2, len(sizes)))[:, units], random.normal(size=(2, len(units)))
    stand, hardness = correlation**0.5 * shared + (1 - correlation) ** 0.5 * own
    codes = np.digitize(lean + SPREAD * stand, STEPS) / 2 - 1
    is_wrong = hardness < np.where(codes > 0, *special.ndtri(flips))
    scores = 0.7 * np.where(is_wrong, -codes, codes) + random.uniform(-0.3, 0.3, len(units))
    drawn = random.choice(len(units), coded, replace=False)
    return CodedSide(scores, units, drawn, codes[drawn]), codes


DESIGNS = {  # each unit's number of mentions, the correlation within a unit, and codes a side
    "1,000 accounts with a mention each": (lambda _: np.ones(1000, int), 0, 100),
    "200 accounts": (lambda random: random.geometric(0.2, 200), 0.3, 100),
    "200 accounts, a few very busy": (lambda x: x.lognormal(1, 1.2, 200).astype(int) + 1, 0.3, 100),
    "12 shows": (lambda random: random.integers(30, 130, 12), 0.1, 100),
    "200 accounts, 40 codes": (lambda random: random.geometric(0.2, 200), 0.3, 20),
}


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_the_truth_when_errors_differ_by_side(design):
    random, (sizes, *rest) = np.random.default_rng(0), DESIGNS[design]
    truth, rows = true_mean(SIDES[0][0]) - true_mean(SIDES[1][0]), []
    for _ in range(TRIALS):
        (a, all_a), (b, all_b) = (planted(random, side, sizes(random), *rest) for side in SIDES)
        found, by_model = corrected(a, b), a.scores.mean() - b.scores.mean()
        gap, error = found.gap, found.model_error
        rows.append([
            gap.low <= truth <= gap.high,
            error.low <= by_model - (all_a.mean() - all_b.mean()) <= error.high,
            *(gap.estimate - truth, by_model - truth, a.codes.mean() - b.codes.mean() - truth),
            (gap.high - gap.low) / 2,
        ])  # fmt: skip
    covered, error_covered, off, model_off, codes_off, margin = np.transpose(rows)
    print(
        f"\n{design}: gap {covered.mean():.1%}, model's error {error_covered.mean():.1%}, "
        f"margin {margin.mean():.2f}, bias {off.mean():.3f} (the model's {model_off.mean():.2f}), "
        f"variance against the codes alone {off.var() / codes_off.var():.2f}, truth {truth:.2f}"
    )
    assert 0.93 <= covered.mean() <= 0.97
    assert 0.93 <= error_covered.mean() <= 0.97
    assert abs(off.mean()) < 0.015 < 0.2 < model_off.mean()
    assert off.var() < codes_off.var()


def sides(coded, seed=0):
    random = np.random.default_rng(seed)
    return [planted(random, side, [5] * 40, 0.3, coded)[0] for side in SIDES]


def test_corrected_mean_is_the_regression_of_codes_on_scores_at_the_mean_score():
    a, b = sides(50)
    line, found = stats.linregress(b.scores[b.coded], b.codes), corrected(a, b)
    assert 0 < found.weight_b == pytest.approx(line.slope)
    assert found.regard_b == pytest.approx(line.intercept + line.slope * b.scores.mean())


def test_coding_every_mention_gives_the_products_gap_of_the_codes():
    a, b = sides(200)
    found = corrected(a, b)
    plain = difference(*(Sample.of(x.codes, x.units[x.coded]) for x in (a, b)))
    assert found.gap.estimate == pytest.approx(plain.estimate)
    margin = stats.t.ppf(0.975, 78) * np.hypot(
        *(stats.sem(np.bincount(x.units[x.coded], x.codes) / 5) for x in (a, b))
    )
    assert found.gap.high - plain.estimate == pytest.approx(margin, rel=0.01)
    assert found.model_error.low == found.model_error.high


def test_a_model_that_is_reversed_or_constant_gets_no_weight():
    a, b = sides(50)
    a.scores[:], b.scores[:] = -a.scores, 0.25
    found = corrected(a, b)
    assert (found.weight_a, found.gap.estimate) == (
        0,
        pytest.approx(a.codes.mean() - b.codes.mean()),
    )
    assert agreement(b).correlation is None


def test_codes_that_are_all_alike_still_have_an_interval():
    a, b = sides(20)
    a.codes[:], b.codes[:] = 1, 1
    gap = corrected(a, b).gap
    assert gap.estimate == pytest.approx(0)
    assert gap.high > 1 - 0.05 ** (1 / 20)  # the exact bound on a share that was seen 0 times in 20


def test_agreement_counts_labels_from_the_threshold_and_signs_by_the_coders_label():
    scores, codes = np.array([[0.9, 0.15, 0.1, -0.4, -0.5, 0.0, 0.3], [1, 0.5, 1, 1, -1, 0, 0]])
    found = agreement(CodedSide(scores, np.arange(7), np.arange(7), codes))
    assert found.same_label == pytest.approx(4 / 7)
    assert found.kappa == pytest.approx(cohens_kappa([[1, 0, 1], [0, 1, 1], [0, 1, 2]]).kappa)
    assert (found.advocating, found.right_advocating) == (4, 0.75)
    assert (found.opposing, found.right_opposing) == (1, 1)
    assert found.mean_error == pytest.approx(-1.95 / 7)
